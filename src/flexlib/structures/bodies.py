"""Names that have moved."""

from flexlib.structures.checks import check_geometry, check_unit
from flexlib.structures.choosing import select_chains
from flexlib.structures.contacts import connected_parts

__all__ = ["check_geometry", "check_unit", "connected_parts", "select_chains"]
