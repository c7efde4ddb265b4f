"""Fuzz the project's own parsers with seeded mutations, under a memory cap.

    python -m benchmarks.fuzz vcf --seconds 600

An input must give a result or a user error. Anything else is a finding: another exception, a failed
invariant, a crash, a timeout or an exhausted cap. `--case N` repeats one input, with its traceback.
"""

import gzip
import json
import multiprocessing
import random
import resource
import signal
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from click.testing import CliRunner

from bot.cli.main import main as targetcard_command
from bot.errors import USER_ERRORS
from bot.slack import message_parser
from evidence.cohort.loader import open_dataset
from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL
from ledger.models import CallEntry, RunRow, compute_call_hash
from replays.examples import EXAMPLES, get_example_path
from replays.render import render_replay_data, render_replay_text
from replays.replay import open_replay
from tests.evidence.cohort.test_fuzz import COHORT, FRAGMENTS
from tests.evidence.two_sample.test_fuzz import COMMANDS, FILES, JUNK
from tests.support.cohort import write_cohort

MEMORY_LIMIT_BYTES = 2 * 2**30
CASE_CPU_SECONDS = 10
MUTATION_FRAGMENTS = [*FRAGMENTS, *(text.encode() for text in JUNK), b"\xef\xbb\xbf", b"\xed\xa0\x80"]
JSON_VALUES: list[Any] = [
    None,
    True,
    0,
    -1,
    1e308,
    -1e308,
    1e-320,
    10**30,
    0.5,
    "",
    "\x1b[2J",
    "x" * 9999,
    [],
    {},
    [0],
]
MESSAGES = [
    "<@U01> dcm-01 PROT_0001 vs PCSK9 on coronary artery disease?",
    "order a knockdown of `PROT_0002` in ukb for $400k",
    "why? *is it* _fair_ to quote <https://example.org|this> &amp; :smile: ```IL-6```",
    "study dcm-01 with 1.2m dollars, then budget, worlds, screen and help",
]
MESSAGE_FRAGMENTS = [*"<>|*_~`&:@#!$.,-'\"\\\n\0\ud800\u202e\u0130\xb2\u0663\U0001f600 ", "&lt;", "9" * 400]
WORLD_NAMES = ["dcm-01", "ukb", "test", "public"]

type FuzzCase = Callable[[random.Random], None]


def mutate_sequence[T: (bytes, str)](data: T, fragments: list[T], rng: random.Random) -> T:
    """Insert, replace, repeat, delete or truncate at up to four offsets."""
    for _ in range(rng.randint(1, 4)):
        offset, source = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        fragment = rng.choice(
            [rng.choice(fragments)] * 3 + [data[source : source + rng.choice([3, 30, 300])]]
        )
        deleted_count = rng.choice([0, 0, 1, 1, 1, 1, 1, 4, 40, len(data)])
        data = data[:offset] + fragment * rng.choice([1] * 15 + [2, 300]) + data[offset + deleted_count :]
    return data


def mutate_json(value: Any, rng: random.Random) -> Any:
    """Replace or delete one nested value."""
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.1:
        return rng.choice(JSON_VALUES)
    key: Any = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = mutate_json(value[key], rng)
    return value


def make_vcf_case(directory: Path) -> FuzzCase:
    paths = [write_cohort(COHORT, directory / s, s) / f"array.{s}" for s in ("vcf", "dosage.vcf", "vcf.gz")]
    originals = {path: path.read_bytes() for path in paths}

    def run_case(rng: random.Random) -> None:
        path = rng.choice(paths)
        if path.suffix == ".gz" and rng.random() < 0.5:
            text = mutate_sequence(gzip.decompress(originals[path]), MUTATION_FRAGMENTS, rng)
            path.write_bytes(gzip.compress(text))
        else:
            path.write_bytes(mutate_sequence(originals[path], MUTATION_FRAGMENTS, rng))
        dataset = open_dataset(path.parent)
        dataset.estimate_variant_count()
        for block in dataset.iter_genotypes():
            assert block.codes.shape == (len(block.variants.label), len(dataset.sample_ids))
            assert block.codes[block.codes != MISSING_CALL].max(initial=0) <= 2 * DOSAGE_SCALE

    return run_case


def make_text_case(directory: Path) -> FuzzCase:
    cohorts = [write_cohort(COHORT, directory / s, "vcf", s) for s in ("csv", "spreadsheet", "olink")]
    originals = {path: path.read_bytes() for cohort in cohorts for path in sorted(cohort.glob("*.csv"))}

    def run_cohort_case(rng: random.Random) -> None:
        path = rng.choice(list(originals))
        path.write_bytes(mutate_sequence(originals[path], MUTATION_FRAGMENTS, rng))
        try:
            dataset = open_dataset(path.parent)
            assert len(dataset.read_covariates().matrix) == len(dataset.sample_ids)
            assert dataset.proteins.read_block(0, 1).shape == (1, len(dataset.sample_ids))
            dataset.read_genes()
            dataset.read_diagnoses()
            for outcome in dataset.outcomes:
                if outcome.kind in ("binary", "number", "time_to_event"):
                    dataset.read_outcome(outcome)
        finally:
            path.write_bytes(originals[path])

    def run_summary_statistics_case(rng: random.Random) -> None:
        words, delimiter = rng.choice(COMMANDS).split(), rng.choice("\t ,")
        mutated_name = rng.choice([word for word in words if word in FILES])
        for name, text in FILES.items():
            content = f"{text}\n".replace(" ", delimiter).encode()
            if name == mutated_name:
                content = mutate_sequence(content, MUTATION_FRAGMENTS, rng)
            (directory / name).write_bytes(content)
        arguments = [str(directory / word) if word in FILES else word for word in words]
        result = CliRunner().invoke(targetcard_command, [*arguments, "--json"], catch_exceptions=False)
        assert "Error: " in result.stderr if result.exit_code else json.loads(result.stdout)

    return lambda rng: rng.choice([run_cohort_case, run_summary_statistics_case])(rng)


