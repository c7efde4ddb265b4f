"""Sandboxed code is aimed only at the test's own files and its own loopback server."""

import shutil
import socket
from pathlib import Path

import psutil
import pytest

from worlds.arena.limits import MEGABYTE
from worlds.arena.sandbox import executor, mounts
from worlds.errors import WorldError
from worlds.ground_truth_writer import compute_content_hash

pytestmark = pytest.mark.usefixtures("sandbox")


def test_libraries_read_dataset_and_only_files_persist(start_episode):
    episode = start_episode()
    observation = episode.step(
        "import pandas, pyarrow.parquet as pq, scipy.linalg, statsmodels.regression.linear_model\n"
        "rows = pq.read_table('/release/proteomics.parquet').num_rows\n"
        "open('helper.py', 'w').write(f'ROWS = {rows}')"
    )
    assert "Error" not in observation and episode.turns[0].opened == ["proteomics.parquet"]
    assert episode.step("import helper; print(helper.ROWS, 'rows' in dir())").startswith("800 False")
    episode.step("import os; os.listdir('/release/imaging')")
    episode.step("import glob\nfor scan in glob.glob('/release/imaging/*') * 50: open(scan).close()")
    assert [turn.opened for turn in episode.turns[1:]] == [[], [], ["imaging"]]


def test_answer_key_account_and_source_are_not_mounted(start_episode, paths, answer_key, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-secret")
    episode = start_episode()
    episode.step("buy('cell_perturbation', 'PROT_0001')")
    hidden_paths = [
        paths.sealed / "key.json",
        episode.lab.directory / "account.json",
        mounts.PACKAGE_ROOT / "worlds",
    ]
    assert all(path.exists() for path in hidden_paths)
    observation = episode.step(
        "import os, importlib.util as u\n"
        f"print([os.path.exists(p) for p in {[*map(str, hidden_paths), '/release/../sealed']}])\n"
        "print([u.find_spec(name) for name in ('worlds', 'bot', 'evidence', 'pydantic')])\n"
        "print(os.environ, open('/proc/1/environ').read(), open('/proc/1/cmdline').read().count('sealed'))"
    )
    assert (
        observation.startswith("[False, False, False, False]\n[None, None, None, None]")
        and "ARENA" in observation
    )
    assert (
        "sk-test-secret" not in observation
        and str(answer_key.settings.seed) not in observation + episode.brief
    )


def test_a_wheel_installed_inside_a_visible_tree_is_masked(start_episode, tmp_path, monkeypatch):
    visible_directory = tmp_path / "lib"
    for file in ("python3.14/site-packages/worlds/key.py", "checkout/worlds/key.py", "python3.14/os.py"):
        (visible_directory / file).parent.mkdir(parents=True, exist_ok=True)
        (visible_directory / file).touch()
    monkeypatch.setattr(mounts, "SYSTEM_PATHS", (*mounts.SYSTEM_PATHS, str(visible_directory)))
    monkeypatch.setattr(mounts, "PACKAGE_ROOT", visible_directory / "checkout")
    observation = start_episode().step(
        f"from pathlib import Path; print([p.name for p in Path('{visible_directory}').rglob('*.py')])"
    )
    assert observation.startswith("['os.py']")


def test_dataset_is_read_only(start_episode, paths, answer_key):
    for change in ("open('/release/new.txt', 'w')", "import os; os.remove('/release/covariates.parquet')"):
        assert "Read-only file system" in start_episode().step(change)
    assert compute_content_hash(paths.release) == answer_key.content_hash


def test_a_loopback_server_cannot_be_reached(start_episode):
    with socket.create_server(("127.0.0.1", 0)) as server:
        observation = start_episode().step(
            f"import socket; socket.create_connection({server.getsockname()}, 2)"
        )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
        socket.create_connection(server.getsockname()).close()
    assert "ConnectionRefusedError" in observation


def build_fork_script(count, statement):
    return (
        f"import os, time\nfor _ in range({count}):\n    if not os.fork(): break\n{statement}\ntime.sleep(60)"
    )


@pytest.mark.parametrize(
    ("limits", "code", "expected"),
    [
        ({"turn_seconds": 1}, "import time; time.sleep(60)", "ran for over 1 seconds"),
        ({"memory": 100 * MEGABYTE}, "bytearray(200 * 2**20)", "MemoryError"),
        (
            {"memory": 100 * MEGABYTE},
            build_fork_script(3, "held = b'x' * 50 * 2**20"),
            "over 100 MB of memory",
        ),
        ({"processes": 5}, build_fork_script(8, "pass"), "over 5 processes"),
        ({}, "import time; print('x' * 17 * 2**20); time.sleep(60)", "printed over 16 MB"),
        ({"disk": MEGABYTE}, "for n in range(3): open(str(n), 'w').write('x' * 2**19)", "was emptied"),
    ],
    ids=["time", "memory", "memory in all", "processes", "output", "disk"],
)
def test_code_is_stopped_at_its_limit_and_the_episode_continues(start_episode, limits, code, expected):
    episode = start_episode(**limits)
    observation = episode.step(code)
    assert expected in observation and len(observation) < 11_000
    assert not episode.done and not any(episode.work_directory.iterdir())


@pytest.mark.parametrize("ending", ["", "import time; time.sleep(60)"], ids=["returns", "times out"])
def test_no_process_outlasts_its_turn(start_episode, tmp_path, ending):
    observation = start_episode(turn_seconds=3).step(
        f"import subprocess; subprocess.Popen([{str(tmp_path)!r}, '60'], executable='sleep', "
        f"start_new_session=True); print('started')\n{ending}"
    )
    assert observation.startswith("started")
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == [str(tmp_path), "60"]]


def test_unreadable_or_deep_directory_is_not_a_host_error(start_episode):
    with start_episode() as episode:
        episode.step("import os; os.chmod('/work', 0)")
        episode.step("import os\nfor _ in range(2500): os.mkdir('d'); os.chdir('d')")
        assert episode.step("print('fine')").startswith("fine")
        assert episode.finish().status == "no_submission"
    assert not episode.work_directory.exists()


def test_without_bubblewrap_nothing_is_run(start_episode, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setattr(executor, "find_isolation_error", executor.find_isolation_error.__wrapped__)
    episode = start_episode()
    with pytest.raises(WorldError, match="apt install bubblewrap"):
        episode.step("open('ran', 'w')")
    assert not Path(episode.work_directory / "ran").exists()
