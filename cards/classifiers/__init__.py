"""The classification rules. Every function is pure."""
