"""From a structure and the user's options to the molecules that are predicted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.assembly_records import read_assemblies
from flexlib.structures.chain import MAX_RESIDUES, MIN_RESIDUES, Chain, Structure, join, short_list
from flexlib.structures.checks import check_geometry
from flexlib.structures.choosing import select_chains
from flexlib.structures.context import wording
from flexlib.structures.context.building import build_molecule, place_beads
from flexlib.structures.context.disorder import has_confident_part, low_confidence
from flexlib.structures.context.full_chain import FullChain, insert_missing, within_selection
from flexlib.structures.context.grouping import (
    group_by_contact,
    group_by_records,
    usable_assemblies,
    within_size_limit,
)
from flexlib.structures.context.missing import SequenceRecords
from flexlib.structures.context.partners import Partners, find_partners, ligands_by_host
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

    notes = list(structure.notes)
    if structure.models > 1:
        notes.append(f"used the first of {structure.models} models")
    has_partners = not (alone or together)
    is_whole_file = has_partners and select is None
    named = cut.select(chain)
    _check_size([sum(map(len, named))] if together else list(map(len, named)), structure.source)
    proteins, chosen = _subunits(structure, cut.chains if has_partners else named, named, notes)
    partners = find_partners(structure) if is_whole_file else Partners([], [], [])
    assemblies = read_assemblies(structure) if is_whole_file else []

    sound = [subunit for subunit in proteins if not subunit.failed] + partners.strands
    failed = [Group([Placement(subunit)]) for subunit in proteins if subunit.failed]
    if together:
        notes += _check_joined(proteins, structure.source)
        groups = [Group([Placement(subunit) for subunit in proteins])]
    elif alone:
        groups = [Group([Placement(subunit)]) for subunit in proteins]
    elif is_whole_file:
        groups = group_by_records(structure, assemblies, sound, assembly, notes) + failed
    else:
        groups = group_by_contact(sound, notes) + failed
    groups = _holding(chosen, groups, structure.source, assembly, chain is not None, notes)

    full_chains, record_notes = _full_chains(structure, groups, masks)
    hosted = ligands_by_host(partners.ligands, proteins + partners.strands)
    molecules, bound = [], set()
    for group in (piece for whole in groups for piece in within_size_limit(whole)):
        if not chosen.isdisjoint(group.proteins):
            beads = place_beads(group, hosted)
            bound.update(beads.ligands)
            molecules.append(build_molecule(group, full_chains, beads, chosen, missing))

    if has_partners:
        offered = usable_assemblies(assemblies, list(chosen))
        notes += wording.molecule_notes(structure, groups, offered, hosted, bound)
    notes += wording.left_out_notes(structure, groups, partners, hosted, bound)
    reported = [subunit for group in groups for subunit in group.proteins if subunit in chosen]
    notes += record_notes + wording.missing_notes([full_chains[s] for s in reported], missing)
    notes += wording.disorder_notes(molecules, [s for s in reported if s.failed])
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
    chains = tuple(chain[mask] for chain, mask in pairs if mask.any())
    for mask in masks:
        stretches = np.count_nonzero(np.diff(mask, prepend=False) & mask)
        if mask.sum() >= MIN_RESIDUES and 2 * stretches > mask.sum():
            raise FlexlibError(
                f"{structure.source}: --select cuts a part out, and scattered residues are no "
                "chain; to see only those, predict the whole and filter the table"
            )
    return replace(structure, chains=chains)


def _subunits(
    structure: Structure, chains: Sequence[Chain], named: list[Chain], notes: list[str]
) -> tuple[list[Subunit], set[Subunit]]:
    """The chains as subunits, and those of them that are `named`.

    Impossible geometry is an error in a chain that gets rows; any other is left out.
    """
    subunits, chosen, wanted = [], set(), set(named)
    is_predicted = structure.bcolumn == "plddt"
    for chain in chains:
        failed = is_predicted and not has_confident_part(chain)
        disordered = np.zeros(len(chain), bool)
        if is_predicted and not failed:
            disordered = low_confidence(chain)
        ordered = chain[~disordered] if disordered.any() else chain
        try:
            if len(ordered) >= MIN_RESIDUES:
                notes += check_geometry(ordered, structure.source)
        except FlexlibError:
            if chain in wanted:
                raise
            notes.append(f"left out chain {chain.label[0]}, whose geometry is impossible")
            continue
        labels = structure.file_labels
        label = labels[chain.part[0]] if labels else str(chain.label[0])
        subunits.append(Subunit(label, ordered.ca, ordered.sequence, chain, disordered, failed))
        if chain in wanted:
            chosen.add(subunits[-1])
    return subunits, chosen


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


def _check_joined(proteins: list[Subunit], source: str) -> list[str]:
    """Refuse to make one body of chains that fill the same space."""
    body = join([subunit.protein for subunit in proteins])
    ordered = body[~np.concatenate([subunit.disordered for subunit in proteins])]
    return check_geometry(ordered, source) if len(ordered) >= MIN_RESIDUES else []


def _check_size(sizes: list[int], source: str) -> None:
    if (largest := max(sizes)) > MAX_RESIDUES:
        raise FlexlibError(f"{source}: {largest:,} residues is past the limit of {MAX_RESIDUES:,}")


def _full_chains(
    structure: Structure, groups: list[Group], masks: list[np.ndarray] | None
) -> tuple[dict[Subunit, FullChain], list[str]]:
    """Each chain with its missing residues, and notes on records that disagree with the atoms."""
    records = SequenceRecords(structure)
    subunits = (placement.subunit for group in groups for placement in group.placements)
    full_chains = {}
    for subunit in dict.fromkeys(subunits):
        if subunit.is_protein:
            stretches = records.stretches(structure.chains[subunit.part], subunit.label)
            if masks is not None:
                stretches = within_selection(stretches, masks[subunit.part])
            full_chains[subunit] = insert_missing(subunit.protein, stretches)
    return full_chains, records.notes()
