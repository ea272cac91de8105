"""Worker processes that are safe to use from anywhere, and are never waited for.

Each is a fresh interpreter that runs this module. So nothing is forked, and the caller's script is
not imported again: notebooks, threads, scripts with no main guard and Windows need no care. The
caller does the work itself until workers have loaded. They then stay for a minute, for later calls.

The pools of ``multiprocessing`` fork or import the script again. joblib's makes a call wait for its
workers to load, which takes longer than most runs take to read.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_WORKERS = 8  # more would wait for the caller, which fits the frames
# Seconds.
_WORTH_SHARING = 0.015
_LOADING = 0.5
_IDLE = 60

_READY = b"ready"
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)

_lock = threading.Lock()
_alive: set["_Worker"] = set()
_idle: list["_Worker"] = []


class _Worker:
    """One process. It has at most one task at a time, so its two pipes cannot block each other."""

    def __init__(self, modules: list[str]) -> None:
        search_path = os.pathsep.join(filter(None, map(str, sys.path)))
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *modules],  # -P ignores the current folder
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": search_path},
            creationflags=_NO_WINDOW,
        )
        self._task: tuple[Callable[..., Any], tuple[Any, ...]]
        threading.Thread(target=self._await_loading, daemon=True).start()

    def _await_loading(self) -> None:
        """One that fails to load keeps its place among the living, and so is not tried again."""
        with suppress(OSError):
            if os.read(self._process.stdout.fileno(), len(_READY)) == _READY:
                _idle.append(self)

    @property
    def has_left(self) -> bool:
        return self._process.poll() is not None

    def send(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._task = function, arguments
        with suppress(OSError, ValueError):  # it has left, as `receive` will find
            pickle.dump(self._task, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()

    def receive(self) -> Any:
        try:
            result = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            if self._process.wait() != 0:  # the same task might crash the caller too
                raise RuntimeError("the process that was reading it stopped") from None
            function, arguments = self._task
            return function(*arguments)
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        _alive.discard(self)
        self._process.kill()
        self._process.wait()
        for pipe in self._process.stdin, self._process.stdout:
            with suppress(OSError):
                pipe.close()


def worker_count(jobs: int) -> int:
    """How many workers `jobs` asks for: -1 is one per core. Zero where the caller works alone."""
    multiprocessing = sys.modules.get("multiprocessing")
    inside_a_worker = multiprocessing is not None and multiprocessing.parent_process() is not None
    # In a frozen program, or one that embeds Python, the executable is not an interpreter.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if jobs < 0:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        jobs = 1 if inside_a_worker else min(cores, _MOST_WORKERS)
    return jobs if jobs > 1 and is_python and not getattr(sys, "frozen", False) else 0


def map_in_order(
    function: Callable[..., T],
    tasks: Iterable[tuple[Any, ...]],
    seconds: float,
    jobs: int,
    preload: str,
) -> Iterator[T]:
    """Yield ``function(*task)`` for each task, in order, whoever computes it.

    `seconds` is roughly what all the tasks would take one process. Workers import `preload` before
    they count as ready.
    """
    count = worker_count(jobs) if seconds > _WORTH_SHARING else 0
    modules = [function.__module__, preload]
    if seconds > _LOADING:
        _start(count, modules)
    busy: deque[_Worker] = deque()
    try:
        for task in tasks:
            worker = _take_idle() if len(busy) < count else None
            if worker is not None:
                busy.append(worker)
                worker.send(function, task)
            elif busy:
                result = busy[0].receive()
                busy[0].send(function, task)
                busy.rotate(-1)
                yield result
            else:
                yield function(*task)
        while busy:
            result = busy[0].receive()
            _idle.append(busy.popleft())
            yield result
    finally:
        for worker in busy:
            worker.stop()
    _start(count, modules)  # too late for a short job, and they would have slowed it; for the next


def _start(count: int, modules: list[str]) -> None:
    with _lock, suppress(OSError, RuntimeError):  # if the system allows no more, do without
        for worker in list(_idle):
            if worker.has_left:
                _idle.remove(worker)
                worker.stop()
        while len(_alive) < count:
            _alive.add(_Worker(modules))


def _take_idle() -> _Worker | None:
    with _lock:
        worker = next((worker for worker in list(_idle) if not worker.has_left), None)
        if worker is not None:
            _idle.remove(worker)
        return worker


@atexit.register
def stop_workers() -> None:
    """End every worker now."""
    _idle.clear()
    for worker in list(_alive):
        worker.stop()


def _forget_workers() -> None:
    """A forked child must not use its parent's workers."""
    global _lock
    _lock = threading.Lock()
    _alive.clear()
    _idle.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_workers)


def _serve(modules: list[str]) -> None:
    """A worker's life: answer tasks until the caller has gone, or has sent none for a while."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's prints must not join them
    for module in modules:
        import_module(module)
    replies.write(_READY)
    while True:
        replies.flush()
        timer = threading.Timer(_IDLE, os._exit, [0])
        timer.start()
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        finally:
            timer.cancel()
        try:
            result = function(*arguments)
        except Exception as error:
            result = error
        pickle.dump(result, replies, pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    _serve(sys.argv[1:])
