"""The notes that say what was taken for the molecule, and how to change it."""

import numpy as np

from flexlib.structures.chain import MAX_RESIDUES, Structure, join, short_list, tally
from flexlib.structures.context.disorder import LOW_PLDDT
from flexlib.structures.context.full_chain import FullChain
from flexlib.structures.context.missing import MOST_BUILT
from flexlib.structures.context.partners import Ligand, Partners
from flexlib.structures.context.subunits import Group, Subunit
from flexlib.structures.molecule import SelectedMolecule

_MOST_MOLECULES = 4  # that a note describes


def extent(subunit: Subunit) -> str:
    """A protein chain's first and last residue, such as ``A:1 to A:76``."""
    return subunit.protein.spans(np.ones(len(subunit.protein), bool))


def molecule_notes(
    structure: Structure,
    groups: list[Group],
    assemblies: list[str],
    hosted: dict[Subunit, list[Ligand]],
    bound: set[Ligand],
) -> list[str]:
    """What the molecules are made of and how to change that. A lone chain needs no note."""
    changes = []
    if bound or any(len(group.placements) > 1 for group in groups):
        changes.append("--alone predicts each chain by itself")
    if len(groups) > 1:
        changes.append("--together joins the chains")
    taken = {group.assembly for group in groups}
    if others := [name for name in assemblies if name not in taken]:
        changes.append(f"--assembly picks another ({short_list(others)})")
    if not changes:
        return []

    described = [_describe(group, hosted, bound) for group in groups]
    notes = ["; ".join([_what_was_taken(structure, groups, described), *changes])]
    if any(group.residues > MAX_RESIDUES for group in groups):
        notes.append(
            f"the molecule has over {MAX_RESIDUES:,} residues, so each chain was predicted among "
            "its neighbours and superposed on itself"
        )
    return notes


def left_out_notes(
    structure: Structure,
    groups: list[Group],
    partners: Partners,
    hosted: dict[Subunit, list[Ligand]],
    bound: set[Ligand],
) -> list[str]:
    """Which of the file's other residues play no part."""
    if not len(structure.others):
        return []
    if not any(partners):  # none were looked for
        names = structure.others.resname[structure.others.residue_starts()].tolist()
    else:
        hosts = {placement.subunit for group in groups for placement in group.placements}
        unbound = [x.name for host in hosts for x in hosted.get(host, []) if x not in bound]
        names = partners.ignored + sorted(unbound)
    return [f"left out {tally(names)}"] if names else []


def _what_was_taken(structure: Structure, groups: list[Group], described: list[str]) -> str:
    if len(groups) == 1:
        note = f"the molecule is {described[0]}"
    else:
        listed = short_list([f"({text})" for text in described], _MOST_MOLECULES)
        note = f"predicted {len(groups)} molecules apart: {listed}"

    complexes = [group for group in groups if len(group.proteins) > 1]
    if complexes and structure.bcolumn == "plddt":
        note += "; the interface is a prediction, and unverified"
    elif any(group.assembly is None for group in complexes) and not structure.expanded:
        note += "; this is a guess from which chains touch, as a crystal's neighbours also do"
    return note


def _describe(group: Group, hosted: dict[Subunit, list[Ligand]], bound: set[Ligand]) -> str:
    """Such as "chains A, B of assembly 1, with ligand XK2"."""
    proteins = [subunit.name for subunit in sorted(group.proteins, key=lambda s: s.part)]
    text = _named("chain", proteins)
    if group.assembly is not None:
        text += f" of the file's assembly {group.assembly}"

    company = []
    if copies := sum(placement.is_copy for placement in group.placements):
        which = "touching " if group.trimmed else ""
        company.append(f"{copies} {which}symmetry {'copy' if copies == 1 else 'copies'}")
    own = [placement.subunit for placement in group.placements if not placement.is_copy]
    if strands := [subunit.name for subunit in own if not subunit.is_protein]:
        company.append(_named("nucleic acid chain", strands))
    if ligands := [x.name for host in own for x in hosted.get(host, []) if x in bound]:
        company.append(_named("ligand", list(dict.fromkeys(ligands))))
    return f"{text}, with {' and '.join(company)}" if company else text


def _named(noun: str, names: list[str]) -> str:
    return f"{noun}{'s' if len(names) > 1 else ''} {short_list(names)}"


def missing_notes(chains: list[FullChain], has_rows: bool) -> list[str]:
    """Which residues have no coordinates, and which gaps stay open."""
    notes = []
    if incomplete := [full for full in chains if full.missing.any()]:
        joined = join([full.chain for full in incomplete])
        missing = np.concatenate([full.missing for full in incomplete])
        note = f"residues without coordinates count as loose: {joined.spans(missing)}"
        if not has_rows:
            note += "; --missing gives them rows"
        elif unbuilt := sum(full.unbuilt.sum() for full in incomplete):
            note += (
                f"; {unbuilt} have no value: they are over {MOST_BUILT} from a resolved residue, "
                "and may be folded"
            )
        notes.append(note)
    built = [full.chain[~full.unbuilt] if full.unbuilt.any() else full.chain for full in chains]
    if gaps := [f"{c.name(i)} and {c.name(i + 1)}" for c in built for i in c.gaps]:
        notes.append(
            f"gaps in the chain between {short_list(gaps)}; motion beside a gap is less sure"
        )
    return notes


def disorder_notes(molecules: list[SelectedMolecule], failed: list[Subunit]) -> list[str]:
    """Which of the reported residues are disordered, and which chains may not be folded at all."""
    notes = []
    if failed:
        names = _named("chain", [subunit.name for subunit in failed])
        notes.append(
            f"no part of {names} is confident (pLDDT {LOW_PLDDT} or more): the fold may have "
            "failed, so the coordinates were taken as they stand, and the values are unreliable"
        )
    if loose := [molecule for molecule in molecules if molecule.disordered.any()]:
        rows = join([molecule.rows for molecule in loose])
        mask = np.concatenate([m.disordered[m.row_index] & (m.row_index >= 0) for m in loose])
        if mask.any():
            notes.append(
                "taken as disordered, for a low pLDDT or as a long tail that touches nothing, so "
                f"the values are rough: {rows.spans(mask)}"
            )
    return notes
