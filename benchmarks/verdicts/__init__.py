"""Checks the verdicts on simulated traffic whose truth is known."""
