"""Keeping linear algebra on one thread where more would be slower."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def threads_for(residues: int) -> AbstractContextManager[object]:
    """NumPy and SciPy each bring a thread pool; on small matrices the two fight for the cores."""
    return _controller().limit(limits=1, user_api="blas") if residues < 3000 else nullcontext()
