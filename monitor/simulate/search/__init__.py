"""Seeded job search, with the true exposure parity. docs/reference/simulator.md describes it."""
