"""One stream of whole C-alpha frames from any trajectory or ensemble."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike, stem, suffix
from flexlib.io.ids import resolve_source
from flexlib.structures.bodies import check_unit
from flexlib.structures.chain import Chain
from flexlib.structures.reader import read_models
from flexlib.structures.writer import is_structure
from flexlib.trajectories.box import Unwrapper, periodic
from flexlib.trajectories.pcz import read_pcz
from flexlib.trajectories.topology import Topology, box_vectors, read_topology, reading

Frame = tuple[np.ndarray, np.ndarray]  # C-alpha coordinates and box vectors, in Å


@dataclass(frozen=True)
class Run:
    """A simulation or an ensemble.

    Attributes
    ----------
    chain
        The protein, at the topology's own coordinates, or the first frame's if it has none.
    source
        The file to name in a message about the frames.
    """

    name: str
    source: str
    chain: Chain
    notes: tuple[str, ...]
    _frames: Callable[[], Iterable[Frame]]

    def chunks(self) -> Iterator[np.ndarray]:
        """C-alpha coordinates in Å, a bounded number of frames at a time, shape (f, n, 3)."""
        frames, unwrap = iter(self._frames()), None
        while batch := list(islice(frames, 1 + 50_000 // len(self.chain))):
            xyz, boxes = (np.array(part, float) for part in zip(*batch, strict=True))
            if not (np.abs(xyz) < 1e6).all():
                raise FlexlibError(f"{self.source}: a frame has NaN or absurd coordinates")
            if (real := periodic(boxes)).any():
                unwrap = unwrap or Unwrapper(xyz[real][0], boxes[real][0])
                xyz[real] = unwrap(xyz[real], boxes[real])
            check_unit(xyz[0], self.source)  # also catches atoms in another order
            yield xyz


def open_run(topology: PathLike, trajectories: Sequence[PathLike] = ()) -> Run:
    """Open a topology with its trajectories, in turn, or a file that holds its own frames."""
    path = resolve_source(topology)
    files = [resolve_source(file) for file in trajectories] or [path]
    system = None if all(map(is_structure, [path, *files])) else read_topology(path)
    chain, box = (system.chain, system.box) if system else next(read_models(path))

    def frames() -> Iterator[Frame]:
        for file in files:
            if system is None or is_structure(file):
                yield from _models(file, chain)
            else:
                yield from {".xtc": _xtc, ".pcz": _pcz}.get(suffix(file), _any)(file, system, path)

    notes = [
        f"{file.name} keeps {read_pcz(file).explained:.0%} of the variance, so RMSF is a little low"
        for file in files
        if suffix(file) == ".pcz"
    ]
    start = chain.ca
    if np.isnan(start).any():
        notes.append("the topology has no coordinates, so the first frame stands in for them")
        start, box = next(frames(), (start, box))
        if np.isnan(start).any():
            raise FlexlibError(f"{path}: has no coordinates; give a trajectory too")
    if periodic(box[None])[0]:
        start = Unwrapper(start, box)(start[None], box[None])[0]
    return Run(stem(path), str(files[-1]), chain.at(start), tuple(notes), frames)


def _models(file: Path, first: Chain) -> Iterator[Frame]:
    for number, (model, box) in enumerate(read_models(file), 1):
        if model.sequence != first.sequence:
            raise FlexlibError(
                f"{file}: model {number} is truncated or differs in its residues "
                f"({len(model)} against {len(first)})"
            )
        yield model.ca, box


def _check_size(file: Path, size: int, system: Topology, topology: Path) -> None:
    if size != system.size:
        raise FlexlibError(
            f"{file}: atom counts differ: {size:,} here and {system.size:,} in {topology.name}"
        )


def _pcz(file: Path, system: Topology, topology: Path) -> Iterator[Frame]:
    pcz, box = read_pcz(file), np.zeros((3, 3))
    _check_size(file, len(pcz.mean), system, topology)
    return ((xyz, box) for chunk in pcz.frames(system.indices, 200) for xyz in chunk)


def _xtc(file: Path, system: Topology, topology: Path) -> Iterator[Frame]:
    """MDAnalysis's own reader would index the file first, and leave that index beside it."""
    from MDAnalysis.lib.formats.libmdaxdr import XTCFile

    with reading(file), XTCFile(str(file)) as xtc:
        _check_size(file, xtc.n_atoms, system, topology)
        end = 0
        for frame in xtc:
            yield frame.x[system.indices] * 10, frame.box * 10
            end = xtc._bytes_tell()
        if end != file.stat().st_size:
            raise FlexlibError(f"{file}: the last frame is truncated")


def _any(file: Path, system: Topology, topology: Path) -> Iterator[Frame]:
    from MDAnalysis.coordinates.core import get_reader_for

    with reading(file), get_reader_for(str(file))(str(file), n_atoms=system.size) as reader:
        _check_size(file, reader.n_atoms, system, topology)
        count = 0
        for count, step in enumerate(reader, 1):  # noqa: B007
            yield step.positions[system.indices], box_vectors(step.dimensions)
        spare = 0
        if suffix(file) == ".dcd":  # its reader counts whole frames and ignores the rest
            dcd = reader._file
            spare = (file.stat().st_size - dcd._header_size - dcd._firstframesize) % dcd._framesize
        if spare or count < len(reader):
            raise FlexlibError(f"{file}: the last frame is truncated")
