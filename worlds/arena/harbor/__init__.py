"""Exports a world as a Harbor task, and runs that task's lab and verifier."""
