"""Half-sphere exposure (Hamelryck, 2005)."""

import numpy as np

from flexlib.structures.chain import Chain
from flexlib.structures.geometry import dot, shift_along_chain, unit
from flexlib.structures.residues import CB, LETTERS, C, N

RADIUS = 13.0  # Å, as in the paper
_GLYCINE_TURN = np.radians(-120)  # about the bond to C, from N to where a C-beta would be


def alpha_direction(chain: Chain) -> np.ndarray:
    """Where each side chain points, judged from three C-alpha atoms; NaN at ends and gaps."""
    from_previous = unit(chain.ca - shift_along_chain(chain.ca, chain.linked, -1))
    from_next = unit(chain.ca - shift_along_chain(chain.ca, chain.linked, 1))
    return from_previous + from_next


def beta_direction(chain: Chain) -> np.ndarray:
    """From C-alpha to C-beta, or for glycine to where that atom would be."""
    to_nitrogen = chain.atoms[:, N] - chain.ca
    axis = unit(chain.atoms[:, C] - chain.ca)
    # Rodrigues' rotation formula.
    cosine, sine = np.cos(_GLYCINE_TURN), np.sin(_GLYCINE_TURN)
    along_axis = axis * dot(axis, to_nitrogen)[:, None]
    turned = cosine * to_nitrogen + sine * np.cross(axis, to_nitrogen) + (1 - cosine) * along_axis
    glycine = chain.kind == LETTERS.index("G")
    return np.where(glycine[:, None], turned, chain.atoms[:, CB] - chain.ca)


def half_spheres(ca: np.ndarray, direction: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Count the neighbours j of each residue i above and below its plane, shape (2, n)."""
    above = dot(ca[j] - ca[i], direction[i]) > 0
    upper = np.bincount(i[above], minlength=len(ca))
    lower = np.bincount(i[~above], minlength=len(ca))
    return np.where(np.isnan(direction[:, 0]), np.nan, [upper, lower])
