"""Runs requests concurrently."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait


def start_task[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """Call `function` in a new daemon thread.

    A `ThreadPoolExecutor` joins its threads at exit, so a hung request would keep the process alive.
    """
    future: Future[T] = Future()

    def run_task() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_task, name="public-source", daemon=True).start()
    return future


def map_concurrently[A, T](function: Callable[[A], T], arguments: Iterable[A]) -> list[T]:
    """Return the results in order. If any call fails, raise the first one's error after all have ended."""
    futures = [start_task(function, argument) for argument in arguments]
    wait(futures)
    return [future.result() for future in futures]
