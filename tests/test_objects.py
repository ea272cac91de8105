"""Structures in memory, and topologies that MDAnalysis reads for flexlib."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import gemmi
import MDAnalysis
import mdtraj
import numpy as np
import pandas as pd
import pytest
from helpers import ATOMS, CHAIN, UBIQUITIN, copy, edited, keys, put

import flexlib
from flexlib import FlexlibError, read_structure
from flexlib.structures.chain import join
from flexlib.structures.reader import read_topology

pytestmark = pytest.mark.filterwarnings("ignore:::MDAnalysis")

PROTEASE = flexlib.example("1hvr.pdb")
LOADERS = {
    "Universe": lambda path: MDAnalysis.Universe(path),
    "AtomGroup": lambda path: MDAnalysis.Universe(path).select_atoms("not resname HOH"),
    "gemmi": lambda path: gemmi.read_structure(str(path)),
    "MDTraj": lambda path: mdtraj.load(path),
}
each_library = pytest.mark.parametrize("load", LOADERS.values(), ids=LOADERS)


def state(loaded):
    if isinstance(loaded, gemmi.Structure):
        return loaded.make_mmcif_document().as_string()
    if isinstance(loaded, mdtraj.Trajectory):
        return loaded.xyz.tobytes()
    return loaded.atoms.positions.tobytes(), loaded.universe.trajectory.ts.frame


@each_library
@pytest.mark.parametrize("path", [UBIQUITIN, PROTEASE], ids=["ubiquitin", "protease"])
def test_an_object_gives_the_files_atoms_and_is_left_alone(load, path):
    loaded = load(path)
    before = state(loaded)
    ours, theirs = read_structure(loaded), read_structure(path)
    assert keys(join(ours.chains)) == keys(join(theirs.chains))
    np.testing.assert_array_equal(join(ours.chains).atoms, join(theirs.chains).atoms)
    np.testing.assert_array_equal(ours.others.xyz, theirs.others.xyz)
    assert ours.others.element.tolist() == theirs.others.element.tolist()
    assert state(loaded) == before


@each_library
def test_the_public_functions_take_objects(load):
    loaded = load(UBIQUITIN)
    for function, dropped in (flexlib.predict, []), (flexlib.features, ["bfactor"]):
        ours, theirs = (
            function(x).drop(columns=["structure", *dropped]) for x in (loaded, UBIQUITIN)
        )
        pd.testing.assert_frame_equal(ours, theirs)
    assert keys(flexlib.motions(loaded).chain) == keys(CHAIN)


@each_library
def test_insertion_codes_come_back_even_where_the_library_drops_them(load, save):
    path = save(edited(76, lambda line: put(line, 22, "  75A")))
    assert keys(read_structure(load(path)).chains[0])[-2:] == [("A", 75, ""), ("A", 75, "A")]


def test_chains_that_gemmi_merged_are_parted_again(save):
    path = save(copy(" ") + copy(" ", (27, 0, 0)))
    ours, theirs = (join(read_structure(x).chains) for x in (LOADERS["gemmi"](path), path))
    assert keys(ours) == keys(theirs)
    np.testing.assert_array_equal(ours.atoms, theirs.atoms)


def test_gemmi_keeps_the_records_of_either_format(tmp_path):
    from flexlib.structures.assembly_records import read_assemblies

    structure = gemmi.read_structure(str(PROTEASE))
    structure.setup_entities()
    structure.make_mmcif_document().write_file(str(tmp_path / "x.cif"))
    for path in PROTEASE, tmp_path / "x.cif":
        read = read_structure(gemmi.read_structure(str(path)))
        assert read_assemblies(read)[0].generators[0].labels == ("A", "B")
        assert read.bcolumn == "bfactor"


def test_an_atom_group_is_its_own_atoms_in_the_current_frame():
    universe = MDAnalysis.Universe(flexlib.example("md.pdb"))
    universe.load_new(np.stack([universe.atoms.positions, universe.atoms.positions + 5]))
    universe.trajectory[1]
    group = universe.select_atoms("resid 11-40")
    read, topology = read_structure(group), read_topology(group)
    ca = group.select_atoms("name CA")
    np.testing.assert_allclose(read.chains[0].ca, ca.positions, atol=1e-4)
    assert read.notes == ("used frame 1 of 2, counted from 0",)
    assert topology.indices.tolist() == ca.indices.tolist()
    assert topology.size == len(universe.atoms)


@pytest.mark.parametrize("file", ["x.gro", "x.crd", "x.pqr", "x.gro.gz", "x.crd.gz"])
def test_predict_takes_a_topology(file, save, tmp_path):
    universe = MDAnalysis.Universe(save(ATOMS))
    universe.atoms.write(tmp_path / file)
    (chain,) = read_structure(tmp_path / file).chains
    np.testing.assert_allclose(chain.atoms, CHAIN.atoms, atol=0.0051)
    assert len(flexlib.predict(tmp_path / file)) == 76


def psf():
    atoms = [
        f"{serial:8} PROA {line[22:26].strip():4} {line[17:20]:4} {line[12:16].strip():4} C    "
        f"{0:10.6f}{12:14.4f}{0:12}"
        for serial, line in enumerate(ATOMS, 1)
    ]
    return ["PSF", "", "       1 !NTITLE", " REMARKS", "", f"{len(atoms):8} !NATOM", *atoms, ""]


def test_a_topology_with_no_coordinates_serves_only_a_run(save):
    path = save(psf(), "x.psf")
    topology = read_topology(path)
    assert topology.chain.sequence == CHAIN.sequence and len(topology.chain.parts()) == 1
    assert np.isnan(topology.chain.ca).all()
    with pytest.raises(FlexlibError, match="x.psf: has no coordinates"):
        read_structure(path)
    with pytest.raises(FlexlibError, match="a trajectory does not name its atoms"):
        read_structure(flexlib.example("md.xtc"))


def test_threads_leave_the_warning_filters_as_they_were(save):
    path, before = save(psf(), "x.psf"), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert {topology.size for topology in pool.map(read_topology, [path] * 12)} == {602}
    assert warnings.filters == before


def test_a_tpr_file_is_in_angstroms_whatever_mdanalysis_gives(data):
    path = data / "cases/ubq.tpr"
    expected = read_structure(data / "cases/ubq.gro").chains[0].ca
    universe = MDAnalysis.Universe(path)
    np.testing.assert_allclose(read_structure(path).chains[0].ca, expected, atol=0.01)
    if universe.atoms.positions.max() > 20:
        universe.atoms.positions /= 10  # as version 2.10 reads it
    np.testing.assert_allclose(read_structure(universe).chains[0].ca, expected, atol=0.01)
