import csv
import os
import socket
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

from bot.baselines.agent_specs import parse_worlds
from bot.baselines.registry import POLICIES
from bot.cli.main import main
from bot.service.registry import Registry, World
from worlds.arena.agents.runner import Policy
from worlds.arena.errors import HostError
from worlds.arena.evaluation.leaderboard import rank_agents
from worlds.arena.evaluation.running import evaluate
from worlds.arena.evaluation.store import EvaluationStore
from worlds.arena.evaluation.tasks import Venue
from worlds.errors import WorldError
from worlds.panel import spread

VENUES = [Venue(name, each) for name, each in spread(5, "tiny", people=500).items() if name.endswith("-01")]
FAST_POLICIES = {name: POLICIES[name] for name in ("ceiling", "random")}


@pytest.fixture
def registry(tmp_path, paths):
    registry = Registry(tmp_path / "home")
    registry.add_world(World(name="mine", release=paths.release, sealed=paths.sealed))
    return registry


def run_evaluate(*argv):
    return CliRunner().invoke(main, ["evaluate", *map(str, argv)], catch_exceptions=False)


def read_scores(directory):
    return list(csv.DictReader((directory / "scores.csv").read_text().splitlines()))


def test_the_policies_rank_in_order_and_leave_home_unchanged(indexed_home, tmp_path):
    registry = Registry(tmp_path / "home")
    registry.add_world(Registry(indexed_home).find_world("dcm-01"))
    before = sorted(registry.home.rglob("*"))
    order = ["ceiling", "campaign", "textbook", "random"]
    agents = [word for name in [*order, "association"] for word in ("--agent", name)]
    result = run_evaluate(*agents, "--worlds", "DCM01", "--budget", 450_000, "--out", tmp_path / "out")
    scores = {row["agent"]: row for row in read_scores(tmp_path / "out")}
    assert result.exit_code == 0 and {row["status"] for row in scores.values()} == {"scored"}
    best, campaign, textbook, random = (float(scores[name]["TOTAL"]) for name in order)
    assert best >= campaign > textbook > random and float(scores["association"]["TOTAL"]) > random
    assert int(scores["campaign"]["spent"]) > 0 and sorted(registry.home.rglob("*")) == before


def test_scores_are_independent_of_workers_and_worker_loss(paths, tmp_path):
    distributed = pytest.importorskip("distributed")
    venues, marker, test_pid = [Venue.from_paths("mine", paths), *VENUES], tmp_path / "killed", os.getpid()

    def kill_worker_once(context):
        """Kills its own worker, with some of the world's episodes reported and some not."""
        if (
            (context.world, context.budget) == ("hcm-01", 450_000)
            and os.getpid() != test_pid
            and not marker.exists()
        ):
            marker.touch()
            os.kill(os.getpid(), 9)
        FAST_POLICIES["random"].run(context)

    evaluate(FAST_POLICIES, venues, tmp_path / "one", workers=1)
    evaluate(FAST_POLICIES, venues, tmp_path / "two", workers=2)
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path / "dask",
    ) as cluster:
        players = FAST_POLICIES | {"random": Policy(kill_worker_once)}
        evaluate(players, venues, tmp_path / "cluster", scheduler=cluster.scheduler_address)
    assert marker.exists()
    assert read_scores(tmp_path / "one") == read_scores(tmp_path / "two") == read_scores(tmp_path / "cluster")
    assert [row["status"] for row in read_scores(tmp_path / "one")] == ["scored"] * 30