def make_bundle_case(directory: Path) -> FuzzCase:
    """Most cases edit a result and recompute the hash chain, so that they reach the card's builder."""
    originals, path = [get_example_path(name).read_bytes() for name in EXAMPLES], directory / "bundle.json"

    def forge_bundle(content: bytes, rng: random.Random) -> bytes:
        bundle = json.loads(content)
        for call in rng.sample(bundle["calls"], rng.randint(1, 2)):
            call["result"] = json.dumps(mutate_json(json.loads(call["result"] or "null"), rng))
        bundle["seal"] = RunRow(**bundle["run"]).digest()
        for call in bundle["calls"]:
            entry = CallEntry(**{field: call[field] for field in CallEntry.model_fields})
            bundle["seal"] = call["hash"] = compute_call_hash(bundle["seal"], call["number"], entry)
        return json.dumps(bundle).encode()

    def run_case(rng: random.Random) -> None:
        content = rng.choice(originals)
        is_forged = rng.random() < 0.8
        path.write_bytes(
            forge_bundle(content, rng) if is_forged else mutate_sequence(content, MUTATION_FRAGMENTS, rng)
        )
        replay = open_replay(path)
        assert "\x1b" not in render_replay_text(replay)
        json.dumps(render_replay_data(replay), allow_nan=False)

    return run_case


def make_slack_case(directory: Path) -> FuzzCase:
    def run_case(rng: random.Random) -> None:
        text = mutate_sequence(rng.choice(MESSAGES), MESSAGE_FRAGMENTS, rng)
        words = message_parser.parse_message(text, WORLD_NAMES).words
        matches = message_parser.match_molecules(words, lambda name: name.upper().startswith("PROT"))
        assert all(0 <= span.start < span.stop <= len(words) for span in matches.matched + matches.unmatched)
        message_parser.find_mistyped_world(words, WORLD_NAMES)
        message_parser.match_experiment_kind(words)

    return run_case


TARGETS = {"vcf": make_vcf_case, "text": make_text_case, "bundle": make_bundle_case, "slack": make_slack_case}


def run_cases(target: str, directory: Path, counts: Any, deadline: float) -> None:
    """`counts` is shared with the parent: the cases started, those rejected, and the findings."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    run_case, seen_locations = TARGETS[target](directory), set()
    while time.monotonic() < deadline:
        counts[0] += 1
        signal.setitimer(signal.ITIMER_PROF, CASE_CPU_SECONDS)  # SIGPROF terminates the process
        try:
            run_case(random.Random(counts[0]))
        except USER_ERRORS:
            counts[1] += 1
        except Exception as error:
            counts[2] += 1
            frames = traceback.extract_tb(error.__traceback__)
            frame = next(frame for frame in reversed(frames) if "site-packages" not in frame.filename)
            if (location := f"{frame.filename}:{frame.lineno}") not in seen_locations:
                seen_locations.add(location)
                click.echo(f"case {counts[0]}: {location}: {ascii(error)[:200]}")
    signal.setitimer(signal.ITIMER_PROF, 0)


@click.command()
@click.argument("target", type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=600, show_default=True, help="Wall time.")
@click.option("--case", type=int, help="Run only this case.")
def main(target: str, seconds: int, case: int | None) -> None:
    if case is not None:
        with TemporaryDirectory() as directory, suppress(*USER_ERRORS):
            TARGETS[target](Path(directory))(random.Random(case))
        return
    processes, deadline = multiprocessing.get_context("spawn"), time.monotonic() + seconds
    counts = processes.RawArray("q", 3)
    while time.monotonic() < deadline:
        with TemporaryDirectory() as directory:
            worker = processes.Process(target=run_cases, args=(target, Path(directory), counts, deadline))
            worker.start()
            worker.join()
        if worker.exitcode:
            counts[2] += 1
            click.echo(f"case {counts[0]}: the process exited with {worker.exitcode}")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    click.echo(
        f"{target}: {counts[0]:,} cases, {counts[1]:,} user errors and {counts[2]:,} findings in {seconds} s "
        f"({usage.ru_utime + usage.ru_stime:.0f} s of CPU, peak {usage.ru_maxrss // 1024:,} MiB)"
    )
    raise SystemExit(bool(counts[2]))


if __name__ == "__main__":
    main()
