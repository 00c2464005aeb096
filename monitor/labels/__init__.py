"""Gives items and users their groups, from events and catalogues."""
