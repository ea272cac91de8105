"""Keeping linear algebra on one thread where more would be slower."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

_WORTH_THREADS = 3000  # residues
_controller = cache(ThreadpoolController)


def single_thread() -> AbstractContextManager[object]:
    """One BLAS thread, whose sums come out the same on any number of cores."""
    return _controller().limit(limits=1, user_api="blas")


def threads_for(residues: int) -> AbstractContextManager[object]:
    """NumPy and SciPy each bring a thread pool; on small matrices the two fight for the cores."""
    return single_thread() if residues < _WORTH_THREADS else nullcontext()
