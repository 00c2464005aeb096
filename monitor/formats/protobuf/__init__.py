"""Protobuf messages, by descriptors from a schema registry or from a file."""
