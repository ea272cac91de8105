"""Choosing the chains of a structure that are to be analysed with no partners."""

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.chain import (
    MAX_RESIDUES,
    MIN_RESIDUES,
    Chain,
    Structure,
    join,
    short_list,
    tally,
)
from flexlib.structures.checks import check_geometry


def select_chains(
    structure: Structure, chain: str | None = None, together: bool = False
) -> tuple[list[Chain], list[str]]:
    """The chosen chains, each alone or joined into one, and notes on what may matter."""
    chains, source, notes = structure.select(chain), structure.source, list(structure.notes)
    if len(structure.others):
        first_atoms = structure.others.residue_starts()
        notes.append(f"left out {tally(structure.others.resname[first_atoms].tolist())}")
    if structure.models > 1:
        notes.append(f"used the first of {structure.models} models")
    if together:
        chains = [join(chains)]

    longest = max(map(len, chains))
    if longest > MAX_RESIDUES:
        raise FlexlibError(f"{source}: {longest:,} residues is past the limit of {MAX_RESIDUES:,}")
    if longest < MIN_RESIDUES:
        raise FlexlibError(f"{source}: too few residues: {longest}, and {MIN_RESIDUES} are needed")
    short = [body.spans(np.ones(len(body), bool)) for body in chains if len(body) < MIN_RESIDUES]
    if short:
        notes.append(f"left out chains of under {MIN_RESIDUES} residues: {short_list(short)}")

    chains = [body for body in chains if len(body) >= MIN_RESIDUES]
    for body in chains:
        notes += check_geometry(body, source)
    gaps = [f"{body.name(i)} and {body.name(i + 1)}" for body in chains for i in body.gaps]
    if gaps:
        notes.append(
            f"gaps in the chain between {short_list(gaps)}; motion beside a gap is less sure"
        )
    return chains, notes
