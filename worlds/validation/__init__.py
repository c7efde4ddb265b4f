"""Validates a world: its bias scenarios are effective, its key does not leak, its drivers have power."""
