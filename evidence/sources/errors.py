"""The ways in which a request to a public source fails."""

from evidence.errors import InputError
from evidence.results.public import FailureKind, SourceFailure
from evidence.sources.registry import Source


class SourceError(InputError):
    """A failed request, which is never a negative answer. The message quotes nothing from the source."""

    def __init__(self, failure: SourceFailure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class SourceTimeoutError(SourceError):
    """The request's timeout or the client's deadline passed."""


class SourceConnectionError(SourceError):
    """The connection could not be opened, or was lost."""


class NotFoundError(SourceError):
    """HTTP 404, or a null object for an id that should exist."""


class RateLimitError(SourceError):
    """HTTP 429, or our own rate limit, with a delay that exceeds the timeout."""


class AuthenticationError(SourceError):
    """HTTP 401 or 403, or an API key that is missing."""


class RequestRejectedError(SourceError):
    """Any other 3xx or 4xx status, such as 410 from a retired API."""


class ServerError(SourceError):
    """HTTP 5xx."""


class QueryError(SourceError):
    """An error inside a response with status 200, such as GraphQL's `errors`."""


class MalformedResponseError(SourceError):
    """A body that does not have the expected format."""


class ResponseTooLargeError(SourceError):
    """A body, or all recorded bodies together, exceeded the size limit."""


class NotRecordedError(SourceError):
    """An offline client has no recording of the request."""


_ERROR_TYPES: dict[FailureKind, type[SourceError]] = {
    "timeout": SourceTimeoutError,
    "connection": SourceConnectionError,
    "not_found": NotFoundError,
    "rate_limit": RateLimitError,
    "authentication": AuthenticationError,
    "rejected": RequestRejectedError,
    "server": ServerError,
    "query": QueryError,
    "malformed": MalformedResponseError,
    "too_large": ResponseTooLargeError,
    "not_recorded": NotRecordedError,
}


def restore_error(failure: SourceFailure) -> SourceError:
    return _ERROR_TYPES[failure.kind](failure)


def make_error(source: Source, kind: FailureKind, predicate: str) -> SourceError:
    """Return the error of type `kind` whose message is the source's name followed by `predicate`."""
    return restore_error(SourceFailure(source=source.id, kind=kind, message=f"{source.name} {predicate}."))
