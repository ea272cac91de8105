"""Every format gives the same numbers, says why it cannot, and leaves nothing behind."""

import gzip
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import MDAnalysis
import numpy as np
import pytest
from helpers import ATOMS, models
from helpers import UBIQUITIN as CRYSTAL
from md_helpers import (
    CA,
    EXPECTED,
    FRAMES,
    TOPOLOGY,
    TRAJECTORY,
    UBIQUITIN,
    assert_same,
    dimensions,
    tumbled,
    wrapped,
    write,
)
from MDAnalysis.lib.formats.libmdaxdr import TRRFile
from scipy.io import netcdf_file

from flexlib import FlexlibError, rmsf
from flexlib.trajectories import spool, workers

pytestmark = pytest.mark.filterwarnings("ignore:::MDAnalysis")
SHORT = rmsf(TOPOLOGY, TRAJECTORY, stop=12)
BOX = dimensions("dodecahedron", 62)
SPLIT = wrapped(tumbled(FRAMES[:12]), BOX)


def written(path, frames=SPLIT, box=BOX):
    return write(path, frames, box, UBIQUITIN.topology)


def amber_text(frames, box=()):
    rows = [row for xyz in frames for row in (*np.split(xyz.ravel(), range(10, xyz.size, 10)), box)]
    lines = ["".join(f"{value:8.3f}" for value in row) for row in rows if len(row)]
    return "\n".join(["a title", *lines, ""]).encode()


def pcz_bytes(frames):
    def ints(*values):
        return np.hstack(values).astype("<i4").tobytes()

    def floats(*values):
        return np.hstack(values).astype("<f4").tobytes()

    flat = frames.reshape(len(frames), -1)
    u, s, vt = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)
    parts = [b"PCZ4", bytes(80), ints(76, len(flat), len(s)), floats(100, 97), ints(3, 0, 1)]
    for residue in UBIQUITIN.topology.residues:
        parts += [ints(residue.index), b" CA ", ints(residue.resSeq), residue.name.encode(), b"A"]
    parts.append(floats(flat.mean(axis=0)))
    parts += [floats(vt[k], s[k] ** 2, u[:, k] * s[k]) for k in range(len(s))]
    return b"".join(parts)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *((kind, f"x.{kind}") for kind in ("xtc", "trr", "dcd", "nc", "gro", "pdb", "lammpstrj")),
        ("xtc", "é 日/X.XTC"),
        ("trr", "é 日/x.trr"),
        ("dcd", "x.lammps"),
        ("nc", "x.mdcrd"),
        ("nc", "x.crd"),
        ("gro", "x.gro.gz"),
    ],
)
def test_a_split_run_in_any_format_under_any_name(kind, name, tmp_path):
    box = dimensions("brick", 62) if kind == "lammpstrj" else BOX
    content = written(
        tmp_path / f"source.{kind}", wrapped(tumbled(FRAMES[:12]), box), box
    ).read_bytes()
    path = tmp_path / "run" / name
    path.parent.mkdir(parents=True)
    path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    table = rmsf(TOPOLOGY, path)
    assert_same(table, SHORT, atol=0.006)
    assert "used 12 frames" in table.attrs["notes"]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["x.crd", "x.mdcrd", "x.trj.gz"])
@pytest.mark.parametrize("box", [[], [62, 62, 62], BOX])
def test_amber_text(name, box, save):
    frames = wrapped(FRAMES[:12] + 30, [*box, 90, 90, 90][:6]) if len(box) else FRAMES[:12] - 150
    text = amber_text(frames, box)
    assert_same(rmsf(TOPOLOGY, save(gzip.compress(text) if ".gz" in name else text, name)), SHORT)


def test_a_gro_file_is_its_own_topology(tmp_path):
    path = written(tmp_path / "x.gro")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert_same(rmsf(path), SHORT, atol=0.006, columns=["rmsf_mean"])


def test_frames_with_no_coordinates_are_passed_over(tmp_path):
    with TRRFile(str(tmp_path / "x.trr"), "w") as file:
        for xyz in FRAMES[:12] / 10:
            for positions in xyz, None:
                file.write(positions, xyz, None, np.zeros((3, 3)), 0, 0, 0, len(xyz))
    table = rmsf(TOPOLOGY, tmp_path / "x.trr")
    assert_same(table, SHORT)
    assert table.attrs["notes"][:2] == ["12 frames of x.trr have no coordinates", "used 12 frames"]
    assert_same(rmsf(MDAnalysis.Universe(TOPOLOGY, tmp_path / "x.trr")), SHORT)


