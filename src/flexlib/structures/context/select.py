"""From a structure and the user's options to the molecules that are predicted."""

from dataclasses import replace

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.bodies import check_geometry, select_chains
from flexlib.structures.chain import MAX_RESIDUES, MIN_RESIDUES, Chain, Structure, join, short_list
from flexlib.structures.context import wording
from flexlib.structures.context.building import build_molecule, place_beads
from flexlib.structures.context.disorder import low_confidence
from flexlib.structures.context.grouping import (
    group_by_contact,
    group_by_records,
    within_size_limit,
)
from flexlib.structures.context.missing import (
    FullChain,
    SequenceRecords,
    insert_missing,
    within_selection,
)
from flexlib.structures.context.partners import Partners, find_partners, ligands_by_host
from flexlib.structures.context.pending import file_labels, other_atoms
from flexlib.structures.context.subunits import Group, Placement, Subunit
from flexlib.structures.molecule import SelectedMolecule
from flexlib.structures.selection import selection_mask


def select_molecules(
    structure: Structure,
    *,
    chain: str | None = None,
    alone: bool = False,
    together: bool = False,
    assembly: str | None = None,
    select: str | None = None,
    missing: bool = False,
    context: bool = True,
) -> tuple[list[SelectedMolecule], list[str]]:
    """The molecules that hold the chosen chains, and notes on what was taken for them.

    Parameters
    ----------
    structure
        A file that has been read.
    chain
        The ids of the chains that get rows, with commas between. Their partners still hold them.
    alone, together
        Each chain by itself, or exactly the chosen chains as one body; neither has other partners.
    assembly
        The id of the one assembly to build. By default, each chain is in the first that holds it.
    select
        Residues such as ``A:10-200,B``, taken as though the file held nothing else.
    missing
        Give rows to residues that have no coordinates.
    context
        Whether the model was trained on molecules like these. If not, it gets each chain exactly
        as it stands, or all as one if `together`.

    Examples
    --------
    >>> import flexlib
    >>> [dimer], notes = select_molecules(flexlib.read_structure(flexlib.example("1hvr.pdb")))
    >>> len(dimer.chain), str(dimer.context[24])
    (198, 'interface+ligand')
    """
    masks = _selected(structure, select)
    cut = _cut(structure, masks)
    if not context:
        return _as_they_stand(cut, chain, together, assembly, missing)

    notes = [note for note in structure.notes if not note.startswith("left out")]
    if structure.models > 1:
        notes.append(f"used the first of {structure.models} models")
    chosen_parts = {int(found.part[0]) for found in cut.select(chain)}
    with_partners = not (alone or together)
    candidates = [c for c in cut.chains if with_partners or c.part[0] in chosen_parts]
    proteins, failed = _protein_subunits(structure, candidates, chosen_parts, notes)
    chosen = {subunit for subunit in proteins if subunit.part in chosen_parts}

    uses_file = with_partners and select is None
    partners = find_partners(structure) if uses_file else Partners([], [], [])
    if together:
        groups = [Group([Placement(subunit) for subunit in proteins])]
    elif alone:
        groups = [Group([Placement(subunit)]) for subunit in proteins]
    else:
        sound = [subunit for subunit in proteins if subunit not in failed] + partners.strands
        if uses_file:
            groups = group_by_records(structure, sound, assembly, notes)
        else:
            groups = group_by_contact(sound, notes)
        groups += [Group([Placement(subunit)]) for subunit in proteins if subunit in failed]
    groups = _holding(chosen, groups, structure.source, assembly, chain is not None, notes)
    _check_size(groups if together else [Group([Placement(s)]) for s in chosen], structure.source)

    records = SequenceRecords(structure, set(other_atoms(structure).resname.tolist()))
    hosted = ligands_by_host(partners.ligands, proteins + partners.strands)
    full_chains: dict[Subunit, FullChain] = {}
    molecules, used = [], set()
    for whole in groups:
        for group in [whole] if together else within_size_limit(whole):
            if chosen.isdisjoint(group.proteins):
                continue
            for subunit in {p.subunit: None for p in group.placements if p.subunit.is_protein}:
                if subunit not in full_chains:
                    full_chains[subunit] = _completed(subunit, structure, records, masks)
            beads = place_beads(group, hosted)
            used.update(beads.ligands)
            molecules.append(build_molecule(group, full_chains, beads, chosen, missing))

    if with_partners:
        notes += wording.molecule_notes(structure, groups, partners, hosted, used)
    reported = [subunit for group in groups for subunit in group.proteins if subunit in chosen]
    notes += wording.missing_notes([full_chains[s] for s in reported], records.ignored, missing)
    notes += wording.disorder_notes(molecules, [s for s in reported if s in failed])
    return molecules, list(dict.fromkeys(notes))


