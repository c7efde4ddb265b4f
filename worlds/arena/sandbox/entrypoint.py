"""The only targetcard code in the sandbox, mounted as `arena`. Runs one turn from standard input.

`buy` and `submit` only queue requests, which the host validates and handles after the turn.
"""

import json
import linecache
import multiprocessing
import os
import resource
import sys
import traceback
from pathlib import Path
from typing import Any

SOURCE_NAME = "<turn>"


def buy(kind: str, protein: str) -> None:
    """Order an experiment. Its result is shown after this turn's output."""
    _send_request({"action": "buy", "kind": str(kind), "protein": str(protein)})


def submit(**submission: Any) -> None:
    """End the episode after this turn. With no arguments, submit the existing submission.json."""
    if submission:
        Path("/work/submission.json").write_text(json.dumps(submission), encoding="utf-8")
    _send_request({"action": "submit"})


def _send_request(request: dict[str, str]) -> None:
    os.write(int(os.environ["ARENA_REQUESTS"]), json.dumps(request).encode() + b"\n")


def _run_turn() -> None:
    for name, maximum in json.loads(os.environ["ARENA_RLIMITS"]).items():
        kind = getattr(resource, name)
        inherited = resource.getrlimit(kind)[1]
        limit = maximum if inherited == resource.RLIM_INFINITY else min(maximum, inherited)
        resource.setrlimit(kind, (limit, limit))
    source = sys.stdin.read()
    linecache.cache[SOURCE_NAME] = (len(source), None, source.splitlines(keepends=True), SOURCE_NAME)
    sys.path.append("/work")
    # The code becomes the real __main__, so that multiprocessing can pickle its functions. It has no file
    # for a forkserver to import, so workers must inherit it.
    multiprocessing.set_start_method("fork")
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main).update(buy=buy, submit=submit)
    try:
        exec(compile(source, SOURCE_NAME, "exec"), vars(main))
    except Exception as error:
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)


if __name__ == "__main__":
    _run_turn()
