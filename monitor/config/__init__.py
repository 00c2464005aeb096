"""The settings: their keys, their checks and their file."""
