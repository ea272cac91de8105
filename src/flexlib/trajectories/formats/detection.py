"""Choosing the reader for a source of frames: by content first, since suffixes are used loosely."""

import re
import struct
from pathlib import Path
from typing import Any

from flexlib.io.errors import FlexlibError
from flexlib.io.files import is_gzip, open_binary, suffix
from flexlib.io.ids import resolve_source
from flexlib.structures.reader import Topology, object_kind, source_name
from flexlib.structures.writer import is_structure
from flexlib.trajectories.formats import dcd, ensembles, libraries, netcdf, text, xtc
from flexlib.trajectories.formats.base import Frames

_SAMPLE = 4096  # bytes
_TRR_MAGIC = 1993
_SIGNATURES = {
    "XTC": re.escape(struct.pack(">i", xtc.MAGIC)),
    "TRR": re.escape(struct.pack(">i", _TRR_MAGIC)),
    "DCD": rb"(T\0\0\0|\0\0\0T)CORD",
    "NetCDF": rb"CDF[\1\2]",
    "PCZ": rb"PCZ\d",
}
# A title, then a full line of numbers with three decimals in fields of eight.
_AMBER_TEXT = re.compile(rb"[^\n]*\n([ \d-]{4}\.\d{3}){9,10} *\r?\n")
_HDF5 = b"\x89HDF"
_BINARY_SUFFIXES = (".xtc", ".trr", ".dcd", ".pcz", ".nc", ".ncdf")


def open_frames(source: Any, topology: Topology, jobs: int) -> Frames:
    """The frames of a file or an object, whose atoms must be those of `topology`."""
    kind = object_kind(source)
    if kind == "MDAnalysis":
        return libraries.UniverseFrames(source.universe, source_name(source))
    if kind == "mdtraj":
        return libraries.MdtrajFrames(source, source_name(source))
    if kind == "gemmi":
        return ensembles.ModelFrames(source, source_name(source), topology)
    return _open_file(resolve_source(source), topology, jobs)


def _open_file(path: Path, topology: Topology, jobs: int) -> Frames:
    with open_binary(path) as file:
        sample = file.read(_SAMPLE)
    if not sample:
        raise FlexlibError(f"{path}: cannot be read: the file is empty")
    binary = next((name for name, start in _SIGNATURES.items() if re.match(start, sample)), None)
    if binary and is_gzip(path):
        raise FlexlibError(f"{path}: {binary} cannot be read through gzip; unpack it first")
    if binary:
        return _open_binary(path, binary, topology, jobs)

    if sample.startswith(_HDF5) and suffix(path) in (".nc", ".ncdf"):
        cure = "write it as NetCDF 3, which is cpptraj's default"
        raise FlexlibError(f"{path}: NetCDF 4 cannot be read; {cure}")
    if suffix(path) in _BINARY_SUFFIXES:
        raise FlexlibError(f"{path}: cannot be read: it does not start as such a file does")
    if is_structure(path):
        return ensembles.ModelFrames(path, str(path), topology)
    if suffix(path) == ".gro":
        return text.GroFrames(path)
    if _AMBER_TEXT.match(sample):
        return text.AmberTextFrames(path, topology.size)
    if is_gzip(path):
        _check_lines(path, sample)
    return libraries.OtherFrames(path, topology.size)


def _open_binary(path: Path, binary: str, topology: Topology, jobs: int) -> Frames:
    if binary == "XTC":
        return xtc.XtcFrames(path, jobs)
    if binary == "TRR":
        return libraries.TrrFrames(path)
    if binary == "NetCDF":
        return netcdf.NetcdfFrames(path)
    if binary == "PCZ":
        return ensembles.PczFrames(path)
    try:
        return dcd.DcdFrames(path)
    except dcd.UnusualLayoutError:
        return libraries.OtherFrames(path, topology.size, "DCD")


def _check_lines(path: Path, sample: bytes) -> None:
    """MDAnalysis reads a line whole, and a small gzip file can hold gigabytes of one."""
    if b"\0" in sample or b"\n" not in sample or not re.search(rb"\d", sample):
        raise FlexlibError(f"{path}: cannot be read: it is in no known format of trajectory")
