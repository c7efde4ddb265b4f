"""A loopback stand-in for every public source, for `TARGETCARD_SOURCES_URL`.

It serves the SYNTHETIC world of `synthetic_world`. If `TARGETCARD_TEST_DATA` is set, it also serves the
recorded responses and files, and executes each GraphQL query against the service's schema, which validates
the query, its variables and the synthetic data.
"""

import json
import re
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote

from evidence.sources import contracts
from evidence.sources.gwas_catalog_files import make_file_path
from evidence.sources.registry import SOURCES
from evidence.sources.settings import SourceSettings
from tests.support import synthetic_open_targets, synthetic_sources
from tests.support import synthetic_world as world
from tests.support.external_data import DATA_DIRECTORY

RECORDINGS_DIRECTORY = DATA_DIRECTORY and DATA_DIRECTORY / "public-sources" / "recorded"
FAULTS = ("fail", "hang", "drip", "disconnect", "rate_limit", "garbage", "wrong_shape")
API_KEYS = {"opengwas_jwt": "synthetic-opengwas-token", "semantic_scholar_api_key": "synthetic-scholar-key"}

_GRAPHQL_SOURCES = {
    "open_targets": ("opentargets/schema_26.12.graphql", synthetic_open_targets.answer_query),
    "gnomad": ("gnomad/schema.graphql", synthetic_sources.answer_gnomad_query),
}
_CONTRACT_ALIASES = {
    contracts.GENE.id: world.GENES[0].gene_id,
    contracts.GENE.symbol: world.GENES[0].name,
    contracts.GENE.uniprot_ids[0]: world.GENES[0].uniprot_id,
    contracts.DISEASE.id: world.ARTERY_DISEASE.id,
    contracts.DISEASE.name: world.ARTERY_DISEASE.name,
    contracts.METABOLITE.id: world.METABOLITES[0].trait_id,
    contracts.METABOLITE.chebi_ids[0]: world.METABOLITES[0].chebi_id,
    contracts.METABOLITE.name: world.METABOLITES[0].name,
    contracts.METABOLITE_DISEASE.name: world.ARTERY_DISEASE.name,
    contracts.OPENGWAS_STUDY_ID: "synthetic-9",
    make_file_path(contracts.INDEXED_STUDY_ID): make_file_path(world.INDEXED_STUDY_ID),
}
_mirror_numbers = count()
_schema_lock = threading.Lock()


@dataclass(frozen=True)
class ReceivedRequest:
    """`url` is the source's own URL, percent-decoded. `round_trip` is 1 + the highest one answered before."""

    source: str
    url: str
    body: str
    headers: dict[str, str]
    round_trip: int


@dataclass
class _Override:
    source: str
    match: str
    remaining_count: float
    fault: str | None = None
    status: int = 200
    body: object = b""
    headers: dict[str, str] = field(default_factory=dict)


