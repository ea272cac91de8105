"""Notes on how a molecule was superposed, and on where it is unlike those seen in training."""

import numpy as np

from flexlib.models.model import Model
from flexlib.prediction.solved import SolvedMolecule, Task
from flexlib.structures.chain import Chain, Structure, short_list
from flexlib.structures.context.disorder import LOW_PLDDT
from flexlib.structures.tails import loose_tails

_LENGTH_MARGIN = 1.2  # how far past the lengths in training a molecule may be without a note
_VARIANT_NOTES = {
    "set15": "flexpred used set 15: contact numbers and the crystallographic B-factors",
    "set16": "flexpred used set 16: contact numbers alone, without B-factors",
}


def variant_notes(solved: SolvedMolecule) -> list[str]:
    """Which of its two machines the SVR used."""
    variant = solved.solution.variant
    return [_VARIANT_NOTES[variant]] if variant in _VARIANT_NOTES else []


def piece_notes(body: Chain, pieces: list[np.ndarray]) -> list[str]:
    """Which pieces of one body got a network each."""
    if len(pieces) == 1:
        return []
    return [f"pieces with no contact between them were predicted apart: {_named(body, pieces)}"]


def fit_notes(solved: SolvedMolecule) -> list[str]:
    """Which parts were superposed apart, where the user could not have known."""
    task, fit = solved.task, solved.fit
    own = fit.fitted & task.scope & ~task.molecule.copy
    parts = [own & (fit.group == label) for label in dict.fromkeys(fit.group[own].tolist())]
    if task.fit_name == "domain" and parts:
        return [f"superposed on each rigid domain: {_named(task.molecule.chain, parts)}"]
    if task.fit_name == "default" and len(parts) > 1:
        return [
            "parts that no ordered residue joins were each superposed on themselves: "
            f"{_named(task.molecule.chain, parts)}; --fit all adds their motion against each other"
        ]
    if not parts and task.fit_name != "selection":
        return ["the chosen chain is too short to superpose on, so it is shown against its partner"]
    return []


def size_notes(tasks: list[Task], model: Model) -> list[str]:
    """Which molecules are smaller or larger than any in training."""
    shortest, longest = model.card["lengths"]
    unusual = []
    for molecule in (task.molecule for task in tasks):
        size = len(molecule.chain)
        if not shortest / _LENGTH_MARGIN <= size <= longest * _LENGTH_MARGIN:
            in_file = molecule.chain.spans(~molecule.copy & ~molecule.missing, 3)
            unusual.append(f"{size:,} ({in_file})")
    if not unusual:
        return []
    return [
        f"a molecule's size is outside the {shortest} to {longest:,} residues seen in training: "
        f"{short_list(unusual)}"
    ]


def applicability_notes(task: Task, structure: Structure, model: Model) -> list[str]:
    """Where a molecule is unlike what the model was trained on."""
    molecule, chain, notes = task.molecule, task.molecule.chain, []
    if structure.bcolumn == "plddt":
        unsure = (chain.bcolumn < LOW_PLDDT) & molecule.ordered & task.scope & ~molecule.copy
        if unsure.any():
            where = chain.spans(unsure)
            notes.append(f"pLDDT is under {LOW_PLDDT}, so the fold is unsure, at {where}")
    if model.context:
        return notes + _interval_notes(task)
    if (loose := loose_tails(chain)).any():
        notes.append(
            f"long loose tails, whose size of motion is a rough guess: {chain.spans(loose)}"
        )
    return notes


def _interval_notes(task: Task) -> list[str]:
    molecule = task.molecule
    has_partner = len(molecule.beads) > 0 or np.ptp(molecule.chain.part) > 0
    if has_partner or task.fit_name in ("domain", "selection"):
        return ["low and high are calibrated on single chains fitted whole, so here they are rough"]
    return []


def _named(chain: Chain, masks: list[np.ndarray]) -> str:
    return short_list([f"({chain.spans(mask, 3)})" for mask in masks])
