"""Rotatable 3D views with nglview. They work live in Jupyter and, saved, in a page."""

import base64
import html
import math
import string
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
from IPython.display import display
from IPython.utils.capture import capture_output

from flexlib.plotting.page import show_html
from flexlib.plotting.plots import HEAT
from flexlib.structures.chain import Chain
from flexlib.structures.writer import fits_pdb, structure_text

_SCRIPT = (Path(__file__).parent / "view.js").read_text(encoding="utf-8")
_MOST_FRAMES = 40
_MOST_RESIDUES_IN_DETAIL = 1500
# Values reach the viewer as B-factors in this range. It starts above zero so that no tube vanishes.
_THINNEST, _THICKEST = 25, 100
_REDDEST_QUANTILE = 0.97  # so that one loose tail does not leave all the rest blue
_MODE_AMPLITUDE = 0.1  # the largest move in an animation, as a share of the molecule's width


def _nglview() -> ModuleType:
    # nglview 4.0.1 asks JupyterLab for version 4.0 of its script but ships 3.1.5, and is refused.
    version = ModuleType("nglview._frontend")
    vars(version)["__frontend_version__"] = "3.1.5"
    sys.modules.setdefault(version.__name__, version)
    with capture_output():  # importing it displays a widget of its own
        import nglview
    return nglview


def _drawable_trace(chain: Chain, ca: np.ndarray) -> Chain:
    """The C-alpha atoms at `ca`, with chain ids and numbers that a PDB file can hold."""
    trace = chain.trace().at(ca)
    if fits_pdb(trace) and all(label.isalnum() for label in set(chain.label)):
        return trace
    letters = np.array(list(string.ascii_uppercase))
    labels = letters[chain.part % len(letters)]
    four_columns = chain.resnum.clip(-999) % 10_000
    return replace(trace, label=labels, resnum=four_columns)


def _facing_the_reader(xyz: np.ndarray, ca: np.ndarray) -> np.ndarray:
    """Move `xyz` as it takes to centre `ca`, and to lay its longest axis across the screen."""
    centre = ca.mean(axis=0)
    axes = np.linalg.svd(ca - centre, full_matrices=False).Vh.T
    axes[:, 2] *= np.linalg.det(axes)  # a rotation, never a mirror image
    return (xyz - centre) @ axes


def _encode_frames(frames: np.ndarray | None, ca: np.ndarray) -> str:
    """Evenly spaced frames, as view.js reads them."""
    if frames is None:
        return ""
    stride = math.ceil(len(frames) / _MOST_FRAMES)
    coordinates = _facing_the_reader(frames[::stride], ca)
    return base64.b64encode(coordinates.astype("<f4").tobytes()).decode()


def view(
    chain: Chain,
    values: np.ndarray,
    caption: str,
    label: str = "RMSF",
    unit: str = "Å",
    frames: np.ndarray | None = None,
) -> None:
    """Show the backbone as a tube, coloured and thickened by `values`, with a colour bar.

    `frames`, C-alpha coordinates of shape (f, n, 3), are played in a loop.
    """
    nglview = _nglview()

    least = np.nanmin(values)
    most = max(np.nanquantile(values, _REDDEST_QUANTILE), least + 1e-6)
    share = np.nan_to_num((values - least) / (most - least)).clip(0, 1)
    bfactors = _THINNEST + (_THICKEST - _THINNEST) * share

    trace = _drawable_trace(chain, _facing_the_reader(chain.ca, chain.ca))
    structure = nglview.TextStructure(structure_text([trace], bfactors))
    widget = nglview.NGLWidget(structure, height="380px")
    widget.clear_representations()
    widget.add_representation(
        "tube",
        color_scheme="bfactor",
        color_scale=HEAT,
        color_domain=[_THINNEST, _THICKEST],
        color_mode="rgb",
        radius_type="bfactor",
        radius_scale=0.013,
        quality="high" if len(chain) < _MOST_RESIDUES_IN_DETAIL else "low",
    )
    widget._execute_js_code(f"({_SCRIPT})(this, '{_encode_frames(frames, chain.ca)}')")
    display(widget)

    bar = f'<span style="background:linear-gradient(90deg,{",".join(HEAT)})"></span>'
    scale = f"{html.escape(label)}: {least:.2g} {bar} {most:.2g} {unit} or more"
    show_html(
        f'<figure class="fl-figure"><div class="fl-scale">{scale}</div>'
        f"<figcaption>{html.escape(caption)} Drag to turn it.</figcaption></figure>"
    )


def animate_mode(chain: Chain, mode: np.ndarray, caption: str) -> None:
    """Play a mode (n, 3) back and forth, scaled so that it can be seen whatever its true size."""
    size = np.linalg.norm(mode, axis=1)
    width = np.ptp(chain.ca, axis=0).max()
    displacement = mode * _MODE_AMPLITUDE * width / size.max()
    frames = np.stack([chain.ca - displacement, chain.ca + displacement])
    view(chain, size / size.mean(), caption, "Relative move", "", frames)
