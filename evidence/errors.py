"""This package's exception types."""


class InputError(Exception):
    """Invalid input. The message names the cause and the remedy, and contains no participant data."""


class CorruptIndexError(InputError):
    """An index failed a checksum and was discarded. Opening it again rebuilds it."""


def describe_error(error: BaseException, safe_types: tuple[type[Exception], ...] = (InputError,)) -> str:
    """A message that is safe to store or show. Only `safe_types` keep their text: others may quote a row."""
    return str(error) if isinstance(error, safe_types) else f"an internal error ({type(error).__name__})"
