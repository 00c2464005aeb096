"""Avro, in container files and in the framing of a schema registry."""
