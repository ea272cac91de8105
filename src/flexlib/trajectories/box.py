"""The periodic box has moved to :mod:`flexlib.structures.periodic`."""

from flexlib.structures.periodic import Unwrapper, jumps, periodic

__all__ = ["Unwrapper", "jumps", "periodic"]
