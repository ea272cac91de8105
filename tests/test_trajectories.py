import warnings
from contextlib import suppress

import MDAnalysis
import numpy as np
import peers
import pytest
from helpers import ATOMS, UBIQUITIN, as_cif, copy, models, number, put
from hypothesis import given
from hypothesis import strategies as st
from MDAnalysis.analysis import align
from MDAnalysis.lib.distances import apply_PBC
from scipy.spatial.transform import Rotation

from flexlib import FlexlibError, example, rmsf

pytestmark = pytest.mark.filterwarnings("ignore:::MDAnalysis")
TOPOLOGY, TRAJECTORY = example("md.pdb"), example("md.xtc")
EXPECTED = rmsf(TOPOLOGY, TRAJECTORY)
VALUES = ["rmsf_mean", "rmsf_ref"]


def universe(topology=TOPOLOGY):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return MDAnalysis.Universe(topology)


with MDAnalysis.lib.formats.libmdaxdr.XTCFile(str(TRAJECTORY)) as file:
    FRAMES = np.array([frame.x * 10 for frame in file])


def write(path, frames, box=None, topology=TOPOLOGY):
    system = universe(topology)
    with MDAnalysis.Writer(str(path), len(system.atoms), multiframe=True) as writer:
        for xyz in frames:
            system.dimensions = box
            system.atoms.positions = (
                xyz if box is None else apply_PBC(xyz.astype("f4"), system.dimensions)
            )
            writer.write(system.atoms)
    return path


def pcz_bytes(frames):
    atoms, flat = universe().select_atoms("name CA"), frames.reshape(len(frames), -1).astype(float)
    u, s, vt = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)
    ints, floats = (
        (lambda *x: np.hstack(x).astype("<i4").tobytes()),
        lambda *x: np.hstack(x).astype("<f4").tobytes(),
    )
    parts = [
        b"PCZ4",
        bytes(80),
        ints(len(atoms), len(flat), len(s)),
        floats(100, 97),
        ints(3, 0, 1),
    ]
    parts += [ints(a.id) + b" CA " + ints(a.resid) + a.resname.encode() + b"A" for a in atoms]
    parts += [
        floats(flat.mean(axis=0)),
        *(floats(vt[k], s[k] ** 2, u[:, k] * s[k]) for k in range(len(s))),
    ]
    return b"".join(parts)


PCZ = pcz_bytes(FRAMES[:, universe().select_atoms("name CA").indices])


def test_both_definitions_equal_mdanalysis(tmp_path):
    own = write(tmp_path / "md.dcd", FRAMES)
    np.testing.assert_allclose(EXPECTED.rmsf_mean, peers.mdanalysis_rmsf(TOPOLOGY, own), atol=0.01)
    moving, start = MDAnalysis.Universe(TOPOLOGY, own), universe()
    align.AlignTraj(moving, start, select="name CA", in_memory=True).run()
    moves = (
        moving.trajectory.timeseries(moving.select_atoms("name CA"), order="fac")
        - start.select_atoms("name CA").positions
    )
    np.testing.assert_allclose(
        EXPECTED.rmsf_ref, np.sqrt((moves**2).sum(axis=2).mean(axis=0)), atol=0.01
    )


@pytest.mark.parametrize("kind", ["dcd", "trr", "ncdf", "pdb"])
def test_other_formats_with_tumbling_and_drift(kind, tmp_path):
    turns = Rotation.random(len(FRAMES), rng=0).as_matrix()
    path = write(tmp_path / f"x.{kind}", FRAMES @ turns + np.arange(len(FRAMES))[:, None, None])
    np.testing.assert_allclose(rmsf(TOPOLOGY, path)[VALUES], EXPECTED[VALUES], atol=0.003)


@pytest.mark.parametrize(
    "box",
    [[45, 50, 55, 90, 90, 90], [55, 55, 55, 60, 60, 90], [55, 55, 55, 109.47, 109.47, 109.47]],
)
@pytest.mark.parametrize("kind", ["xtc", "dcd"])
def test_a_dimer_split_across_the_box(box, kind, tmp_path, save):
    topology = save(copy("A") + ["TER"] + copy("B", (22, 0, 0)))
    frames = np.concatenate([FRAMES[:40], FRAMES[:40] + [22, 0, 0]], axis=1)
    box = np.multiply(box, [1.5] * 3 + [1] * 3)
    drifted = frames + np.random.default_rng(0).uniform(-90, 90, (40, 1, 3))
    split = write(tmp_path / f"split.{kind}", drifted, box, topology)
    whole = write(tmp_path / "whole.dcd", frames, None, topology)
    np.testing.assert_allclose(
        rmsf(topology, split)[VALUES], rmsf(topology, whole)[VALUES], atol=0.01
    )


def test_a_split_topology_is_made_whole_too(tmp_path):
    split = write(tmp_path / "split.pdb", FRAMES[:20] + 20, [45, 45, 45, 90, 90, 90])
    whole = write(tmp_path / "whole.pdb", FRAMES[:20])
    np.testing.assert_allclose(rmsf(split)[VALUES], rmsf(whole)[VALUES], atol=0.003)


def test_ensembles_in_pdb_and_mmcif(save):
    ensemble = example("2k39_ca.pdb.gz")
    expected = peers.mdanalysis_rmsf(ensemble, ensemble)
    for path in ensemble, save(as_cif(ensemble), "x.cif"):
        np.testing.assert_allclose(rmsf(path).rmsf_mean, expected, atol=0.01)


