"""The Python API, which `monitor` exports."""
