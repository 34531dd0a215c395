"""Which running pods break their own rules."""
