"""Sends a query to Open Targets, and reads the data release from the same response."""

from collections.abc import Callable
from typing import Any

from evidence.results.public import Provenance
from evidence.sources.client import SourceClient
from evidence.sources.errors import make_error
from evidence.sources.graphql import get_graphql_data, make_graphql_request
from evidence.sources.parsing import set_release
from evidence.sources.registry import OPEN_TARGETS

RELEASE_FRAGMENT = "fragment Release on Query { meta { dataVersion { year month } } }"


def run_query[T](
    client: SourceClient, query: str, parse: Callable[[Any, Provenance], T], **variables: Any
) -> T:
    """Return `parse` of the data. `query` must select `...Release`."""

    def parse_payload(payload: Any, provenance: Provenance) -> T:
        data = get_graphql_data(OPEN_TARGETS, payload)
        return parse(data, set_release(provenance, parse_release(data["meta"])))

    request = make_graphql_request(OPEN_TARGETS, "/graphql", f"{query} {RELEASE_FRAGMENT}", variables)
    return client.fetch_json(request, parse_payload)


def parse_release(meta: Any) -> str:
    return "{year}.{month}".format_map(meta["dataVersion"])


def require_entity(data: Any, field: str) -> Any:
    """Return `data[field]`, which is null for an id that Open Targets does not know."""
    if data[field] is None:
        raise make_error(OPEN_TARGETS, "not_found", f"has no {field} with the requested id")
    return data[field]
