"""Edited copies of the embedded protease and ubiquitin, to test which molecule is taken."""

import gemmi
import numpy as np
from helpers import ATOMS, CHAIN, hetero, moved, number, put
from scipy.spatial.transform import Rotation

import flexlib
from flexlib.structures.context.select import select_molecules

PROTEASE = flexlib.example("1hvr.pdb").read_text().splitlines()
_RECORDS = [line for line in PROTEASE if line.startswith(("ATOM", "HETATM"))]
INHIBITOR = [line for line in _RECORDS if line[17:20] == "XK2"]
HALF_A, HALF_B = ([x for x in _RECORDS if x[21] == c and x[17:20] != "XK2"] for c in "AB")
UBIQUITIN_NAMES = CHAIN.resname.tolist()
PREDICTED = "TITLE     ALPHAFOLD MONOMER V2.0 PREDICTION"
IDENTITY = np.eye(4)


def operator(rotation=None, shift=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = np.eye(3) if rotation is None else rotation
    matrix[:3, 3] = shift
    return matrix


def _two_fold():
    """The half turn that takes one half of the protease onto the other."""
    a, b = (chain.ca for chain in flexlib.read_structure(flexlib.example("1hvr.pdb")).chains)
    centre = np.r_[a, b].mean(axis=0)
    turn = Rotation.align_vectors(np.r_[b, a] - centre, np.r_[a, b] - centre)[0].as_matrix()
    return operator(turn, centre - turn @ centre)


TWO_FOLD = _two_fold()


def applied(matrix, lines):
    return moved(lines, lambda xyz: matrix[:3, :3] @ xyz + matrix[:3, 3])


def shifted(lines, shift):
    return moved(lines, lambda xyz: xyz + shift)


def renamed(lines, label):
    return [put(line, 21, label) for line in lines]


def residues(lines, first, last):
    return [line for line in lines if first <= number(line) <= last]


def without(lines, first, last):
    return [line for line in lines if not first <= number(line) <= last]


def with_bcolumn(lines, value):
    return [put(line, 60, f"{value(number(line)):6.2f}") for line in lines]


def confident(resnum):
    return 90 + resnum % 7


def unsure(resnum):
    return 35 + resnum % 7


def remark_350(*assemblies):
    """Each assembly is a list of (chain ids, operators)."""
    lines = []
    for name, generators in enumerate(assemblies, 1):
        lines.append(f"REMARK 350 BIOMOLECULE: {name}")
        for chains, operators in generators:
            lines.append(f"REMARK 350 APPLY THE FOLLOWING TO CHAINS: {', '.join(chains)}")
            lines += [
                "REMARK 350   BIOMT{} {:3}{:10.6f}{:10.6f}{:10.6f}{:15.5f}".format(i + 1, n, *m[i])
                for n, m in enumerate(operators, 1)
                for i in range(3)
            ]
    return lines


def seqres(names, label="A"):
    return [
        f"SEQRES {at // 13 + 1:3} {label} {len(names):4}  {' '.join(names[at : at + 13])}"
        for at in range(0, len(names), 13)
    ]


def remark_465(numbers, names=UBIQUITIN_NAMES):
    rows = [f"REMARK 465     {names[n - 1]} A {n:5}" for n in numbers]
    return ["REMARK 465 MISSING RESIDUES", "REMARK 465   M RES C SSSEQI", *rows]


def tail(length, first=77):
    """C-alpha atoms that zigzag away from ubiquitin's last residue."""
    outward = CHAIN.ca[-1] - CHAIN.ca.mean(axis=0)
    outward /= np.linalg.norm(outward)
    across = np.cross(outward, [0, 0, 1])
    across /= np.linalg.norm(across)
    steps = np.arange(1, length + 1)[:, None]
    points = CHAIN.ca[-1] + 3.3 * steps * outward + 1.9 * (steps % 2) * across
    return [hetero(" CA", "SER", first + i, xyz, "ATOM") for i, xyz in enumerate(points)]


UBIQUITIN_OPEN = [line for line in ATOMS if line[12:16] != " OXT"]


def as_mmcif(lines):
    """The same entry as gemmi converts it, with its assemblies and sequences."""
    structure = gemmi.read_pdb_string("\n".join(lines))
    structure.setup_entities()
    structure.assign_label_seq_id()
    return structure.make_mmcif_document().as_string()


def chooser(save):
    def choose(content, **options):
        is_cif = isinstance(content, str)
        path = save(content.encode(), "x.cif") if is_cif else save([*content, "END"])
        molecules, notes = select_molecules(flexlib.read_structure(path), **options)
        return molecules, " | ".join(notes)

    return choose


def layout(molecules):
    """The chains of each molecule, with copies in lower case."""
    described = []
    for molecule in molecules:
        starts = [mask.argmax() for mask in molecule.chain.parts()]
        pairs = zip(molecule.chain.label[starts], molecule.copy[starts], strict=True)
        described.append("".join(label.lower() if copy else label for label, copy in pairs))
    return " ".join(described)


def assert_same_network(first, second):
    assert first.chain.sequence == second.chain.sequence
    np.testing.assert_allclose(first.chain.ca, second.chain.ca, atol=0.02)
    np.testing.assert_allclose(first.beads, second.beads, atol=0.02)
    np.testing.assert_array_equal(first.missing, second.missing)
    np.testing.assert_array_equal(first.disordered, second.disordered)
