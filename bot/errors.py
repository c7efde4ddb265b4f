"""Exceptions whose messages are safe to show to users."""

from evidence import errors
from evidence.errors import InputError
from ledger.errors import LedgerError
from replays.errors import BundleError
from worlds.errors import WorldError


class UserError(Exception):
    """An invalid or disallowed request. The message names the cause and the remedy."""


USER_ERRORS = (UserError, InputError, LedgerError, BundleError, WorldError)


def format_error(error: BaseException) -> str:
    """Return the message of a user error, or only the type name of any other exception."""
    return errors.describe_error(error, USER_ERRORS)
