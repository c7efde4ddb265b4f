"""Infers a cohort's configuration from the files in its directory."""
