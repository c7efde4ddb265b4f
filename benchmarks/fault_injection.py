"""Inject seeded faults into an index, a ledger and a bundle, and check what users then get.

    python -m benchmarks.fault_injection --faults 1080

Each fault runs in a forked process, on a fresh copy of one home. It must end in the right answer or a user
error: never a changed number, another exception, a signal, spending past the cap or a lost order.
"""

import importlib
import itertools
import os
import pickle
import random
import resource
import shutil
import signal
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from bot.errors import USER_ERRORS
from bot.service.accounts import get_team_account, load_statement
from bot.service.card_runs import load_card
from bot.service.cohort_card import create_card
from bot.service.context import ServiceContext
from bot.service.orders.purchase import confirm_order, create_order, reconcile_orders
from bot.service.outputs import OutputWriter
from bot.service.registration import add_cohort
from bot.service.registry import Registry
from ledger.runs import read_run
from replays.bundle import write_bundle
from replays.replay import open_replay
from tests.support.cohort import make_cohort, write_cohort
from tests.support.script_lab import ScriptLab

CAP = 600_000
"""Enough for the knockdown in the template and one cell perturbation, but not for a second knockdown."""
TARGETS = ("index", "ledger", "bundle")
FAULTS = ("flip", "zero", "truncate", "flip", "truncate", "delete", "flip", "kill", "failed write")
RIGHT_ANSWER, USER_ERROR, FINDING = 0, 10, 11
STORAGE_CALLS = {"execute", "commit", "write", "fsync", "replace", "rename", "mkdir", "chmod", "__exit__"}
PRELOADED_MODULES = ("evidence.index.build", "evidence.one_sample.build", "pyarrow.dataset", "sqlite_utils")
TIMEOUT_SECONDS = 120
MAX_KILL_STEP = {"index": 260, "ledger": 260, "bundle": 16}


