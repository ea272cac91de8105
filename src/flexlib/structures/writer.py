"""A structure with per-residue values in its B column, for PyMOL and ChimeraX."""

from collections.abc import Sequence

import gemmi
import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike, suffix, write_text
from flexlib.structures.chain import Chain, Structure
from flexlib.structures.residues import ATOM_NAMES

STRUCTURE_SUFFIXES = (".pdb", ".ent", ".cif", ".mmcif")


def is_structure(path: PathLike) -> bool:
    """Whether the name says PDB or mmCIF."""
    return suffix(path).rstrip("0123456789") in STRUCTURE_SUFFIXES


def fits_pdb(chain: Chain) -> bool:
    """Whether the PDB format's fixed columns can hold these names and numbers."""
    names = max(map(len, chain.label)) <= 1 and max(map(len, chain.resname)) <= 4
    numbers = chain.resnum.min() >= -999 and chain.resnum.max() <= 9999
    return bool(
        names and numbers and -999 < np.nanmin(chain.atoms) <= np.nanmax(chain.atoms) < 9999
    )


def _model(chain: Chain, values: np.ndarray, number: int) -> gemmi.Model:
    model = gemmi.Model(number)
    for part in dict.fromkeys(chain.part.tolist()):
        rows = np.flatnonzero(chain.part == part)
        out = gemmi.Chain(chain.label[rows[0]])
        for row in rows:
            letter, name = chain.sequence[row], str(chain.resname[row])
            residue = gemmi.Residue()
            # Viewers know neither force-field names nor what is left of a modified residue.
            residue.name = (
                gemmi.expand_one_letter(letter, gemmi.ResidueKind.AA) if letter != "X" else name[:3]
            )
            residue.seqid = gemmi.SeqId(int(chain.resnum[row]), chain.icode[row] or " ")
            residue.het_flag, residue.subchain = "A", f"P{part}"
            residue.entity_type = gemmi.EntityType.Polymer
            for atom_name, xyz in zip(ATOM_NAMES[letter], chain.atoms[row].tolist(), strict=True):
                if xyz[0] == xyz[0]:
                    atom = gemmi.Atom()
                    atom.name, atom.element = atom_name, gemmi.Element(atom_name[0])
                    atom.pos, atom.occ, atom.b_iso = gemmi.Position(*xyz), 1, values[row]
                    residue.add_atom(atom)
            out.add_residue(residue)
        model.add_chain(out)
    return model


def structure_text(models: Sequence[Chain], values: np.ndarray, mmcif: bool = False) -> str:
    """The heavy atoms of each model, every one with its residue's value as its B.

    No method is stated, so that the column is never read back as crystallographic.
    """
    structure = gemmi.Structure()
    structure.name = "flexlib"
    for number, chain in enumerate(models, 1):
        structure.add_model(_model(chain, np.nan_to_num(values), number))
    if not mmcif:
        return structure.make_pdb_string(
            gemmi.PdbWriteOptions(minimal=True, cryst1_record=False, end_record=True)
        )
    structure.setup_entities()
    for piece in (piece for model in structure for piece in model):
        for position, residue in enumerate(piece, 1):
            residue.label_seq = position
    groups = gemmi.MmcifOutputGroups(True, cell=False, symmetry=False, auth_all=True)
    return structure.make_mmcif_document(groups).as_string()


def write_models(
    models: Sequence[Chain],
    values: np.ndarray,
    path: PathLike,
    column: str = "rmsf",
    source: Structure | None = None,
) -> list[str]:
    """Write PDB or mmCIF, by suffix. Returns notes for the user."""
    mmcif = "cif" in suffix(path)
    if not mmcif and not all(map(fits_pdb, models)):
        raise FlexlibError(f"{path}: these chain ids or numbers do not fit PDB format; write .cif")
    write_text(path, structure_text(models, values, mmcif))
    return []


def write_structure(chain: Chain, values: np.ndarray, path: PathLike) -> None:
    """Write one model."""
    write_models([chain], values, path)