def dcd_bytes(frames, cell, order="<", fixed=0):
    """As CHARMM writes it. The last `fixed` atoms are only in the first frame."""

    def record(content):
        length = np.array(len(content), f"{order}i4").tobytes()
        return length + content + length

    def numbers(values, kind):
        return np.array(values, order + kind).tobytes()

    size = frames.shape[1]
    controls = [len(frames), 0, 1, *[0] * 5, fixed, 0, 1, *[0] * 8, 36]
    parts = [b"CORD" + numbers(controls, "i4"), numbers(1, "i4") + b" " * 80, numbers(size, "i4")]
    parts += [numbers(range(1, size - fixed + 1), "i4")] if fixed else []
    for t, xyz in enumerate(frames):
        free = xyz[: size - fixed] if t else xyz
        parts += [numbers(cell, "f8"), *(numbers(axis, "f4") for axis in free.T)]
    return b"".join(map(record, parts))


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ([62, 90, 62, 60, 60, 62], {"order": ">"}),
        ([62, 0, 62, 0.5, 0.5, 62], {}),
        ([62, 0, 62, 0.5, 0.5, 62], {"fixed": 1}),
    ],
)
def test_the_dialects_of_dcd(cell, options, save):
    assert_same(rmsf(TOPOLOGY, save(dcd_bytes(SPLIT, cell, **options), "x.dcd")), SHORT)


def test_a_dcd_cell_stored_as_its_vectors(save):
    box = np.array([[60, -9, -8], [-9, 62, -7], [-8, -7, 64]])
    split = FRAMES[:12] - np.rint(FRAMES[:12] @ np.linalg.inv(box)) @ box
    assert_same(rmsf(TOPOLOGY, save(dcd_bytes(split, box[np.tril_indices(3)]), "x.dcd")), SHORT)


def test_netcdf_is_scaled_as_it_says(tmp_path):
    path = written(tmp_path / "x.nc", FRAMES[:12] / 4, None)
    with netcdf_file(path, "a", mmap=False) as file:
        file.variables["coordinates"].scale_factor = 4.0
    assert_same(rmsf(TOPOLOGY, path), SHORT)


def test_pcz(save):
    table = rmsf(save(pcz_bytes(FRAMES[:, CA]), "x.pcz"))
    assert_same(table, EXPECTED, columns=["rmsf_mean"])
    assert "97%" in table.attrs["notes"][0]


@pytest.mark.parametrize("kind", ["xtc", "trr", "dcd", "nc", "gro", "mdcrd"])
def test_a_truncated_file_or_other_atoms_are_refused(kind, tmp_path, save, capfd):
    path = written(tmp_path / f"x.{kind}", FRAMES[:13], None)
    capfd.readouterr()
    with pytest.raises(FlexlibError, match="atom counts differ"):
        rmsf(CRYSTAL, path)
    for cut in 3, 500, 1500:
        short = save(path.read_bytes()[:-cut], f"cut.{kind}")
        if kind == "gro" and cut == 3:
            continue  # only a zero of the box
        with pytest.raises(FlexlibError, match="truncated"):
            rmsf(TOPOLOGY, short)
    if kind != "nc":
        assert_same(rmsf(TOPOLOGY, short, stop=12), SHORT, atol=0.006)
    assert capfd.readouterr().out == ""


def test_errors_name_their_cause(tmp_path, save):
    def changed(name, frame, value):
        frames = FRAMES[:5].copy()
        frames[frame] = value
        return write(tmp_path / name, frames)

    other = write(tmp_path / "other.xtc", FRAMES[:2, :300]).read_bytes()
    shuffled = np.random.default_rng(0).permutation(FRAMES[0])
    cases = [
        ("only one frame", [TOPOLOGY]),
        ("truncated", [TOPOLOGY, save(TRAJECTORY.read_bytes() + bytes(2), "spare.xtc")]),
        ("300 in frame 201", [TOPOLOGY, save(TRAJECTORY.read_bytes() + other, "mixed.xtc")]),
        ("truncated", [save(pcz_bytes(FRAMES[:5, CA])[:-4], "cut.pcz")]),
        ("model 2 is truncated", [save(models(ATOMS, ATOMS[:300]))]),
        ("look like nm", [TOPOLOGY, write(tmp_path / "nm.dcd", FRAMES[:5] / 10)]),
        ("frame 3 .* NaN", [TOPOLOGY, changed("nan.dcd", 3, np.nan)]),
        ("frame 2 .* impossible geometry", [TOPOLOGY, changed("zero.dcd", 2, 0)]),
        ("frame 1 .* impossible geometry", [TOPOLOGY, changed("order.dcd", 1, shuffled)]),
        ("is empty", [TOPOLOGY, save(b"", "empty.xtc")]),
        ("unpack it first", [TOPOLOGY, save(gzip.compress(other), "x.xtc.gz")]),
        ("no known format", [TOPOLOGY, save(b"hello\n", "x.docx")]),
        ("NetCDF 4", [TOPOLOGY, save(b"\x89HDF\r\n", "x.nc")]),
    ]
    for cause, arguments in cases:
        with pytest.raises(FlexlibError, match=cause):
            rmsf(*arguments)


