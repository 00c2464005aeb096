"""An event's fields, batches, times, labels and errors, which every layer uses."""
