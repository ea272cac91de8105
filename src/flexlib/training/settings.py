"""The settings of each kind of model. The defaults made the shipped weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """The spring model."""

    seed: int = 0
    members: int = 3
    width: int = 48
    edge_width: int = 32
    layers_before: int = 3
    layers_after: int = 1
    solver: bool = True  # False leaves a plain graph network, for the ablation

    epochs: int = 14  # more would overfit
    rate: float = 2e-3
    decay: float = 0.25
    dropout: float = 0.1
    averaging: float = 0.1  # the share of training over which weights are averaged
    long_chain: int = 450  # longer chains are visited less often

    noise: float = 0.3  # the most that coordinates are shaken, in Å
    hide_atoms: float = 0.4  # how often only C-alpha atoms are shown

    log_weight: float = 0.4  # each term of the loss, against 1 - r
    rms_weight: float = 0.3
    bfactor_weight: float = 1.5
    spring_weight: float = 1.0


@dataclass(frozen=True)
class SvrRecipe:
    """The paper's support vector regression."""

    seed: int = 0
    residues: int = 20_000
    c: float = 64.0
    gamma: float = 1.0
    epsilon: float = 0.5
