"""Judges readings against rules, and explains the alerts."""