@pytest.mark.parametrize("at", [0, 4, 52, 56, 60, 68, 72, 80, 84, 88])
@pytest.mark.parametrize("value", [2**31 - 1, -(2**31)])
def test_an_impossible_xtc_header_never_reaches_the_decoder(at, value, save):
    content = TRAJECTORY.read_bytes()
    path = save(content[:at] + value.to_bytes(4, signed=True) + content[at + 4 :], "x.xtc")
    with pytest.raises(FlexlibError, match="x.xtc"):
        rmsf(TOPOLOGY, path)


# Not XTC: damage within its compressed data can crash MDTraj's decoder.
@pytest.mark.parametrize("kind", ["trr", "dcd", "nc", "gro", "mdcrd", "pcz"])
def test_damage_gives_a_result_or_a_clear_error(kind, tmp_path, save):
    if kind == "pcz":
        content = pcz_bytes(FRAMES[:3, CA])
    elif kind == "mdcrd":
        content = amber_text(SPLIT[:3], BOX)
    else:
        content = written(tmp_path / f"x.{kind}", FRAMES[:3]).read_bytes()
    rng, outcomes = np.random.default_rng(0), set()
    for at in [*rng.integers(0, 120, 15), *rng.integers(0, len(content), 25)]:
        path = save(content[:at] + rng.bytes(2) + content[at + 2 :], f"{at}.{kind}")
        try:
            table = rmsf(path) if kind == "pcz" else rmsf(TOPOLOGY, path)
        except FlexlibError:
            outcomes.add("refused")
        else:
            assert table.rmsf_mean.max() < 10
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("name", ["x.gro.gz", "x.mdcrd.gz", "x.xyz.gz"])
@pytest.mark.parametrize("filler", [b"\0", b"A", b"\n"])
def test_a_gzip_file_that_expands_to_gigabytes_is_refused(name, filler, save):
    path = save(gzip.compress(filler * 2**21) * 1000, name)
    with pytest.raises(FlexlibError, match=name):
        rmsf(TOPOLOGY, path)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_named(monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 1000)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "r+b"))  # noqa: SIM115
    with pytest.raises(FlexlibError, match="no room .* TMPDIR"):
        rmsf(TOPOLOGY, TRAJECTORY)


@pytest.fixture
def long_run(save):
    workers.stop_workers()
    yield save(TRAJECTORY.read_bytes() * 10, "long.xtc")
    workers.stop_workers()


def await_workers(path, count):
    rmsf(TOPOLOGY, path, jobs=count)
    deadline = time.monotonic() + 120
    while len(workers._idle) < count:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_results_do_not_depend_on_the_workers(long_run, monkeypatch):
    alone = rmsf(TOPOLOGY, long_run, jobs=1)
    assert not workers._alive
    await_workers(long_run, 3)
    sent, send = [], workers._Worker.send
    monkeypatch.setattr(workers._Worker, "send", lambda *task: sent.append(send(*task)))
    for jobs in 2, 3:
        assert rmsf(TOPOLOGY, long_run, jobs=jobs).equals(alone)
    assert len(sent) > 8
    with ThreadPoolExecutor(4) as threads:
        tables = threads.map(lambda _: rmsf(TOPOLOGY, long_run, jobs=2), range(8))
        assert all(table.equals(alone) for table in tables)

    for worker in list(workers._idle):  # as when they have been idle for long
        worker._process.stdin.close()
        worker._process.wait()
    assert rmsf(TOPOLOGY, long_run, jobs=2).equals(alone)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_leaves_its_parents_workers_alone(long_run):
    await_workers(long_run, 2)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        tables = pool.starmap(rmsf, [(TOPOLOGY, long_run)] * 4)
    assert len(workers._idle) == 2
    assert all(table.equals(rmsf(TOPOLOGY, long_run)) for table in tables)


HOST = """
import logging, os, sys, warnings
from concurrent.futures import ThreadPoolExecutor
import pandas, scipy.io, scipy.spatial, threadpoolctl, flexlib
from flexlib.trajectories import measuring

def state():
    threads = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return list(warnings.filters), dict(os.environ), threads

print("once")
logging.getLogger("flexlib").disabled = True
before = state()
with ThreadPoolExecutor(4) as threads:
    list(threads.map(lambda path: flexlib.rmsf(sys.argv[1], path, jobs=2), sys.argv[2:] * 2))
after = state()
assert after[:2] == before[:2], [x for x in after[0] if x not in before[0]]
assert before[2].items() <= after[2].items()
"""


def test_a_script_with_threads_and_no_main_guard_is_left_as_it_was(long_run, tmp_path, save):
    paths = [long_run, *(written(tmp_path / f"x.{kind}") for kind in ("trr", "dcd", "nc"))]
    paths.append(write(tmp_path / "long.dcd", np.tile(FRAMES, (11, 1, 1))))
    paths.append(written(tmp_path / "x.xyz", FRAMES[:5], None))
    script = save([HOST], "script.py")
    before = set(tmp_path.iterdir())
    command = [sys.executable, script, TOPOLOGY, *paths]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300)
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\n", "")
    assert set(tmp_path.iterdir()) == before
