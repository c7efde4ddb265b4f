import gzip
import logging
import os
import stat
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from evidence.errors import InputError
from evidence.results.public import RecordedResponse
from evidence.sources import client as client_module
from evidence.sources import errors, gnomad, literature, opengwas
from evidence.sources.client import SourceClient, decode_body
from evidence.sources.concurrency import map_concurrently
from evidence.sources.rate_limiter import RateLimiter
from evidence.sources.registry import CHEMBL
from evidence.sources.settings import SourceSettings
from evidence.sources.transport import Request, parse_retry_after
from tests.support.sources_server import API_KEYS, SourcesServer

PATH = "/target.json"


def fetch_value(client, **options):
    return client.fetch_json(Request(CHEMBL, PATH, **options), lambda payload, _: payload["value"])


def list_cache_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def test_a_request_goes_to_the_mirror_under_the_source_host(monkeypatch):
    monkeypatch.setenv("TARGETCARD_SOURCES_URL", "http://127.0.0.1:1/mirror/")
    url = SourceSettings.read_environment().get_url(Request(CHEMBL, PATH, {"q": "a b&c"}).url)
    assert url == "http://127.0.0.1:1/mirror/www.ebi.ac.uk/chembl/api/data/target.json?q=a%20b%26c"


@pytest.mark.parametrize(("name", "value"), [("URL", "localhost:8000"), ("TIMEOUT", "0")])
def test_an_invalid_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"TARGETCARD_SOURCES_{name}", value)
    with pytest.raises(InputError, match=f"TARGETCARD_SOURCES_{name} is invalid"):
        SourceSettings.read_environment()


@pytest.mark.parametrize(
    ("status", "error_type"),
    [
        (301, errors.RequestRejectedError),
        (401, errors.AuthenticationError),
        (404, errors.NotFoundError),
        (410, errors.RequestRejectedError),
        (429, errors.RateLimitError),
        (500, errors.ServerError),
        (503, errors.ServerError),
    ],
)
def test_each_status_has_its_error_type(server, client, status, error_type):
    headers = {"Retry-After": "120", "Location": f"{server.url}/www.ebi.ac.uk/chembl/api/data/status.json"}
    server.add_reply("chembl", b"the source's own words", status=status, headers=headers)
    with pytest.raises(error_type, match=rf"^ChEMBL .*HTTP {status}") as raised:
        fetch_value(client)
    assert "own words" not in str(raised.value)
    assert len(server.requests) == 1


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_a_stalled_response_ends_at_the_timeout(server, fault):
    server.add_fault("chembl", fault)
    with pytest.raises(errors.SourceTimeoutError, match="ChEMBL did not answer"):
        fetch_value(SourceClient(None, server.make_settings(timeout=0.3)))


def test_no_request_is_sent_after_the_deadline(server):
    client = SourceClient(None, server.make_settings(timeout=1e-9))
    with pytest.raises(errors.SourceTimeoutError, match="overall timeout"):
        fetch_value(client)
    assert server.requests == []


def test_a_closed_connection_is_a_connection_error(server, client):
    server.add_fault("chembl", "disconnect")
    with pytest.raises(errors.SourceConnectionError):
        fetch_value(client)


@pytest.mark.parametrize("status", [429, 503])
def test_a_short_retry_after_is_followed_by_one_retry(server, client, status):
    server.add_reply("chembl", b"", status=status, headers={"Retry-After": "0"}, times=1)
    server.add_reply("chembl", {"value": 7})
    assert fetch_value(client) == 7
    assert len(server.requests) == 2


def test_a_long_retry_after_pauses_the_source_for_every_client(server, client):
    server.add_fault("chembl", "rate_limit", times=1)
    for next_client in (client, SourceClient(None, server.make_settings())):
        with pytest.raises(errors.RateLimitError):
            fetch_value(next_client)
    assert len(server.requests) == 1
    assert gnomad.fetch_constraint(client, "ENSG99900000001").loeuf == 1.1


def test_retry_after_is_read_as_seconds_or_as_a_date():
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=900), usegmt=True)
    assert parse_retry_after(date, 1) == pytest.approx(900, abs=60)
    assert [parse_retry_after(text, 5) for text in ("30", "0.5", "", "soon", "nan", "9" * 400)] == [
        30,
        0.5,
        5,
        5,
        5,
        3600,
    ]


def test_the_rate_limiter_applies_each_window():
    limiter = RateLimiter(((2, 0.01), (3, 600)))
    deadline = time.monotonic() + 60
    assert [limiter.acquire_slot(deadline) for _ in range(4)] == [True, True, True, False]


def test_the_size_limit_applies_after_decompression(server, client):
    server.add_reply("chembl", gzip.compress(b" " * 9 * 2**20), headers={"Content-Encoding": "gzip"})
    with pytest.raises(errors.ResponseTooLargeError, match="8 MiB"):
        fetch_value(client)


def test_recordings_stay_within_their_size_limit(server, client, monkeypatch):
    monkeypatch.setattr(client_module, "MAX_RECORDED_BYTES", 40)
    server.add_reply("chembl", {"value": 7})
    assert fetch_value(client, params={"page": 1}) == 7
    with pytest.raises(errors.ResponseTooLargeError):
        fetch_value(client, params={"page": 2})
    assert sorted(bool(recording.failure) for recording in client.drain_recordings()) == [False, True]


