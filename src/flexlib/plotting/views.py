"""Rotatable 3D views with nglview. They work live in Jupyter and, saved, in a page."""

import base64
import html
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
from IPython.display import display
from IPython.utils.capture import capture_output

from flexlib.plotting.page import put
from flexlib.plotting.plots import HEAT
from flexlib.structures.chain import Chain
from flexlib.structures.writer import fits_pdb, structure_text

_SCRIPT = (Path(__file__).parent / "view.js").read_text()
_MOST_FRAMES = 40


def _nglview() -> ModuleType:
    # nglview 4.0.1 asks JupyterLab for version 4.0 of its script but ships 3.1.5, and is refused.
    version = ModuleType("nglview._frontend")
    vars(version)["__frontend_version__"] = "3.1.5"
    sys.modules.setdefault(version.__name__, version)
    with capture_output():  # importing it displays a widget of its own
        import nglview
    return nglview


def _trace(chain: Chain, ca: np.ndarray) -> Chain:
    trace = chain.trace().at(ca)
    if fits_pdb(trace) and all(label.isalnum() for label in set(chain.label)):
        return trace
    labels = np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))[chain.part % 26]
    return replace(trace, label=labels, resnum=chain.resnum.clip(-999) % 10_000)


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

    # The longest axis goes across the screen.
    centre = chain.ca.mean(axis=0)
    axes = np.linalg.svd(chain.ca - centre, full_matrices=False)[2].T
    axes[:, 2] *= np.linalg.det(axes)
    least, most = np.nanmin(values), max(np.nanquantile(values, 0.97), np.nanmin(values) + 1e-6)
    level = 25 + 75 * np.nan_to_num((values - least) / (most - least)).clip(0, 1)

    text = structure_text([_trace(chain, (chain.ca - centre) @ axes)], level)
    widget = nglview.NGLWidget(nglview.TextStructure(text), height="380px")
    widget.clear_representations()
    widget.add_representation(
        "tube",
        color_scheme="bfactor",
        color_scale=HEAT,
        color_domain=[25, 100],
        color_mode="rgb",
        radius_type="bfactor",
        radius_scale=0.013,
        quality="high" if len(chain) < 1500 else "low",
    )
    moving = b""
    if frames is not None:
        moving = (
            ((frames[:: -(-len(frames) // _MOST_FRAMES)] - centre) @ axes).astype("<f4").tobytes()
        )
    widget._execute_js_code(f"({_SCRIPT})(this, '{base64.b64encode(moving).decode()}')")
    display(widget)

    bar = f'<span style="background:linear-gradient(90deg,{",".join(HEAT)})"></span>'
    ends = f"{html.escape(label)}: {least:.2g} {bar} {most:.2g} {unit} or more"
    put(
        f'<figure class="fl-figure"><div class="fl-scale">{ends}</div>'
        f"<figcaption>{html.escape(caption)} Drag to turn it.</figcaption></figure>"
    )


def swing(chain: Chain, mode: np.ndarray, caption: str) -> None:
    """Show a mode (n, 3) as a swing, scaled so that it can be seen whatever its true size."""
    size = np.linalg.norm(mode, axis=1)
    reach = 0.1 * np.ptp(chain.ca, axis=0).max() / size.max()
    frames = chain.ca + reach * mode * np.array([-1, 1])[:, None, None]
    view(chain, size / size.mean(), caption, "Relative move", "", frames)
