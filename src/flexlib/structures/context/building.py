"""From a group of subunits to its molecule: what is missing, loose and bound, and what has rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flexlib.structures.assembly_records import IDENTITY
from flexlib.structures.chain import Chain, join
from flexlib.structures.context.disorder import stranded_pieces
from flexlib.structures.context.full_chain import FullChain
from flexlib.structures.context.partners import Ligand, bound_ligands
from flexlib.structures.context.subunits import CONTACT, Group, Placement, Subunit, pool, transform
from flexlib.structures.geometry import close_pairs, kd_tree
from flexlib.structures.molecule import SelectedMolecule
from flexlib.structures.tails import loose_tails

CONTEXTS = ("interface", "ligand", "nucleic", "disordered", "missing", "gap")

_CONTEXT_NAMES = np.array(
    [
        "+".join(word for bit, word in enumerate(CONTEXTS) if code >> bit & 1)
        for code in range(2 ** len(CONTEXTS))
    ]
)


class Beads(NamedTuple):
    """A molecule's partners as points in Å, and the ligands that are bound."""

    nucleic: np.ndarray
    ligand: np.ndarray
    ligands: list[Ligand]


def place_beads(group: Group, hosted: dict[Subunit, list[Ligand]]) -> Beads:
    """A bead on each phosphorus atom of a strand, and every few Å of a bound ligand."""
    placements = group.placements
    strands = pool([p.points for p in placements if not p.subunit.is_protein])[0]
    ligands = [(ligand, p) for p in placements for ligand in hosted.get(p.subunit, [])]
    # Of two that overlap, the one that the file lists first is kept.
    ligands.sort(key=lambda pair: (pair[1].is_copy, pair[0].index))
    if not ligands:
        return Beads(strands, np.zeros((0, 3)), [])
    poses = [transform(host.operator, ligand.xyz) for ligand, host in ligands]
    bound = bound_ligands(poses, pool([placement.points for placement in placements])[0])
    beads = pool([poses[index][ligands[index][0].bead_rows] for index in bound])[0]
    return Beads(strands, beads, [ligands[index][0] for index in bound])


def build_molecule(
    group: Group,
    full_chains: dict[Subunit, FullChain],
    beads: Beads,
    reported: set[Subunit],
    missing_rows: bool,
) -> SelectedMolecule:
    """The molecule of a group, with rows for the `reported` chains."""
    proteins = [placement for placement in group.placements if placement.subunit.is_protein]
    proteins.sort(key=lambda placement: (placement.is_copy, placement.subunit.part))
    chains, missing, disordered, gap = [], [], [], []
    rows, row_index = [], []
    offset = 0
    for part, placement in enumerate(proteins):
        subunit = placement.subunit
        full = full_chains[subunit]
        in_network = ~full.unbuilt
        chains.append(_placed(_only(full.chain, in_network), placement, part))
        missing.append(full.missing[in_network])
        disordered.append(_spread(subunit.disordered, ~missing[-1]))
        gap.append(_spread(_beside_gap(full), ~missing[-1]))
        if subunit in reported and not placement.is_copy:
            has_row = ~full.missing | missing_rows
            index = np.where(in_network, offset + np.cumsum(in_network) - 1, -1)
            rows.append(_only(full.chain, has_row))
            row_index.append(index[has_row])
        offset += len(chains[-1])

    chain = _joined(chains)
    is_missing, index = np.concatenate(missing), np.concatenate(row_index)
    points = np.concatenate([beads.nucleic, beads.ligand])
    is_disordered = _disordered(chain, is_missing, np.concatenate(disordered), points)
    is_disordered &= ~np.array([placement.subunit.failed for placement in proteins])[chain.part]
    ordered = ~(is_missing | is_disordered)
    is_copy = np.array([placement.is_copy for placement in proteins])[chain.part]
    fitted = ordered & ~is_copy if group.trimmed else ordered

    applies = {
        "interface": _interface(chain, ordered),
        "ligand": ordered & _near(chain, beads.ligand),
        "nucleic": ordered & _near(chain, beads.nucleic),
        "disordered": is_disordered,
        "missing": is_missing,
        "gap": np.concatenate(gap),
    }
    codes = sum(applies[word] * 2**bit for bit, word in enumerate(CONTEXTS))
    return SelectedMolecule(
        chain,
        missing=is_missing,
        disordered=is_disordered,
        beads=points,
        copy=is_copy,
        fitted=fitted if fitted.any() else np.ones(len(chain), bool),
        rows=_joined(rows),
        row_index=index,
        context=np.where(index < 0, "missing", _CONTEXT_NAMES[codes][index]),
    )


def _only(chain: Chain, mask: np.ndarray) -> Chain:
    """``chain[mask]``, which keeps what the chain has cached if that is all of it."""
    return chain if mask.all() else chain[mask]


def _joined(chains: list[Chain]) -> Chain:
    return chains[0] if len(chains) == 1 else join(chains)


def _placed(chain: Chain, placement: Placement, part: int) -> Chain:
    if placement.operator is IDENTITY and chain.part[0] == part:
        return chain
    atoms = transform(placement.operator, chain.atoms)
    return replace(chain, atoms=atoms, part=np.full(len(chain), part))


def _spread(values: np.ndarray | None, where: np.ndarray) -> np.ndarray:
    """A mask over resolved residues as one over built residues too."""
    spread = np.zeros(len(where), bool)
    spread[where] = values
    return spread


def _beside_gap(full: FullChain) -> np.ndarray:
    """Which resolved residues flank a break, or residues that are missing within the chain."""
    resolved = np.flatnonzero(~full.missing)
    is_gap = (np.diff(resolved) > 1) | ~full.chain.linked[resolved[:-1]]
    beside = np.zeros(len(resolved), bool)
    beside[:-1] |= is_gap
    beside[1:] |= is_gap
    return beside


def _disordered(
    chain: Chain, missing: np.ndarray, unsure: np.ndarray, beads: np.ndarray
) -> np.ndarray:
    """Add what only the whole molecule can show to the stretches of low pLDDT."""
    disordered = unsure.copy()
    if unsure.any():
        stranded = stranded_pieces(_only(chain, ~missing), unsure[~missing], beads)
        if not (stranded | unsure[~missing]).all():
            disordered[~missing] |= stranded
    ordered = ~(missing | disordered)
    disordered[ordered] = loose_tails(_only(chain, ordered), beads)
    return disordered


def _interface(chain: Chain, ordered: np.ndarray) -> np.ndarray:
    """Ordered residues that touch an ordered residue of another chain."""
    touches = np.zeros(len(chain), bool)
    if chain.part[0] != chain.part[-1]:
        rows = np.flatnonzero(ordered)
        i, j, _ = close_pairs(chain.ca[rows], CONTACT)
        apart = chain.part[rows[i]] != chain.part[rows[j]]
        touches[rows[i[apart]]] = touches[rows[j[apart]]] = True
    return touches


def _near(chain: Chain, beads: np.ndarray) -> np.ndarray:
    if not len(beads):
        return np.zeros(len(chain), bool)
    return kd_tree(beads).query(chain.ca, distance_upper_bound=CONTACT)[0] < CONTACT