def test_identical_frames_give_zero(save):
    assert rmsf(save(models(ATOMS, ATOMS, ATOMS)))[VALUES].max(axis=None) == 0


def test_parts_of_a_run_are_pooled(tmp_path):
    parts = [write(tmp_path / f"{i}.dcd", part) for i, part in enumerate(np.array_split(FRAMES, 2))]
    np.testing.assert_allclose(rmsf(TOPOLOGY, parts)[VALUES], EXPECTED[VALUES], atol=0.001)


def test_pcz(save):
    table = rmsf(save(PCZ, "x.pcz"))
    np.testing.assert_allclose(table.rmsf_mean, EXPECTED.rmsf_mean, atol=0.001)
    assert "97%" in table.attrs["notes"][0]


def test_a_reference_is_matched_by_sequence(save):
    np.testing.assert_allclose(
        rmsf(TOPOLOGY, TRAJECTORY, UBIQUITIN).rmsf_ref, EXPECTED.rmsf_ref, atol=0.01
    )
    lines = [
        put(x, 22, f"{number(x) + 100:4}") for x in ATOMS if number(x) not in (1, 2, 33, 34, 35)
    ]
    table = rmsf(TOPOLOGY, TRAJECTORY, save(lines))
    assert table.resnum[table.rmsf_ref.isna()].tolist() == [1, 2, 33, 34, 35]
    assert (table.rmsf_ref - EXPECTED.rmsf_ref).abs().max() < 0.15


def test_errors_name_their_cause(tmp_path, save):
    dcd = write(tmp_path / "x.dcd", FRAMES[:5]).read_bytes()
    trr = write(tmp_path / "x.trr", FRAMES[:5]).read_bytes()
    cases = [
        ("atom counts differ: 602 here and 683", [UBIQUITIN, TRAJECTORY]),
        ("atom counts differ", [UBIQUITIN, tmp_path / "x.dcd"]),
        ("only one frame", [TOPOLOGY]),
        ("truncated", [TOPOLOGY, save(TRAJECTORY.read_bytes()[:-500], "cut.xtc")]),
        ("truncated", [TOPOLOGY, save(TRAJECTORY.read_bytes() + bytes(2), "spare.xtc")]),
        ("truncated", [TOPOLOGY, save(dcd[:-500], "cut.dcd")]),
        ("truncated", [TOPOLOGY, save(trr[:-500], "cut.trr")]),
        ("truncated", [save(PCZ[:-4], "cut.pcz")]),
        ("model 2 is truncated", [save(models(ATOMS, ATOMS[:300]))]),
        ("look like nm", [TOPOLOGY, write(tmp_path / "nm.dcd", FRAMES[:5] / 10)]),
        ("cannot be read", [TOPOLOGY, save(b"", "empty.xtc")]),
        (
            "does not match",
            [TOPOLOGY, TRAJECTORY, save([put(x, 17, "TRP") for x in ATOMS], "w.pdb")],
        ),
    ]
    for cause, arguments in cases:
        with pytest.raises(FlexlibError, match=cause):
            rmsf(*arguments)


@given(st.one_of(st.integers(0, 200), st.integers(0, len(PCZ))), st.binary(min_size=1, max_size=8))
def test_damaged_pcz_gives_a_result_or_a_clear_error(tmp_path_factory, at, junk):
    path = tmp_path_factory.mktemp("fuzz") / "x.pcz"
    path.write_bytes(PCZ[:at] + junk + PCZ[at + len(junk) :])
    with suppress(FlexlibError):
        assert np.isfinite(rmsf(path).rmsf_mean).all()


@pytest.mark.parametrize(
    "files",
    [
        "bpti.gro bpti.xtc",
        "barstar.gro barstar.xtc",
        "psi_domain.gro psi_domain.xtc",
        "lysozyme.pdb lysozyme.xtc",
        "cyclophilin.pdb cyclophilin_amber99sb.xtc",
        "cyclophilin.pdb cyclophilin_charmm22star.xtc",
        "hiv_protease.pdb hiv_protease.dcd",
    ],
)
def test_real_runs_equal_mdanalysis(files, data, save):
    paths = [save((data / "trajectories" / name).read_bytes(), name) for name in files.split()]
    np.testing.assert_allclose(rmsf(*paths).rmsf_mean, peers.mdanalysis_rmsf(*paths), atol=0.01)


def test_real_pcz_equals_mdanalysis(data):
    from MDAnalysis.analysis import rms

    from flexlib.structures.pcz import read_pcz

    for path in (data / "trajectories").glob("*.pcz"):
        pcz = read_pcz(path)
        chosen = np.flatnonzero(np.char.strip(pcz.atoms["name"]) == b"CA")
        frames = np.concatenate(list(pcz.frames(chosen, 999)))
        for _ in range(4):
            target = frames.mean(axis=0) - frames.mean(axis=(0, 1))
            centred = frames - frames.mean(axis=1, keepdims=True)
            frames = np.array([xyz @ align.rotation_matrix(xyz, target)[0].T for xyz in centred])
        system = MDAnalysis.Universe.empty(len(chosen)).load_new(frames.astype("f4"))
        np.testing.assert_allclose(
            rmsf(path).rmsf_mean, rms.RMSF(system.atoms).run().results.rmsf, atol=0.01
        )