def _as_they_stand(
    structure: Structure, chain: str | None, together: bool, assembly: str | None, missing: bool
) -> tuple[list[SelectedMolecule], list[str]]:
    """What a model that knows only single, complete chains is given."""
    if assembly is not None or missing:
        option = "--missing" if missing else "--assembly"
        raise FlexlibError(f"{option} needs a model that was trained for it, such as the default")
    bodies, notes = select_chains(structure, chain, together)
    return [SelectedMolecule.as_it_stands(body) for body in bodies], notes


def _selected(structure: Structure, selection: str | None) -> list[np.ndarray] | None:
    """A mask for each of the file's chains."""
    if selection is None:
        return None
    mask = selection_mask(join(structure.chains), selection, structure.source)
    return np.split(mask, np.cumsum([len(chain) for chain in structure.chains])[:-1])


def _cut(structure: Structure, masks: list[np.ndarray] | None) -> Structure:
    if masks is None:
        return structure
    pairs = zip(structure.chains, masks, strict=True)
    return replace(structure, chains=tuple(chain[mask] for chain, mask in pairs if mask.any()))


def _protein_subunits(
    structure: Structure, chains: list[Chain], chosen_parts: set[int], notes: list[str]
) -> tuple[list[Subunit], set[Subunit]]:
    """The chains whose geometry is possible, and those among them with no confident part."""
    labels = file_labels(structure)
    subunits, failed = [], set()
    for chain in chains:
        part = int(chain.part[0])
        disordered = np.zeros(len(chain), bool)
        if structure.bcolumn == "plddt":
            disordered = low_confidence(chain.bcolumn)
        has_failed = disordered.all()
        disordered &= ~has_failed
        ordered = chain[~disordered] if disordered.any() else chain
        try:
            if len(ordered) >= MIN_RESIDUES:
                notes += check_geometry(ordered, structure.source)
        except FlexlibError:
            if part in chosen_parts:
                raise
            notes.append(f"left out chain {chain.label[0]}, whose geometry is impossible")
            continue
        subunits.append(Subunit(labels[part], ordered.ca, ordered.sequence, chain, disordered))
        if has_failed:
            failed.add(subunits[-1])
    return subunits, failed


def _holding(
    chosen: set[Subunit],
    groups: list[Group],
    source: str,
    assembly: str | None,
    named: bool,
    notes: list[str],
) -> list[Group]:
    """The groups that hold a chosen chain and are large enough to predict, in the file's order."""
    groups = [group for group in groups if not chosen.isdisjoint(group.proteins)]
    placed = {subunit for group in groups for subunit in group.proteins}
    if outside := sorted(chosen - placed, key=lambda subunit: subunit.part):
        names = short_list([subunit.name for subunit in outside])
        if named or not groups:
            raise FlexlibError(f"{source}: assembly {assembly} does not hold chain {names}")
        notes.append(f"left out the chains that are not in assembly {assembly}: {names}")

    if all(group.residues < MIN_RESIDUES for group in groups):
        longest = max(group.residues for group in groups)
        raise FlexlibError(f"{source}: too few residues: {longest}, and {MIN_RESIDUES} are needed")
    groups.sort(key=lambda group: min(subunit.part for subunit in group.proteins))
    small = [s for group in groups if group.residues < MIN_RESIDUES for s in group.proteins]
    if small:
        names = short_list([wording.extent(subunit) for subunit in small])
        notes.append(f"left out chains of under {MIN_RESIDUES} residues: {names}")
    return [group for group in groups if group.residues >= MIN_RESIDUES]


def _check_size(groups: list[Group], source: str) -> None:
    largest = max(group.residues for group in groups)
    if largest > MAX_RESIDUES:
        raise FlexlibError(f"{source}: {largest:,} residues is past the limit of {MAX_RESIDUES:,}")


def _completed(
    subunit: Subunit, structure: Structure, records: SequenceRecords, masks: list[np.ndarray] | None
) -> FullChain:
    """A chain with the residues that its sequence record adds."""
    whole = structure.chains[subunit.part]
    stretches = records.stretches(whole, subunit.label)
    if masks is not None:
        stretches = within_selection(stretches, masks[subunit.part])
    return insert_missing(subunit.protein, stretches)
