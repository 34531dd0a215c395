"""Reads input files into objects that know their file and line."""
