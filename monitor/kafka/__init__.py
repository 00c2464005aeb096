"""Every use of kafka-python."""
