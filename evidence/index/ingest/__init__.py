"""Ingests a dataset into on-disk matrices."""
