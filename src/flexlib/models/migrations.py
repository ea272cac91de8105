"""From each released model format to the next. What is written here never changes."""

from collections.abc import Callable
from typing import Any

Card = dict[str, Any]

_INPUTS_OF_FORMAT_1 = {
    "springs": {
        "residues": [
            "residue_type",
            "contact_numbers",
            "tertiary_contacts",
            "crowded_side",
            "hydrophobic_contacts",
            "termini",
            "ca_spans",
            "ca_torsions",
            "phi_psi",
            "beside_gap",
            "atoms_present",
            "whole_body",
            "solved_gnm",
            "atomic_contacts_by_row",
        ],
        "edges": [
            "ca_distance",
            "side_chain_distance",
            "log_distance",
            "orientation",
            "sequence_offset",
            "atomic_contacts_by_row",
        ],
    },
    "flexpred": {
        "set15": ["contacts_16", "bfactor", *(f"contacts_{r}" for r in (18, 12, 8, 6, 20, 22))],
        "set16": [f"contacts_{r}" for r in (16, 18, 12, 8, 6, 15, 20, 22)],
    },
}


def _from_format_1(card: Card) -> Card:
    """Format 1 had one fixed list of inputs for each kind, and knew single whole chains only."""
    return card | {"inputs": _INPUTS_OF_FORMAT_1[card["kind"]], "context": False}


MIGRATIONS: dict[int, Callable[[Card], Card]] = {1: _from_format_1}
