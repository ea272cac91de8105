"""A name that has moved to the reader."""

from flexlib.structures.pcz import read_pcz

__all__ = ["read_pcz"]
