"""The fast decoder of fairmon's own JSON events."""
