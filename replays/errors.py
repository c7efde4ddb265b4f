"""This package's exception type."""


class BundleError(Exception):
    """A bundle that cannot be replayed. The message names the cause."""
