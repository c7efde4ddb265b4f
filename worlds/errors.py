"""This package's user-facing exception."""


class WorldError(Exception):
    """An invalid request. The message states the cause and the remedy."""