class SourcesServer(ThreadingHTTPServer):
    """Use as a context manager. `errors` collects invalid queries and bugs in the synthetic data."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, latency_seconds=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.latency_seconds = latency_seconds
        self.url = f"http://127.0.0.1:{self.server_port}/mirror-{next(_mirror_numbers)}"
        self.requests = []
        self.errors = []
        self.round_trip_count = 0
        self.answers_contract_probes = False
        self.stopped = threading.Event()
        self.lock = threading.Lock()
        self._overrides = []

    def __enter__(self):
        world.build_outcome_file()
        _index_recordings()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def make_settings(self, timeout=18, has_keys=False):
        keys = API_KEYS if has_keys else dict.fromkeys(API_KEYS)
        return SourceSettings(targetcard_sources_url=self.url, targetcard_sources_timeout=timeout, **keys)

    def add_fault(self, source, fault, *, match="", times=float("inf")):
        """Apply one of `FAULTS` to `times` requests to `source` whose URL or body contains `match`."""
        replies = {
            "fail": {"status": 500, "body": b"synthetic failure <!channel>"},
            "rate_limit": {"status": 429, "headers": {"Retry-After": "120"}},
            "garbage": {"body": b"<html>synthetic garbage <!channel> \xff\x00</html>"},
            "wrong_shape": {"body": {}},
        }
        assert fault in FAULTS and source in SOURCES
        self._overrides.append(_Override(source, match, times, fault, **replies.get(fault, {})))

    def add_reply(self, source, body, *, status=200, headers=None, match="", times=float("inf")):
        """Answer matching requests with `body` (bytes or JSON data). The earliest matching reply is used."""
        assert source in SOURCES
        self._overrides.append(_Override(source, match, times, None, status, body, headers or {}))

    def add_recording(self, source, name, *, match=""):
        """Answer matching requests with a recording, such as "chembl/status", whatever its own request."""
        recording = load_recording(name)
        self.add_reply(source, recording["response"], status=recording["status"], match=match)

    def clear_overrides(self):
        self._overrides.clear()

    def take_override(self, request):
        with self.lock:
            for override in self._overrides:
                is_match = override.source == request.source and override.match in request.url + request.body
                if is_match and override.remaining_count:
                    override.remaining_count -= 1
                    return override
        return None

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            self.errors.append(repr(sys.exception()))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        url = "https://" + self.path.split("/", 2)[2]
        source = next(source for source in SOURCES.values() if url.startswith(f"{source.base_url}/"))
        request = ReceivedRequest(
            source.id, unquote(url), body, dict(self.headers), server.round_trip_count + 1
        )
        server.requests.append(request)
        server.stopped.wait(server.latency_seconds)
        override = server.take_override(request)
        if override and override.fault in ("hang", "drip", "disconnect"):
            self._stall_connection(override.fault)
            return
        status, content = (override.status, override.body) if override else self._answer(source, url, body)
        with server.lock:
            server.round_trip_count = max(server.round_trip_count, request.round_trip)
        self._send_reply(status, content, override.headers if override else {})

    do_POST = do_GET

    def log_message(self, *_):
        pass

    def _stall_connection(self, fault):
        self.close_connection = True
        if fault == "hang":
            self.server.stopped.wait()
        elif fault == "drip":
            with suppress(ConnectionError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Drip: ")
                while not self.server.stopped.wait(0.02):
                    self.wfile.write(b".")

    def _answer(self, source, url, body):
        if not self._is_authorised(source.id):
            return 401, {"message": "synthetic: missing key"}
        if not body and (recording := _index_recordings().get(_normalise_url(url))):
            return recording["status"], recording["response"]
        path, _, query = url.removeprefix(source.base_url).partition("?")
        if source.id == "gwas_catalog_files" and RECORDINGS_DIRECTORY:
            recorded_file = RECORDINGS_DIRECTORY / "tabix" / path.rpartition("/")[2]
            if recorded_file.is_file():
                return 200, recorded_file.read_bytes()
        params = dict(parse_qsl(query))
        if self.server.answers_contract_probes:
            return self._answer_contract_probe(source, path, params, body)
        return self._answer_synthetically(source, path, params, body)

    def _answer_contract_probe(self, source, path, params, body):
        """Answer the contract check's real names with the data of synthetic entities."""
        aliases = _CONTRACT_ALIASES | {contracts.COMPOUND_NAME: world.METABOLITES[0].name}
        path, params, body = json.loads(_replace_words(json.dumps([path, params, body]), aliases))
        if source.id == "epigraphdb" and path == "/mr":
            params |= {"exposure_trait": "Synthurate", "outcome_trait": synthetic_sources.OUTCOME_NAME}
        if source.id == "epigraphdb" and path == "/cypher":
            names = (contracts.METABOLITE.name, contracts.METABOLITE_DISEASE.name)
            return 200, {"results": [{"trait": name} for name in names]}
        status, content = self._answer_synthetically(source, path, params, body)
        if source.id in ("open_targets", "ols"):
            real_names = {world.GENES[0].gene_id: contracts.GENE.id, "synthurate": contracts.COMPOUND_NAME}
            content = json.loads(_replace_words(json.dumps(content), real_names))
        elif source.id == "human_gem":
            content = content.replace(
                world.METABOLITES[0].chebi_id.encode(), contracts.METABOLITE.chebi_ids[0].encode()
            )
        return status, content

    def _answer_synthetically(self, source, path, params, body):
        payload = json.loads(body) if body else None
        if source.id in _GRAPHQL_SOURCES:
            return self._answer_graphql(source.id, payload["query"], payload["variables"])
        reply = synthetic_sources.REST_HANDLERS[source.id](path, params, payload)
        return reply if isinstance(reply, tuple) else (200, reply)

    def _is_authorised(self, source_id):
        if source_id == "opengwas":
            return self.headers["Authorization"] == f"Bearer {API_KEYS['opengwas_jwt']}"
        return (
            source_id != "semantic_scholar"
            or self.headers["x-api-key"] == API_KEYS["semantic_scholar_api_key"]
        )

    def _answer_graphql(self, source_id, query, variables):
        schema_name, answer_query = _GRAPHQL_SOURCES[source_id]
        data = answer_query(re.match(r"query (\w+)", query)[1], variables)
        if not RECORDINGS_DIRECTORY:
            return 200, {"data": data}
        import graphql

        with _schema_lock:
            schema, document, errors = _validate_query(schema_name, query)
        if not errors:
            result = graphql.execute_sync(
                schema,
                document,
                data,
                variable_values=variables,
                field_resolver=lambda parent, info, **_: parent[info.field_name],
            )
            data, errors = result.data, result.errors
        if errors:
            self.server.errors += [error.message for error in errors]
            return 400, {"errors": [error.formatted for error in errors]}
        return 200, {"data": data}

    def _send_reply(self, status, content, headers):
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        headers = {"X-Synthetic": "true"} | headers
        byte_range = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if status == 200 and byte_range and headers.get("Accept-Ranges") != "none":
            start, end = int(byte_range[1]), min(int(byte_range[2] or len(content)), len(content) - 1)
            headers["Content-Range"] = f"bytes {start}-{end}/{len(content)}"
            status, content = (206 if start <= end else 416), content[start : end + 1]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


def load_recording(name):
    return json.loads((RECORDINGS_DIRECTORY / f"{name}.json").read_text())


def _replace_words(text, replacements):
    pattern = "|".join(rf"(?<![a-z]){re.escape(word)}(?![a-z])" for word in replacements)
    return re.sub(pattern, lambda match: replacements[match[0]], text)


def _normalise_url(url):
    path, _, query = url.partition("?")
    return path, tuple(sorted(parse_qsl(query)))


@cache
def _index_recordings():
    paths = RECORDINGS_DIRECTORY.glob("*/*.json") if RECORDINGS_DIRECTORY else []
    recordings = (json.loads(path.read_text()) for path in paths)
    return {
        _normalise_url(recording["request"]["url"]): recording
        for recording in recordings
        if recording["request"] and recording["request"]["method"] == "GET"
    }


@cache
def _load_schema(schema_name):
    import graphql

    return graphql.build_schema((RECORDINGS_DIRECTORY / schema_name).read_text(), assume_valid=True)


@cache
def _validate_query(schema_name, query):
    import graphql

    schema, document = _load_schema(schema_name), graphql.parse(query)
    return schema, document, graphql.validate(schema, document)
