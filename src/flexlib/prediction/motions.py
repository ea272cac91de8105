"""Collective motion: who moves with whom, and the slowest mode."""

from dataclasses import dataclass

import numpy as np

from flexlib.elastic.threads import threads_for
from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike
from flexlib.models.model import DEFAULT, Model
from flexlib.models.store import load_model
from flexlib.structures.bodies import connected_parts, select_chains
from flexlib.structures.chain import Chain, Structure
from flexlib.structures.reader import read_structure


@dataclass(frozen=True)
class Motions:
    """Collective motion of one body, from the default model's spring network.

    Attributes
    ----------
    chain
        The residues described.
    rows
        Those of them in `correlation`: all, or an even sample of a large body.
    correlation
        Cross-correlation of displacements, from -1 to 1.
    mode
        The slowest motion at one standard deviation, in Å, shape (n, 3).
    share
        That motion's share of the network's variance.
    """

    chain: Chain
    rows: np.ndarray
    correlation: np.ndarray
    mode: np.ndarray
    share: float


def motions(
    structure: PathLike | Structure,
    chain: str | None = None,
    model: PathLike | Model = DEFAULT,
    *,
    together: bool = False,
    most: int = 1000,
) -> Motions:
    """The cross-correlation map and the slowest motion of the largest chosen chain.

    With `together`, of the chains as one body. The map holds at most `most` residues a side.

    >>> import flexlib
    >>> flexlib.motions(flexlib.example()).correlation.shape
    (76, 76)
    """
    from flexlib.elastic.modes import cross_correlation, slowest_modes

    body = max(select_chains(read_structure(structure), chain, together)[0], key=len)
    body = body[max(connected_parts(body), key=np.sum)]
    rows = np.arange(0, len(body), -(-len(body) // most))
    with threads_for(len(body)):
        network = load_model(model).estimate(body).network
        if network is None:
            raise FlexlibError(f"{model}: this model has no springs, and so no covariance")
        (variance,), (mode,) = slowest_modes(network)
        share = float(variance / network.variance().sum())
        return Motions(body, rows, cross_correlation(network, rows), mode * variance**0.5, share)
