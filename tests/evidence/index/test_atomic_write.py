import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from evidence.index.ingest.disk_space import make_scratch_directory
from evidence.io.atomic_write import build_directory_once, replace_atomically, write_atomically

CRASHING_BUILD = """
import os, sys, pathlib
from evidence.io.atomic_write import build_directory_once

def build(draft):
    (draft / "half").write_text("half")
    os._exit(9)

build_directory_once(pathlib.Path(sys.argv[1]), build)
"""


def write_marker(temporary_path):
    (temporary_path / "whole").write_text("whole")


def test_a_failed_write_keeps_the_previous_file(tmp_path):
    path = tmp_path / "new" / "file"
    write_atomically(path, "caf\xe9")

    with pytest.raises(KeyboardInterrupt), replace_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise KeyboardInterrupt

    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"caf\xc3\xa9")


def test_concurrent_callers_share_one_build(tmp_path):
    barrier, builds = Barrier(4), []

    def read_marker(_):
        barrier.wait()
        directory = build_directory_once(
            tmp_path / "index", lambda temporary_path: builds.append(write_marker(temporary_path))
        )
        return (directory / "whole").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_marker, range(4))) == ["whole"] * 4
    assert len(builds) == 1


def test_an_interrupted_build_leaves_nothing(tmp_path):
    def interrupt_build(temporary_path):
        write_marker(temporary_path)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_directory_once(tmp_path / "index", interrupt_build)

    assert not any(path.is_dir() for path in tmp_path.iterdir())


def test_the_build_after_a_killed_one_starts_clean(tmp_path):
    directory = tmp_path / "index"
    assert subprocess.run([sys.executable, "-c", CRASHING_BUILD, directory]).returncode == 9
    assert not directory.exists()

    assert [path.name for path in build_directory_once(directory, write_marker).iterdir()] == ["whole"]
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == [directory]


def test_abandoned_scratch_is_cleared_and_scratch_in_use_is_not(tmp_path):
    (tmp_path / "abandoned").mkdir()
    write_marker(tmp_path / "abandoned")

    with make_scratch_directory(tmp_path) as first, make_scratch_directory(tmp_path) as second:
        assert {path for path in tmp_path.iterdir() if path.is_dir()} == {first, second}
    assert not list(tmp_path.iterdir())
