"""The speed and memory of the whole path. docs/reference/performance.md has the method."""
