"""The measures. `measure.py` says what one declares, and `registry.py` lists them all."""
