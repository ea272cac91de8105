"""The settings of each kind of model. The defaults made the shipped weights."""

from dataclasses import dataclass

from flexlib.io.errors import FlexlibError
from flexlib.models.springs import inputs

LOCAL_RESIDUE_INPUTS = (
    "residue_type",
    "contact_numbers",
    "tertiary_contacts",
    "crowded_side",
    "hydrophobic_contacts",
    "nearby_charge",
    "termini",
    "ca_spans",
    "ca_torsions",
    "phi_psi",
    "beside_gap",
    "atoms_present",
    "atomic_contacts",
    "loose_stretches",
)
EDGE_INPUTS = (
    "ca_distance",
    "side_chain_distance",
    "log_distance",
    "orientation",
    "sequence_offset",
    "atomic_contacts",
)


@dataclass(frozen=True)
class Recipe:
    """The spring model."""

    seed: int = 0
    members: int = 3
    residue_inputs: tuple[str, ...] = LOCAL_RESIDUE_INPUTS
    edge_inputs: tuple[str, ...] = EDGE_INPUTS
    width: int = 48
    edge_width: int = 32
    layers_before: int = 3
    layers_after: int = 1
    pooling: bool = False  # True lets every layer see the mean over the molecule
    solver: bool = True  # False leaves a plain graph network
    context: bool = True  # False trains on the resolved residues as they stand

    epochs: int = 10
    rate: float = 2e-3
    decay: float = 0.25
    dropout: float = 0.1
    averaging: float = 0.1  # the share of training over which weights are averaged
    long_chain: int = 300  # longer chains are visited less often

    noise: float = 0.3  # the most that coordinates are shaken, in Å
    hide_atoms: float = 0.4  # how often only C-alpha atoms are shown
    trim_ends: float = 0.25  # how often the missing residues, and a few more, are unknown

    whole_chain: float = 0.4  # how often the loss counts the missing residues too
    log_weight: float = 0.4  # each term of the loss, against 1 - r
    rms_weight: float = 0.3
    bfactor_weight: float = 1.5
    spring_weight: float = 1.0
    error_weight: float = 0.05

    def __post_init__(self) -> None:
        for name in "members", "epochs":
            if getattr(self, name) < 1:
                raise FlexlibError(f"{name} must be 1 or more")
        known = {"residue_inputs": inputs.RESIDUE_INPUTS, "edge_inputs": inputs.EDGE_INPUTS}
        for setting, names in known.items():
            listed = tuple(getattr(self, setting))  # a card's JSON holds lists
            object.__setattr__(self, setting, listed)
            if unknown := set(listed) - set(names):
                raise FlexlibError(f"no input {min(unknown)!r}; there are {', '.join(names)}")


@dataclass(frozen=True)
class SvrRecipe:
    """The paper's support vector regression."""

    seed: int = 0
    residues: int = 20_000
    c: float = 64.0
    gamma: float = 1.0
    epsilon: float = 0.5


AnyRecipe = Recipe | SvrRecipe
