"""Half-sphere exposure (Hamelryck, 2005)."""

import numpy as np

from flexlib.structures.chain import Chain
from flexlib.structures.geometry import dot, shift_along_chain, unit
from flexlib.structures.residues import CB, LETTERS, C, N

RADIUS = 13.0


def trace_direction(chain: Chain) -> np.ndarray:
    """Where each side chain points, judged from three C-alpha atoms; NaN at ends and gaps."""
    back, ahead = (
        unit(chain.ca - shift_along_chain(chain.ca, chain.linked, step)) for step in (-1, 1)
    )
    return back + ahead


def beta_direction(chain: Chain) -> np.ndarray:
    """From C-alpha to C-beta. For glycine, the bond to N turned by -120° about the bond to C."""
    nitrogen, axis = chain.atoms[:, N] - chain.ca, unit(chain.atoms[:, C] - chain.ca)
    turned = (
        -0.5 * nitrogen
        - 0.75**0.5 * np.cross(axis, nitrogen)
        + 1.5 * axis * dot(axis, nitrogen)[:, None]
    )
    glycine = chain.kind == LETTERS.index("G")
    return np.where(glycine[:, None], turned, chain.atoms[:, CB] - chain.ca)


def half_spheres(ca: np.ndarray, direction: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Count the neighbours j of each residue i above and below its plane, shape (2, n)."""
    above = dot(ca[j] - ca[i], direction[i]) > 0
    counts = np.stack([np.bincount(i, side, len(ca)) for side in (above, ~above)])
    return np.where(np.isnan(direction[:, 0]), np.nan, counts)
