"""What ``rmsf`` measures: the two definitions, its options, and objects in memory."""

import io

import gemmi
import MDAnalysis
import mdtraj
import numpy as np
import pandas as pd
import peers
import pytest
from helpers import ATOMS, UBIQUITIN, as_cif, cli, models, number, put
from hypothesis import given
from hypothesis import strategies as st
from md_helpers import (
    CA,
    DIMER,
    EXPECTED,
    FRAMES,
    PROTEASE,
    TOPOLOGY,
    TRAJECTORY,
    VALUES,
    assert_same,
    fitted,
    plain_rmsf,
    trace_pdb,
    tumbled,
    write,
)
from mdtraj_rmsf import mdtraj_rmsf
from scipy.spatial.transform import Rotation

from flexlib import FlexlibError, example, read_structure, rmsf
from flexlib.trajectories import measuring, spool
from flexlib.trajectories.superposition import best_rotations

pytestmark = pytest.mark.filterwarnings("ignore:::MDAnalysis")


def notes(table):
    return "; ".join(table.attrs["notes"])


def test_both_definitions_equal_other_programs(tmp_path):
    own = write(tmp_path / "md.dcd", FRAMES)
    np.testing.assert_allclose(EXPECTED.rmsf_mean, peers.mdanalysis_rmsf(TOPOLOGY, own), atol=0.01)
    np.testing.assert_allclose(EXPECTED.rmsf_mean, mdtraj_rmsf(TOPOLOGY, TRAJECTORY), atol=0.002)
    np.testing.assert_allclose(EXPECTED.rmsf_mean, plain_rmsf(FRAMES[:, CA]), atol=2e-4)
    start = read_structure(TOPOLOGY).chains[0].ca
    moves = fitted(FRAMES[:, CA], start) - start
    np.testing.assert_allclose(EXPECTED.rmsf_ref, np.sqrt((moves**2).sum(2).mean(0)), atol=2e-4)


@given(st.integers(0, 10**6), st.sampled_from([1, 1e-3, 0]), st.sampled_from([1, -1]))
def test_rotations_equal_scipys_for_flat_and_mirrored_points_too(seed, thickness, hand):
    rng = np.random.default_rng(seed)
    target = rng.normal(size=(8, 3)) * [9, 4, thickness]
    frames = (target + rng.normal(0, 0.3, (70, 8, 3))) * [1, 1, hand]
    frames = frames @ Rotation.random(70, rng).as_matrix()
    expected = [Rotation.align_vectors(target, xyz)[0].as_matrix().T for xyz in frames]
    rotations = best_rotations(frames.transpose(0, 2, 1) @ target)
    np.testing.assert_allclose(rotations, expected, atol=1e-7)


def test_a_long_run_through_the_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 40_000)
    path = write(tmp_path / "x.dcd", tumbled(np.tile(FRAMES[:, CA], (20, 1, 1)), drift=500))
    topology = trace_pdb(tmp_path / "x.pdb", read_structure(TOPOLOGY).chains[0].ca, [76])
    assert_same(rmsf(topology, path), EXPECTED, atol=3e-4)


def test_ensembles_in_pdb_and_mmcif(save):
    ensemble = example("2k39_ca.pdb.gz")
    expected = peers.mdanalysis_rmsf(ensemble, ensemble)
    for path in ensemble, save(as_cif(ensemble), "x.cif"):
        np.testing.assert_allclose(rmsf(path).rmsf_mean, expected, atol=0.01)


def test_identical_frames_give_zero(save):
    table = rmsf(save(models(*[ATOMS] * 10)))
    assert table[VALUES].max(axis=None) == 0
    assert "nan" not in notes(table)


def test_a_reference_is_matched_by_sequence(save):
    assert_same(rmsf(TOPOLOGY, TRAJECTORY, UBIQUITIN), EXPECTED, atol=0.01)
    lines = [
        put(x, 22, f"{number(x) + 100:4}") for x in ATOMS if number(x) not in (1, 2, 33, 34, 35)
    ]
    table = rmsf(TOPOLOGY, TRAJECTORY, save(lines))
    assert table.resnum[table.rmsf_ref.isna()].tolist() == [1, 2, 33, 34, 35]
    assert (table.rmsf_ref - EXPECTED.rmsf_ref).abs().max() < 0.15
    with pytest.raises(FlexlibError, match="does not match"):
        rmsf(TOPOLOGY, TRAJECTORY, save([put(x, 17, "TRP") for x in ATOMS], "w.pdb"))


