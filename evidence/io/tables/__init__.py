"""Readers for Parquet and delimited text."""
