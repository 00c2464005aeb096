"""False alarms, delays and interval coverage on simulated traffic. See docs/reference/drift.md."""
