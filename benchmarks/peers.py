"""The tools that define each feature, called as their users call them.

They are the references for `agreement.py` and the tests, and the peers for `speed.py`.
mkdssp and msms come from conda-forge, and must be on PATH for the functions that name them.
"""

import warnings

import numpy as np


def _prody():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import prody
    prody.LOGGER.verbosity = "none"
    return prody


def prody_gnm(ca, cutoff=None):
    prody = _prody()
    model = prody.GNM()
    if cutoff:
        model.buildKirchhoff(ca, cutoff=cutoff)
    else:
        # ProDy's neighbour search is in single precision, and would cost the sixth digit.
        model.buildKirchhoff(ca, cutoff=1e4, gamma=lambda square, i, j: 1 / square, kdtree=False)
    model.calcModes(None)
    return prody.calcSqFlucts(model)


def prody_anm(path):
    prody = _prody()
    model = prody.ANM()
    model.buildHessian(prody.parsePDB(str(path), subset="ca"))
    model.calcModes(None)
    return prody.calcSqFlucts(model)


def biopython_model(path):
    from Bio.PDB import PDBParser

    return PDBParser(QUIET=True).get_structure("x", path)[0]


def biopython_exposure(model):
    from Bio.PDB import HSExposureCA, HSExposureCB

    HSExposureCA(model, radius=13)
    HSExposureCB(model, radius=13)
    keys = {"hse_up_ca": "A_U", "hse_down_ca": "A_D", "hse_up_cb": "B_U", "hse_down_cb": "B_D"}
    residues = list(model.get_residues())
    return {
        name: np.array([r.xtra.get(f"EXP_HSE_{key}", np.nan) for r in residues])
        for name, key in keys.items()
    }


def mkdssp(model, path):
    from Bio.PDB.DSSP import dssp_dict_from_pdb_file

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = dssp_dict_from_pdb_file(str(path), "mkdssp", "4.0.0")[0]
    rows = [found.get((r.get_parent().id, r.id), ("", "", np.nan)) for r in model.get_residues()]
    # DSSP 4 added polyproline (P) to the eight classes that the paper knew.
    return {
        "secondary": np.array(["C" if row[1] in ("-", "P") else row[1] for row in rows]),
        "asa": np.array([row[2] for row in rows], float),
    }


def msms_depth(model):
    from Bio.PDB.ResidueDepth import ResidueDepth

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ResidueDepth(model)
    keys = {"depth_mean": "EXP_RD", "depth_ca": "EXP_RD_CA"}
    residues = list(model.get_residues())
    return {name: np.array([r.xtra[key] for r in residues]) for name, key in keys.items()}


def all_features(path):
    """The features that need Biopython, mkdssp or MSMS, for a clean one-chain PDB file."""
    model = biopython_model(path)
    return biopython_exposure(model) | mkdssp(model, path) | msms_depth(model)


def mdanalysis_rmsf(topology, trajectory):
    """Eq. 1 by the average, align and RMSF recipe of MDAnalysis's user guide."""
    import MDAnalysis
    from MDAnalysis.analysis import align, rms

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        universe = MDAnalysis.Universe(str(topology), str(trajectory))
        select = "protein and name CA"
        average = align.AverageStructure(universe, universe, select=select, ref_frame=0).run()
        align.AlignTraj(universe, average.results.universe, select=select, in_memory=True).run()
        return rms.RMSF(universe.select_atoms(select)).run().results.rmsf


def write_clean(chain, path):
    """One chain as a PDB file that every peer accepts; mkdssp wants a header and a cell."""
    from dataclasses import replace

    from flexlib.structures.writer import structure_text

    head = "HEADER    PROTEIN\nCRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1\n"
    named = replace(chain, label=np.where(chain.label == "", "A", chain.label))
    lines = structure_text([named], chain.bcolumn).splitlines(keepends=True)
    path.write_text(head + "".join(line for line in lines if not line.startswith("TITLE")))
    return path
