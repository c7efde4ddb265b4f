"""This package's exception type."""


class LedgerError(Exception):
    """A failed read or write of the ledger. The message names the cause and the remedy."""
