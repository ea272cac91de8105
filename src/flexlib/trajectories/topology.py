"""Names that have moved into the reader."""

from flexlib.structures.reader import Topology, read_topology
from flexlib.structures.reading.topology import box_vectors, reading

__all__ = ["Topology", "box_vectors", "read_topology", "reading"]