def test_a_server_that_ignores_the_range_is_an_error(server, client):
    server.add_reply("chembl", b"0123456789", headers={"Accept-Ranges": "none"}, times=1)
    server.add_reply("chembl", b"0123456789")
    with pytest.raises(errors.MalformedResponseError, match="byte range"):
        client.fetch_response(Request(CHEMBL, PATH, byte_range=(2, 4)), lambda response: response.body)
    assert (
        client.fetch_response(Request(CHEMBL, PATH, byte_range=(2, 5)), lambda response: response.body)
        == b"2345"
    )


def test_concurrent_identical_requests_are_sent_and_recorded_once(server, client):
    server.add_reply("chembl", {"value": 7})
    assert map_concurrently(lambda _: fetch_value(client), range(8)) == [7] * 8
    (recording,) = client.drain_recordings()
    assert decode_body(recording) == b'{"value": 7}'
    assert (len(server.requests), client.drain_recordings()) == (1, [])


def test_the_cache_is_private_and_answers_until_it_expires(server, tmp_path):
    directory = tmp_path / "cache"
    server.add_reply("chembl", {"value": 1}, times=1)
    server.add_reply("chembl", {"value": 2})
    first_client, second_client = (SourceClient(directory, server.make_settings()) for _ in range(2))
    assert (fetch_value(first_client), fetch_value(second_client)) == (1, 1)
    assert second_client.drain_recordings() == first_client.drain_recordings()
    (path,) = list_cache_files(directory)
    assert [stat.S_IMODE(entry.stat().st_mode) for entry in (directory, path)] == [0o700, 0o600]

    os.utime(path, (0, time.time() - CHEMBL.cache_seconds - 1))
    assert fetch_value(SourceClient(directory, server.make_settings())) == 2


def test_a_corrupt_cache_entry_is_replaced(server, tmp_path):
    server.add_reply("chembl", {"value": 1})
    fetch_value(SourceClient(tmp_path, server.make_settings()))
    list_cache_files(tmp_path)[0].write_bytes(b"{")
    assert fetch_value(SourceClient(tmp_path, server.make_settings())) == 1


def test_mirrors_do_not_share_cache_entries(server, tmp_path):
    server.add_reply("chembl", {"value": 1})
    fetch_value(SourceClient(tmp_path, server.make_settings()))
    with SourcesServer() as other_server:
        other_server.add_reply("chembl", {"value": 2})
        assert fetch_value(SourceClient(tmp_path, other_server.make_settings())) == 2


@pytest.mark.parametrize("fault", ["fail", "garbage", "wrong_shape"])
def test_a_failure_is_not_cached(server, tmp_path, fault):
    server.add_fault("chembl", fault)
    with pytest.raises(errors.SourceError):
        fetch_value(SourceClient(tmp_path, server.make_settings()))
    assert list_cache_files(tmp_path) == []


def test_an_offline_client_repeats_answers_and_failures(server, client):
    server.add_fault("chembl", "garbage", match="page=2")
    server.add_reply("chembl", {"value": 7})
    fetch_value(client)
    with pytest.raises(errors.MalformedResponseError) as live:
        fetch_value(client, params={"page": 2})
    stored = [recording.model_dump_json() for recording in client.drain_recordings()]

    offline_client = SourceClient.from_recordings(map(RecordedResponse.model_validate_json, stored))

    assert fetch_value(offline_client) == 7
    with pytest.raises(errors.MalformedResponseError) as replayed:
        fetch_value(offline_client, params={"page": 2})
    assert replayed.value.failure == live.value.failure
    with pytest.raises(errors.NotRecordedError):
        fetch_value(offline_client, params={"page": 3})
    assert len(server.requests) == 2


def test_keys_reach_only_their_own_source(server, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    client = SourceClient(tmp_path, server.make_settings(has_keys=True))
    opengwas.fetch_top_hits(client, "synthetic-9")
    literature.search_semantic_scholar(client, "SYNA1", "disease")
    literature.search_europe_pmc(client, "SYNA1", "disease")
    recordings = client.drain_recordings()

    texts = [
        caplog.text,
        repr(recordings),
        repr(server.requests[-1]),
        repr(server.make_settings(has_keys=True)),
    ]
    texts += [path.read_text() for path in list_cache_files(tmp_path)]
    assert not [key for key in API_KEYS.values() for text in texts if key in text]
    assert SourceClient.from_recordings(recordings).has_key("opengwas")
    assert not SourceClient.from_recordings([]).has_key("opengwas")


@pytest.mark.parametrize("key", [None, "two\nlines", "\N{SNOWMAN}"])
def test_an_unusable_key_is_neither_sent_nor_quoted(server, key):
    client = SourceClient(None, SourceSettings(targetcard_sources_url=server.url, opengwas_jwt=key))
    with pytest.raises(errors.AuthenticationError, match=r"^OpenGWAS needs a valid key in OPENGWAS_JWT\.$"):
        opengwas.fetch_top_hits(client, "synthetic-9")
    assert server.requests == []


def test_graphql_errors_beside_data_are_an_error(server, client):
    server.add_reply(
        "gnomad", {"errors": [{"message": "timeout"}], "data": {"gene": {"gnomad_constraint": None}}}
    )
    with pytest.raises(errors.QueryError):
        gnomad.fetch_constraint(client, "ENSG99900000001")
