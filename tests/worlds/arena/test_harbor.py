"""The exported task's lab, solution and verifier, run as local processes in place of containers."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from bot.cli.arena import export_harbor_task
from bot.errors import UserError
from worlds.errors import WorldError
from worlds.key import KEY_FILE

BUDGET = 450_000
HARBOR_PYTHON = os.environ.get("HARBOR_PYTHON")
VALIDATION_SCRIPT = """
import json, sys
from harbor.models.task.task import Task
from harbor.models.task.verifier_mode import resolve_verifier_environment_definition

task = Task(sys.argv[1])
verifier = resolve_verifier_environment_definition(task.config, task.paths)
artifacts = {artifact.source: artifact.service for artifact in task.config.artifacts}
is_valid = Task.is_valid_dir(sys.argv[1])
print(json.dumps([is_valid, verifier.directory.name, verifier.bundled_tests, artifacts]))
"""


def export_world(paths, directory):
    arguments = [str(paths.release.parent), "--budget", str(BUDGET), "--out", str(directory)]
    environment = {"TARGETCARD_HOME": str(directory.parent / "home")}
    return CliRunner().invoke(export_harbor_task, arguments, env=environment, catch_exceptions=False)


@pytest.fixture(scope="module")
def task(paths, tmp_path_factory):
    directory = tmp_path_factory.mktemp("harbor") / "task"
    export_world(paths, directory)
    return directory


@contextmanager
def start_task(task, directory):
    """Start the lab service, and yield a function that runs a command with the task's environment."""
    (directory / "output").mkdir()
    flags = ["--sealed", "sealed", "--account", directory / "account", "--budget", BUDGET, "--port", 0]
    command = [sys.executable, "-B", "-m", "worlds.arena.harbor.lab_server", *map(str, flags)]
    with subprocess.Popen(command, cwd=task / "tests", stdout=subprocess.PIPE, text=True) as server:
        try:
            search_path = [task / "environment", Path(sys.executable).parent, os.defpath]
            environment = {
                "PATH": os.pathsep.join(map(str, search_path)),
                "LAB_URL": server.stdout.readline().strip(),
                "OUTPUT_DIRECTORY": directory / "output",
                "ACCOUNT_DIRECTORY": directory / "account",
                "LOG_DIRECTORY": directory / "logs",
            }
            yield lambda *command: subprocess.run(command, env=environment, capture_output=True, text=True)
        finally:
            server.kill()


def test_solution_gets_its_reference_score_within_the_budget(task, tmp_path):
    def compute_reward():
        assert run_command(task / "tests" / "test.sh").stderr == ""
        return json.loads((tmp_path / "logs" / "reward.json").read_text())

    with start_task(task, tmp_path) as run_command:
        assert compute_reward()["reward"] == 0
        assert run_command(task / "solution" / "solve.sh").returncode == 0
        reward = compute_reward()
        assert reward["causal_confidence"] == 25 and reward["reward"] == reward["TOTAL"] / 100 > 0.9
        assert f"reference_total = {reward['TOTAL']}\n" in (task / "task.toml").read_text()

        balance = json.loads(run_command("lab", "--balance").stdout)["balance"]
        refused = run_command("lab", "--kind", "knockdown", "--protein", "PROT_0001")
        assert refused.returncode == 1 and f"the balance is ${balance:,}" in refused.stderr


def test_agent_files_exclude_the_answer_key(task, paths, answer_key):
    environment = task / "environment"
    assert {path.name for path in environment.iterdir()} == {
        "Dockerfile",
        "docker-compose.yaml",
        "lab",
        "release",
    }
    assert sorted(os.listdir(environment / "release")) == sorted(os.listdir(paths.release))  # noqa: PTH208
    assert [path.relative_to(task).parts[0] for path in task.rglob(KEY_FILE)] == ["tests"]
    instruction = (task / "instruction.md").read_text()
    assert "$450,000" in instruction and str(answer_key.settings.seed) not in instruction
    assert f"--budget {BUDGET} " in (environment / "docker-compose.yaml").read_text()


def test_existing_files_and_the_release_are_not_written_to(task, paths):
    with pytest.raises(WorldError, match="not empty"):
        export_world(paths, task)
    with pytest.raises(UserError, match="never written to"):
        export_harbor_task.callback(str(paths.release.parent), BUDGET, paths.release / "task")


@pytest.mark.skipif(not HARBOR_PYTHON, reason="HARBOR_PYTHON is not set to a Python that has harbor")
def test_harbor_accepts_the_task(task):
    output = subprocess.check_output([HARBOR_PYTHON, "-c", VALIDATION_SCRIPT, task], text=True)
    assert json.loads(output) == [True, "tests", True, {"/output": None, "/account": "lab"}]
