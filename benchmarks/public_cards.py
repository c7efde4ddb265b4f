"""Times `public` cards against the synthetic sources server, with latency added to every request.

    python -m benchmarks.public_cards             # a running server process, and the command line
    python -m benchmarks.public_cards --faults    # each source in turn has each kind of fault

Unset TARGETCARD_TEST_DATA first: with it, the server spends its time validating queries against the schemas.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bot.service.backends.public import PublicBackend
from bot.service.context import ServiceContext
from evidence.public.names import list_name_pairs
from evidence.results.public import SourceId
from evidence.sources.registry import SOURCES
from tests.support.sources_server import API_KEYS, SourcesServer
from tests.support.synthetic_world import ARTERY_DISEASE

EXPOSURES = ("SYNA1", "synthurate")
METABOLITE_SOURCES = ("ols", "pubchem", "human_gem")
FAULTS = ("fail", "hang", "rate_limit", "garbage")
COMMAND = (sys.executable, "-c", "from bot.cli.main import main; main()", "card", "public")


def serve_sources(connection: Connection, latency_seconds: float) -> None:
    with SourcesServer(latency_seconds) as server:
        connection.send(server.url)
        connection.recv()


@contextmanager
def start_server_process(latency_seconds: float) -> Iterator[str]:
    """Yield the URL of a server in another process, so that it does not share the GIL with the client."""
    connection, child_connection = multiprocessing.Pipe()
    process = multiprocessing.Process(target=serve_sources, args=(child_connection, latency_seconds))
    process.start()
    try:
        yield connection.recv()
    finally:
        connection.send(None)
        process.join()


def time_service(home: Path, exposure: str) -> tuple[float, float]:
    """Return the seconds to the verdict and to the whole card, in this process."""
    backend, start = PublicBackend(ServiceContext(home)), time.perf_counter()
    pending = backend.start_card(list_name_pairs(f"{exposure} {ARTERY_DISEASE.name}"))
    run = pending.record_verdict().run
    verdict_seconds = time.perf_counter() - start
    card = pending.record_sections(run)
    assert card.classification.verdict == "driver" and "FAILED" not in card.model_dump_json(), card.summary
    return verdict_seconds, time.perf_counter() - start


def time_command(home: Path, exposure: str) -> tuple[float, float]:
    """Return the same for a new process. The verdict is its first line on standard error."""
    start, environment = time.perf_counter(), os.environ | {"TARGETCARD_HOME": str(home)}
    with subprocess.Popen(
        [*COMMAND, exposure, ARTERY_DISEASE.name],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr is not None and "LIKELY CAUSAL" in process.stderr.readline()
        verdict_seconds = time.perf_counter() - start
    return verdict_seconds, time.perf_counter() - start


def report_latency(latency_seconds: float, repeat_count: int) -> None:
    print(f"{'entry point':12} {'exposure':11} {'cache':6} verdict (s)  whole card (s)")
    for label, measure in (("server", time_service), ("command", time_command)):
        for exposure in EXPOSURES:
            rows: dict[str, list[tuple[float, float]]] = {"empty": [], "warm": []}
            # The first repeat loads the libraries. Each has a new server, because rate limits are per URL.
            for _ in range(repeat_count + 1):
                with TemporaryDirectory() as home, start_server_process(latency_seconds) as url:
                    os.environ["TARGETCARD_SOURCES_URL"] = url
                    for timings in rows.values():
                        timings.append(measure(Path(home), exposure))
            for cache, timings in rows.items():
                verdict_seconds, card_seconds = map(median, zip(*timings[1:], strict=True))
                print(f"{label:12} {exposure:11} {cache:6} {verdict_seconds:11.3f}  {card_seconds:14.3f}")


def run_with_fault(source: SourceId, fault: str) -> str:
    exposure = EXPOSURES[source in METABOLITE_SOURCES]
    with TemporaryDirectory() as home, SourcesServer() as server:
        server.add_fault(source, fault)
        environment = os.environ | {name.upper(): key for name, key in API_KEYS.items()}
        environment |= {"TARGETCARD_HOME": home, "TARGETCARD_SOURCES_URL": server.url}
        start = time.perf_counter()
        command = [*COMMAND, exposure, ARTERY_DISEASE.name]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
    first_screen = " ".join((result.stdout.partition("\n\n")[0] or result.stderr).split())
    is_named = SOURCES[source].name in first_screen
    outcome = result.stdout.splitlines()[-1].split(" · ")[1] if result.stdout else "no card"
    return f"{source:19} {fault:11} {seconds:5.1f} s  {'named' if is_named else 'NOT NAMED':9}  {outcome}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.3, help="Seconds added to every request.")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--faults", nargs="*", choices=list(SOURCES), help="By default, every source.")
    arguments = parser.parse_args()
    if arguments.faults is None:
        report_latency(arguments.latency, arguments.repeats)
        return
    cases = [(source, fault) for source in arguments.faults or SOURCES for fault in FAULTS]
    with ThreadPoolExecutor(2) as executor:
        for line in executor.map(lambda case: run_with_fault(*case), cases):
            print(line, flush=True)


if __name__ == "__main__":
    main()
