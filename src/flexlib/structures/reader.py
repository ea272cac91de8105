"""The one reader: any PDB or mmCIF file becomes clean chains."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import gemmi
import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import PathLike, read_text, stem
from flexlib.io.ids import resolve_source
from flexlib.structures import parsing
from flexlib.structures.chain import Chain, Structure, join, short_list
from flexlib.structures.residues import CA, LETTERS, OXT, C, N, parent, slot

_BONDED = 4.3  # Å between C-alpha atoms; stricter than a gap, since the file says they are apart
_WATERS = {"HOH", "WAT", "SOL", "DOD", "TIP", "TIP3"}

Readable = PathLike | Structure


def read_structure(
    source: Readable, bfactors: bool = False, plddt: bool | None = None
) -> Structure:
    """Read the protein chains of a file's first model.

    Hydrogens, water, ligands and nucleic acids are dropped. The first conformer listed is kept,
    and modified residues are reduced to their parent's atoms.

    Parameters
    ----------
    source
        A PDB or mmCIF file, gzipped or not; or a PDB id or UniProt accession to download.
    bfactors
        Vouch that the B column is crystallographic, in a file that does not state its method.

    Examples
    --------
    >>> import flexlib
    >>> read_structure(flexlib.example()).chains
    (<Chain A:1 to A:76, 76 residues>,)
    """
    if isinstance(source, Structure):
        return source
    path = resolve_source(source)
    text = read_text(path)
    parsed, models, title, method, stated = parsing.parse(text, source)
    plddt = stated if plddt is None else plddt
    chains, left_out = _chains(parsed[0], parsed, source)
    notes = [f"left out {short_list([f'{n} {name}' for name, n in left_out.items()])}"] * bool(
        left_out
    )

    trusted = "X-RAY" in method or (bfactors and not plddt and "NMR" not in method)
    chains = [replace(c, crystallographic=trusted and _varies(c.bcolumn)) for c in chains]
    holds = (
        "plddt" if plddt else "bfactor" if any(c.crystallographic for c in chains) else "unknown"
    )
    if bfactors and holds != "bfactor":
        why = "pLDDT" if plddt else "from NMR" if "NMR" in method else "zero or constant"
        notes.append(f"the B column is {why}, so it is not used as B-factors")
    return Structure(
        stem(path),
        str(source),
        tuple(chains),
        title,
        method,
        holds,
        models,
        tuple(notes),
        parsed,
        text,
    )


def read_models(path: PathLike) -> Iterator[tuple[Chain, np.ndarray]]:
    """Every model of a file as one body, with its cell's vectors as rows."""
    for text in parsing.model_texts(path):
        parsed = parsing.parse(text, path).structure
        # A crystal's cell is no simulation box: its molecules are whole already.
        box = np.array(parsed.cell.orth.mat.tolist()).T * (parsed.spacegroup_hm in ("", "P 1"))
        for model in parsed:
            yield join(_chains(model, parsed, path)[0]), box


def _varies(column: np.ndarray) -> bool:
    return bool(np.isfinite(column).all() and np.ptp(column) > 0 and np.median(column) > 0)


def _chains(
    model: gemmi.Model, parsed: gemmi.Structure, source: PathLike
) -> tuple[list[Chain], Counter[str]]:
    """A model's protein chains, and a count of the other residues by name."""
    with wrap_errors(source, "has unreadable atom records", RuntimeError, ValueError):
        found, hetero, left_out = _amino_acids(model, parsed)
    if not len(found):
        raise FlexlibError(f"{source}: no protein found (no amino acid with a C-alpha atom)")
    if not (np.abs(found.ca) < 1e6).all() or (np.abs(found.atoms) > 1e6).any():
        bad = ~(np.abs(found.ca) < 1e6).all(axis=1) | (np.abs(found.atoms) > 1e6).any(axis=(1, 2))
        raise FlexlibError(f"{source}: NaN or absurd coordinates in {found.spans(bad)}")

    chains: list[Chain] = []
    for part in np.unique(found.part):
        rows = found.part == part
        piece = found[rows]
        free = _free_amino_acids(piece, hetero[rows])
        left_out.update(piece.resname[free].tolist())
        if not free.all():
            _attach(piece[~free] if free.any() else piece, chains)
    if not chains:
        raise FlexlibError(f"{source}: too few residues: no two amino acids are bonded")
    chains = [piece for chain in chains for piece in _split_unnamed(chain)]
    chains = [replace(chain, part=np.full(len(chain), i)) for i, chain in enumerate(chains)]
    return chains, Counter({k: n for k, n in left_out.items() if k not in _WATERS})