def run_in_child(function: Callable[[], object]) -> int:
    """Return the exit code of a forked process that calls `function`."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    exit_code = RIGHT_ANSWER
    signal.alarm(TIMEOUT_SECONDS)
    try:
        function()
    except (*USER_ERRORS, OSError):  # the command line prints these as one line
        exit_code = USER_ERROR
    except BaseException:
        traceback.print_exc(limit=-3)
        exit_code = FINDING
    os._exit(exit_code)


def corrupt_file(path: Path, fault: str, rng: random.Random) -> None:
    """A flip or a zeroed range starts at a non-zero byte, since most of a SQLite page is unused."""
    content = path.read_bytes()
    offset = next(i for i in (rng.randrange(len(content)) for _ in itertools.count()) if content[i])
    with path.open("r+b") as file:
        file.seek(offset)
        if fault == "flip":
            file.write(bytes([content[offset] ^ 1 << rng.randrange(8)]))
        elif fault == "zero":
            file.write(bytes(min(rng.choice([8, 512, 2**14]), len(content) - offset)))
        elif fault == "truncate":
            file.truncate(rng.choice([0, offset, offset, offset // 4096 * 4096]))
        else:
            path.unlink()


def schedule_kill(step: int) -> None:
    """Send SIGKILL to this process before its storage call number `step`."""
    steps = itertools.count()

    def count_call(frame: Any, event: str, function: Any) -> None:
        if event == "c_call" and function.__name__ in STORAGE_CALLS and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count_call)


class Scenario:
    """A small indexed cohort with one purchase, one card and its bundle, all under `state`."""

    def __init__(self, directory: Path) -> None:
        self.state, self.template = directory / "state", directory / "template"
        self.state.mkdir()
        self.home, self.bundle = self.state / "home", self.state / "bundle.json"
        self.lab = ScriptLab(self.state / "lab")
        cohort = make_cohort(sample_count=600, background_count=20)
        release = write_cohort(cohort, directory / "release", "bed")
        context, self.protein = ServiceContext(self.home), str(cohort.proteins.columns[0])
        self.world = add_cohort(context.registry, "cohort", release, self.lab.command, CAP, ())[0]
        self.account = get_team_account(context, self.world)
        self.order = self.place_order(context, "PROT_0001", "knockdown")
        assert self.order.state == "bought", self.order.receipt
        self.card = create_card(context, self.world, self.protein)
        self.results = self.read_results(context, self.card.run)
        self.export_bundle(context)
        with context.ledger.use_connection() as db:  # so that faults hit the pages that are read
            db.execute("pragma wal_checkpoint(truncate)")
        shutil.copytree(self.state, self.template)

    def place_order(self, context: ServiceContext, protein: str, kind: Any) -> Any:
        return confirm_order(context, create_order(context, self.account, protein, kind, "ana").id, "ana")

    def read_results(self, context: ServiceContext, run: str) -> list[tuple[str, str | None]]:
        return [(call.tool, call.result) for call in read_run(context.ledger, run).calls]

    def export_bundle(self, context: ServiceContext) -> None:
        record = read_run(context.ledger, self.card.run)
        with OutputWriter(context.registry).open_output(self.bundle) as temporary_path:
            write_bundle(record, temporary_path)

    def check_index(self, context: ServiceContext) -> None:
        assert self.read_results(context, create_card(context, self.world, self.protein).run) == self.results

    def check_ledger(self, context: ServiceContext) -> None:
        with suppress(*USER_ERRORS):
            assert load_card(context, self.card.run) == self.card
        reconcile_orders(context, self.account)
        with suppress(*USER_ERRORS):
            self.place_order(context, "PROT_0003", "knockdown")
        statement = load_statement(context, self.account)
        assert statement.spent <= sum(self.lab.charges) <= statement.spent + statement.held
        assert statement.find_result("PROT_0001", "knockdown") == self.order.result
        assert load_card(context, self.card.run) == self.card

    def check_bundle(self) -> None:
        assert open_replay(self.bundle).card == self.card

    def check_target(self, target: str, context: ServiceContext | None = None) -> None:
        if target == "bundle":
            self.check_bundle()
        else:
            getattr(self, f"check_{target}")(context or ServiceContext(self.home))

    def corrupt_and_check(self, target: str, fault: str, rng: random.Random) -> None:
        """Half of the faults happen after the index and the ledger were opened, as under a server."""
        context = ServiceContext(self.home) if rng.random() < 0.5 else None
        paths = [self.bundle]
        if target == "ledger":
            paths = [self.home / "ledger.sqlite"] * 9 + [self.home / "ledger.checkpoint"]
        elif target == "index":
            index_paths = sorted(self.home.glob("indexes/**"))
            paths = [path for path in index_paths if path.is_file() and path.suffix != ".lock"]
            paths += [path for path in paths if path.suffix in (".bin", ".sqlite")] * 8
            if context:
                self.check_index(context)
        corrupt_file(rng.choice(paths), fault, rng)
        self.check_target(target, context)

    def interrupt_write(self, target: str, fault: str, rng: random.Random) -> None:
        context = ServiceContext(self.home)
        if target == "index":
            shutil.rmtree(Registry(self.home).get_index_directory(self.world))
        if fault == "kill":
            schedule_kill(rng.randrange(MAX_KILL_STEP[target]))
        else:
            size_limit = rng.randrange(60_000 if target != "bundle" else self.bundle.stat().st_size)
            resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
        if target == "index":
            self.check_index(context)
        elif target == "ledger":
            self.place_order(context, "PROT_0002", "cell_perturbation")
        else:
            self.export_bundle(context)

    def run_fault(self, target: str, fault: str, rng: random.Random) -> str:
        shutil.rmtree(self.state)
        shutil.copytree(self.template, self.state)
        if fault in ("kill", "failed write"):
            exit_code = run_in_child(lambda: self.interrupt_write(target, fault, rng))
            is_expected = exit_code in (RIGHT_ANSWER, USER_ERROR, -signal.SIGKILL)
            is_recovered = run_in_child(lambda: self.check_target(target)) == RIGHT_ANSWER
            outcome = "recovered" if exit_code else "finished before the fault"
            is_correct = is_expected and is_recovered
        else:
            exit_code = run_in_child(lambda: self.corrupt_and_check(target, fault, rng))
            outcome = "user error" if exit_code else "right answer"
            is_correct = exit_code in (RIGHT_ANSWER, USER_ERROR)
        return outcome if is_correct and sum(self.lab.charges) <= CAP else "FINDING"


@click.command()
@click.option("--faults", "fault_count", default=1080, show_default=True)
@click.option("--first", "first_seed", default=0, show_default=True, help="The seed of the first fault.")
def main(fault_count: int, first_seed: int) -> None:
    counts = Counter[tuple[str, str, str]]()
    with TemporaryDirectory() as directory:
        for module in PRELOADED_MODULES:
            importlib.import_module(module)
        path = Path(directory, "scenario.pickle")  # built in a child: Arrow's threads do not survive a fork
        run_in_child(lambda: path.write_bytes(pickle.dumps(Scenario(Path(directory)))))
        scenario: Scenario = pickle.loads(path.read_bytes())
        open_replay(scenario.bundle)  # builds the validators once
        for seed in range(first_seed, first_seed + fault_count):
            target, fault = TARGETS[seed % len(TARGETS)], FAULTS[seed // len(TARGETS) % len(FAULTS)]
            outcome = scenario.run_fault(target, fault, random.Random(seed))
            counts[target, fault, outcome] += 1
            if outcome == "FINDING":
                click.echo(f"seed {seed}: {target}, {fault}")
            if seed % 54 == 53:
                click.echo(f"{counts.total():,} faults", err=True)
    for (target, fault, outcome), count in sorted(counts.items()):
        click.echo(f"{target:8}{fault:14}{outcome:27}{count:5}")
    raise SystemExit(any(outcome == "FINDING" for _, _, outcome in counts))


if __name__ == "__main__":
    main()
