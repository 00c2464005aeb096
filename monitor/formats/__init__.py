"""Decodes records of every supported format into batches."""
