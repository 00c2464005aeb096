"""Reads catalogues of labels from files and topics."""
