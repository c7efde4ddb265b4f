"""Progress callbacks."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with a stage, such as "Reading genotypes", and its completed fraction."""


def ignore_progress(stage: str, fraction: float) -> None:
    """The no-op progress callback."""
