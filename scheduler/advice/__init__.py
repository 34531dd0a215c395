"""The read-only questions. Each folder holds one command's logic, its report and its text."""
