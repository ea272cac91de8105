"""Keeping linear algebra on one thread where more would be slower."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

_WORTH_THREADS = 3000  # residues
_controller = cache(ThreadpoolController)
_limit_is_set = Lock()


@contextmanager
def single_thread() -> Iterator[None]:
    """One BLAS thread, whose sums come out the same on any number of cores.

    The setting is the whole process's, so only one caller at a time changes it. A second that
    overlapped the first would find the limit of one, and later restore that for good.
    """
    if not _limit_is_set.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limit_is_set.release()


def threads_for(residues: int) -> AbstractContextManager[None]:
    """NumPy and SciPy each bring a thread pool; on small matrices the two fight for the cores."""
    return single_thread() if residues < _WORTH_THREADS else nullcontext()
