"""Reads CSV, TSV and Parquet logs, with DuckDB."""