A, B = np.arange(99), np.arange(99, 198)


@pytest.mark.parametrize(
    ("options", "rows", "fits"),
    [
        ({"chain": "b"}, B, [B]),
        ({"chain": "B, A"}, np.r_[A, B], [np.r_[A, B]]),
        ({"select": "A:10-60,B:5-"}, np.r_[9:60, 103:198], [np.r_[9:60, 103:198]]),
        ({"fit": "Chain"}, np.r_[A, B], [A, B]),
        ({"fit": "A:1-40"}, np.r_[A, B], [A[:40]]),
        ({"chain": "B", "fit": "A"}, B, [A]),
        ({"select": "A:21-99", "fit": "A:1-40"}, A[20:], [A[20:40]]),
        ({"select": "A,B:45-50", "fit": "chain"}, np.r_[A, 143:149], [A]),
    ],
)
def test_chains_selections_and_fits(options, rows, fits):
    table = rmsf(*DIMER, **options)
    expected = plain_rmsf(PROTEASE, fits[0])
    if len(fits) > 1:
        expected[B] = plain_rmsf(PROTEASE, fits[1])[B]
    assert table.resnum.tolist() == (rows % 99 + 1).tolist()
    assert table.chain.tolist() == ["AB"[row // 99] for row in rows]
    np.testing.assert_allclose(table.rmsf_mean, expected[rows], atol=5e-4)
    assert_same(rmsf(*DIMER, reference=DIMER[0], **options), table, atol=2e-4)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """Sixty frames in three formats, of which one can only be streamed."""
    folder = tmp_path_factory.mktemp("parts")
    stretches = {"a.dcd": FRAMES[:17], "b.trr": FRAMES[17:40], "c.xtc": FRAMES[40:60]}
    return [write(folder / name, frames) for name, frames in stretches.items()]


ends = st.none() | st.integers(-70, 70)


@given(ends, ends, st.none() | st.integers(1, 25))
def test_frames_are_sliced_through_all_the_parts(parts, start, stop, step):
    frames = FRAMES[:60, CA][start:stop:step]
    if len(frames) < 2:
        with pytest.raises(FlexlibError, match="--start, --stop and --step leave"):
            rmsf(TOPOLOGY, parts, start=start, stop=stop, step=step)
        return
    table = rmsf(TOPOLOGY, parts, start=start, stop=stop, step=step)
    np.testing.assert_allclose(table.rmsf_mean, plain_rmsf(frames), atol=0.001)
    assert f"used {len(frames)} " in notes(table)


def test_replicas_give_the_mean_and_deviation_of_separate_runs(parts):
    table = rmsf(TOPOLOGY, parts, replicas=True, start=2)
    for name in VALUES:
        each = np.array([rmsf(TOPOLOGY, part, start=2)[name] for part in parts])
        np.testing.assert_allclose(table[name], each.mean(axis=0), atol=2e-4)
        np.testing.assert_allclose(table[f"{name}_sd"], each.std(axis=0, ddof=1), atol=2e-4)
    assert "b.trr: used 21 of 23 frames" in notes(table)
    alone = rmsf(TOPOLOGY, TRAJECTORY, replicas=True)
    assert alone.rmsf_mean_sd.isna().all() and "one replica" in notes(alone)


def test_the_halves_of_a_run_are_compared():
    first, second = plain_rmsf(PROTEASE[:100]), plain_rmsf(PROTEASE[100:])
    said = notes(rmsf(*DIMER))
    assert f"r {np.corrcoef(first, second)[0, 1]:.2f}" in said
    assert f"{first.mean():.2f} and {second.mean():.2f} Å" in said


def test_progress_is_shown_only_once_a_run_proves_long(monkeypatch):
    shown = []

    def progress(items, label, total):
        for item in items:
            shown.append((item, total))
            yield item

    monkeypatch.setattr(measuring, "progress", progress)
    rmsf(TOPOLOGY, TRAJECTORY, start=1)
    assert not shown
    monkeypatch.setattr(measuring, "_QUIET_SECONDS", -1)
    rmsf(TOPOLOGY, TRAJECTORY, start=1)
    assert shown[-1] == (199, 200)


@pytest.mark.parametrize(
    ("options", "kind", "cause"),
    [
        ({"fit": "domain"}, FlexlibError, "all, chain or a selection"),
        ({"fit": "A:1-2"}, FlexlibError, "too few residues to superpose on"),
        ({"chain": "Z"}, FlexlibError, "no protein chain 'Z'"),
        ({"chain": "A", "select": "B"}, FlexlibError, "nothing of chain A"),
        ({"step": 0}, FlexlibError, "1 or more"),
        ({"column": "rmsf"}, FlexlibError, "rmsf_mean, rmsf_ref"),
        ({"output": DIMER[0]}, FlexlibError, "also an input"),
        ({"start": 1.5}, TypeError, "whole number"),
        ({"select": ["A"]}, TypeError, "text"),
        ({"replicas": ["a.xtc"]}, TypeError, "True or False"),
    ],
)
def test_bad_options_are_refused(options, kind, cause, save):
    topology = save(DIMER[0].read_bytes())
    if "output" in options:
        options = {"output": topology}
    with pytest.raises(kind, match=cause):
        rmsf(topology, DIMER[1], **options)


def test_the_command_equals_the_function(tmp_path):
    options = {"chain": "B", "fit": "A:1-90", "select": "A,B:2-", "start": 5, "stop": -5, "step": 2}
    words = [f"--{name}={value}" for name, value in options.items()]
    done = cli("rmsf", *DIMER, DIMER[1], "--replicas", *words)
    output = tmp_path / "b.pdb"
    table = rmsf(
        DIMER[0], [DIMER[1]] * 2, replicas=True, column="rmsf_ref", output=output, **options
    )
    assert_same(pd.read_csv(io.StringIO(done.stdout)), table, atol=0)
    assert "used 96 of 201 frames" in done.stderr
    np.testing.assert_allclose(read_structure(output).chains[0].bcolumn, table.rmsf_ref, atol=0.006)


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_universe_gives_its_files_numbers_and_is_left_as_it_was(in_memory, save):
    files = save(DIMER[0].read_bytes()), save(DIMER[1].read_bytes(), "x.xtc")
    universe = MDAnalysis.Universe(*files, in_memory=in_memory)
    universe.trajectory[7]
    universe.atoms.translate([1, 2, 3])
    before = universe.atoms.positions
    assert_same(rmsf(universe), rmsf(*files), atol=2e-4)
    group = universe.select_atoms("chainID B and resid 5-80")
    assert_same(rmsf(group, step=3), rmsf(*files, select="B:5-80", step=3), atol=2e-4)
    assert universe.trajectory.ts.frame == 7
    np.testing.assert_array_equal(universe.atoms.positions, before)
    assert universe.trajectory.next().frame == 8


def test_an_mdtraj_trajectory_gives_its_files_numbers_and_is_left_as_it_was():
    run = mdtraj.load(TRAJECTORY, top=TOPOLOGY)
    before = run.xyz.copy()
    assert_same(rmsf(run, reference=TOPOLOGY), EXPECTED, atol=2e-4)
    assert_same(rmsf(TOPOLOGY, [run[:50], run[50:]]), EXPECTED, atol=2e-4)
    assert "first frame stands in" in notes(rmsf(run))
    np.testing.assert_array_equal(run.xyz, before)


def test_a_gemmi_structure_gives_its_files_numbers_and_is_left_as_it_was():
    path = example("2k39_ca.pdb.gz")
    structure = gemmi.read_structure(str(path))
    before = structure.make_pdb_string()
    assert_same(rmsf(structure), rmsf(path), atol=0)
    assert structure.make_pdb_string() == before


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
    from MDAnalysis.analysis import align, rms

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
