"""Confluent's schema registry: its client, and how a record names its schema."""