def _amino_acids(
    model: gemmi.Model, parsed: gemmi.Structure
) -> tuple[Chain, np.ndarray, Counter[str]]:
    """Gather atoms into residues, keeping those that are amino acids with a C-alpha atom."""
    alone = gemmi.Structure()
    alone.add_model(model)
    flat: Any = gemmi.FlatStructure(alone)
    flat.strings_as_numbers = False
    parts = np.repeat(np.arange(len(model)), [piece.count_atom_sites() for piece in model])
    resnames, names = flat.residue_names, flat.atom_names

    # A second residue type at the same position is an alternate conformer, not a residue.
    moved = (np.diff(parts) != 0) | (np.diff(flat.resnums) != 0) | (np.diff(flat.icodes) != 0)
    retyped = resnames[1:] != resnames[:-1]
    starts = np.r_[True, moved | (retyped & (flat.altlocs[1:] == 0))][: len(parts)]
    first, row = np.flatnonzero(starts), np.cumsum(starts) - 1
    resname = resnames[first].astype(str)

    modified = {m.res_id.name: parent(m.parent_comp_id) for m in parsed.mod_residues}
    known = [parent(name) for name in resname.tolist()]
    letters = [
        (modified.get(name) or "X") if letter in (None, "X") else letter
        for name, letter in zip(resname.tolist(), known, strict=True)
    ]
    kind = np.array([LETTERS.index(letter or "X") for letter in letters], int)
    unique, name_index = np.unique(names, return_inverse=True)
    table = np.array(
        [[slot(a, name) for name in unique.astype(str).tolist()] for a in LETTERS], int
    )
    slots = table[kind[row], name_index]

    usable = np.flatnonzero((slots >= 0) & (resnames == resnames[first][row]))
    usable = usable[np.unique(row[usable] * (OXT + 1) + slots[usable], return_index=True)[1]]
    has = np.zeros((len(first), OXT + 1), bool)
    has[row[usable], slots[usable]] = True
    named = np.array([bool(letter) for letter in known], bool)
    unknown = np.array([letter is None for letter in known], bool)
    keep = has[:, CA] & (named | (unknown & has[:, N] & has[:, C]))

    usable = usable[keep[row[usable]]]
    atoms = np.full((keep.sum(), OXT + 1, 3), np.nan)
    # An atom listed without coordinates is an error, unlike one that is not listed.
    position = np.nan_to_num(flat.pos[usable], nan=np.inf, posinf=np.inf)
    atoms[(np.cumsum(keep) - 1)[row[usable]], slots[usable]] = position
    ca = usable[slots[usable] == CA]
    chain = Chain(
        label=np.char.strip(flat.chain_ids[ca].astype(str)),
        resnum=flat.resnums[ca].astype(int),
        icode=np.char.strip(flat.icodes[ca].view("S1").astype(str)),
        resname=resname[keep],
        kind=kind[keep],
        part=parts[ca],
        atoms=atoms,
        bcolumn=flat.b_iso[ca].astype(float).round(3),
    )
    ligand = flat.entity_type[ca] == gemmi.EntityType.NonPolymer.value
    return chain, ligand | (flat.het_flags[ca] == ord("H")), Counter(resname[~keep].tolist())


def _free_amino_acids(piece: Chain, hetero: np.ndarray) -> np.ndarray:
    """Residues bonded to nothing that are ligands, not the lone remains of a loop."""
    lone = ~(np.r_[piece.linked, False] | np.r_[False, piece.linked])
    terminal, follows = piece.present[:, OXT], np.diff(piece.resnum, prepend=0) == 1
    after_end = np.cumsum(terminal) > (terminal & follows)
    bonded = np.flatnonzero(~lone)
    if not len(bonded):  # either ligands, or a chain in the wrong unit, which is reported later
        return hetero | (len(piece) < 4)
    rows = np.arange(len(piece))
    return lone & (hetero | after_end) & ((rows < bonded[0]) | (rows > bonded[-1]))


def _attach(piece: Chain, chains: list[Chain]) -> None:
    """Add a piece to the chain that it continues, or start a new chain with it."""
    label = piece.label[0]
    index = next((i for i in reversed(range(len(chains))) if chains[i].label[0] == label), None)
    if index is not None:
        last = chains[index]
        bonded = np.linalg.norm(last.ca[-1] - piece.ca[0]) < _BONDED
        if bonded or (label and not np.isin(piece.resnum, last.resnum).any()):
            chains[index] = join([last, replace(piece, part=np.full(len(piece), last.part[0]))])
            return
    chains.append(piece)


def _split_unnamed(chain: Chain) -> list[Chain]:
    """With no id to go by, a gap at which the numbering runs backwards is another chain."""
    starts = (
        []
        if chain.label[0]
        else [i + 1 for i in chain.gaps if chain.resnum[i + 1] < chain.resnum[i]]
    )
    return [chain[a:b] for a, b in pairwise([0, *starts, len(chain)])] if starts else [chain]
