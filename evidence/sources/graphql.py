"""GraphQL requests. Values are always sent as variables, never as part of the query."""

from typing import Any

from evidence.sources.errors import make_error
from evidence.sources.registry import Source
from evidence.sources.transport import Request


def make_graphql_request(source: Source, path: str, query: str, variables: dict[str, Any]) -> Request:
    return Request(source, path, json_body={"query": " ".join(query.split()), "variables": variables})


def get_graphql_data(source: Source, payload: Any) -> Any:
    """Return `data`. Partial data beside `errors` are discarded, because a null would read as an absence."""
    if errors := payload.get("errors"):
        if any("rate limit" in error["message"].lower() for error in errors):
            raise make_error(source, "rate_limit", "is rate-limiting requests")
        raise make_error(source, "query", "answered the query with a GraphQL error")
    return payload["data"]