def test_resume_retries_host_errors(paths, tmp_path):
    budgets_run, failures = [], [None, HostError("The disk was <full>."), KeyboardInterrupt()]

    def fail_intermittently(context):
        budgets_run.append(context.budget)
        if failures and (failure := failures.pop(0)):
            raise failure
        POLICIES["ceiling"].run(context)

    def resume_evaluation():
        player = Policy(fail_intermittently, uses_ground_truth=True)
        return evaluate({"=<b>": player}, [Venue.from_paths("mine", paths)], tmp_path, workers=1)

    with pytest.raises(KeyboardInterrupt):
        resume_evaluation()
    assert [(row["status"], row["TOTAL"]) for row in read_scores(tmp_path)] == [
        ("scored", "92.5"),
        ("fault", ""),
    ]
    assert rank_agents(EvaluationStore(tmp_path).read_results())[0].means["TOTAL"] == 92.5
    page = (tmp_path / "leaderboard.html").read_text()
    assert "&lt;full&gt;" in page and "<b>" not in page and read_scores(tmp_path)[0]["agent"] == "'=<b>"
    assert [result.end.score.TOTAL for result in resume_evaluation()] == [92.5, 100, 100]
    resume_evaluation()
    assert budgets_run == [0, 450_000, 2_000_000, 450_000, 2_000_000]


def test_content_hash_mismatch_is_a_host_error(tmp_path):
    [result] = evaluate(
        {"r": FAST_POLICIES["random"]}, [replace(VENUES[0], content_hash="0")], tmp_path, budgets=[0]
    )
    assert result.end.status == "fault" and "other bytes" in result.end.reason


def test_resume_rejects_changed_options(registry, tmp_path):
    common = ["--budget", 0, "--out", tmp_path / "out"]
    assert run_evaluate("--agent", "a=random", "--worlds", "mine", *common).exit_code == 0
    assert "the agent a differed" in run_evaluate("--agent", "a=ceiling", "--worlds", "mine", *common).stderr
    assert (
        "the limits differed"
        in run_evaluate("--agent", "random", "--worlds", "mine", "--turns", 2, *common).stderr
    )
    with pytest.raises(WorldError, match="the world mine differed"):
        evaluate(FAST_POLICIES, [replace(VENUES[0], name="mine")], tmp_path / "out")
    assert len(read_scores(tmp_path / "out")) == 1


def test_fresh_worlds_are_secret_and_the_same_on_resuming(registry, tmp_path):
    def get_seeds(output_directory):
        venues = parse_worlds(
            ["fresh:2"], registry, "tiny", None, EvaluationStore(tmp_path / output_directory).get_secret
        )
        return {venue.settings.seed for venue in venues}

    assert get_seeds("a") == get_seeds("a") and len(get_seeds("a") | get_seeds("b")) == 4
    assert (tmp_path / "a/evaluation.json").stat().st_mode & 0o077 == 0


def test_world_names_are_normalised(registry, paths):
    venues = parse_worlds(["Mine, DCM_1,", "panel"], registry, "quarter", 9, int)
    assert venues[0].paths == paths
    assert {venue.name: venue.settings for venue in venues[1:]} == spread(9, "quarter") and len(venues) == 21


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--worlds", "cohort"), "not a generated world"),
        (("--worlds", "nowhere"), "No world is called"),
        (("--worlds", "fresh:0"), "between 1 and"),
        (("--worlds", "panel", "--size", "huge"), "tiny"),
        (("--worlds", ","), "needs an agent, a world"),
        (("--worlds", "mine", "--agent", "oracle"), "An agent is one of"),
        (("--worlds", "mine", "--agent", "command:./no-such-agent"), "a program that can be run"),
        (("--worlds", "mine", "--agent", "random=ceiling"), "Two agents"),
    ],
)
def test_invalid_request_writes_nothing(registry, paths, tmp_path, flags, message):
    registry.add_world(World(name="cohort", release=paths.release))
    result = run_evaluate("--agent", "random", *flags, "--out", tmp_path / "out")
    assert result.exit_code == 1 and message in result.stderr and not (tmp_path / "out").exists()


def test_unreachable_scheduler_is_reported(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("worlds.arena.evaluation.executors.CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unlistened_socket, pytest.raises(WorldError, match="No Dask scheduler"):
        unlistened_socket.bind(("127.0.0.1", 0))
        evaluate(
            FAST_POLICIES, VENUES, tmp_path, scheduler=f"tcp://127.0.0.1:{unlistened_socket.getsockname()[1]}"
        )


def test_missing_arena_extra_is_reported(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psutil", None)
    result = run_evaluate("--agent", "random", "--worlds", "panel", "--out", tmp_path / "out")
    assert result.exit_code == 1 and "targetcard[arena]" in result.stderr
