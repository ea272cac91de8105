"""The per-protein notebook, run by papermill and saved as one offline HTML file."""

import base64
import gzip
import html
import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import Any

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import BUNDLE, PathLike, as_path, check_output, stem, write_text
from flexlib.io.ids import resolve_source
from flexlib.models.model import DEFAULT
from flexlib.plotting.scripts import widget_scripts
from flexlib.prediction.options import Options

NOTEBOOK = BUNDLE / "notebooks" / "your_protein.ipynb"
_WIDGET_STATE = "application/vnd.jupyter.widget-state+json"
_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def execute(notebook: Path, parameters: dict[str, Any]) -> Any:
    """Run a notebook in the current folder. Bad input ends in its own one-line error."""
    import papermill

    try:
        return papermill.execute_notebook(
            notebook, None, parameters, kernel_name="python3", progress_bar=False,
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
        )  # fmt: skip
    except papermill.PapermillExecutionError as error:
        if error.ename in ("FlexlibError", "OfflineError"):
            raise FlexlibError(error.evalue) from None
        raise


def _html_page(notebook: Any, title: str) -> str:
    from nbconvert import HTMLExporter

    state = json.dumps(notebook.metadata.pop("widgets")[_WIDGET_STATE]).replace("<", "\\u003c")
    notebook.cells = [c for c in notebook.cells if "book-only" not in c.metadata.get("tags", ())]
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        if view := output.get("data", {}).get(_WIDGET_VIEW):  # nbconvert's own markup needs jQuery
            output.data = {
                "text/html": f'<script type="{_WIDGET_VIEW}">{json.dumps(view)}</script>'
            }
    exporter = HTMLExporter(
        template_name="basic", exclude_input=True, exclude_output_prompt=True,
        exclude_input_prompt=True, exclude_anchor_links=True,
    )  # fmt: skip
    packed = {
        name: base64.b64encode(gzip.compress(path.read_bytes(), 6, mtime=0)).decode()
        for name, path in widget_scripts().items()
    }
    template = Template((Path(__file__).parent / "report.html").read_text(encoding="utf-8"))
    body = exporter.from_notebook_node(notebook)[0]
    return template.substitute(
        title=html.escape(title), body=body, state=state, scripts=json.dumps(packed)
    )


def report(
    structure: PathLike,
    output: PathLike,
    chain: str | None = None,
    model: PathLike = DEFAULT,
    *,
    trajectory: PathLike | Sequence[PathLike] = (),
    topology: PathLike | None = None,
    compare: PathLike | None = None,
    together: bool = False,
    alone: bool = False,
    assembly: str | None = None,
    select: str | None = None,
    fit: str | None = None,
    missing: bool = False,
    plddt: bool | None = None,
    bfactors: bool = False,
) -> Path:
    """Write the report on one protein. Needs the ``report`` extra.

    Parameters
    ----------
    structure, chain, model, together, alone, assembly, select, fit, missing, plddt, bfactors
        As for :func:`flexlib.predict`. The structure may also be a GRO or PCZ file.
    output
        An .html file that opens offline, or an .ipynb file that keeps the executed notebook.
    trajectory
        Your own MD. Several are replicas, and their RMSF is averaged.
    topology
        The topology of the trajectories, if it is not `structure`.
    compare
        A second structure to set beside the first, matched by sequence.
    """
    from flexlib.trajectories.fluctuation import as_paths

    options = Options(
        chain=chain,
        together=together,
        alone=alone,
        assembly=assembly,
        select=select,
        fit=fit,
        missing=missing,
        plddt=plddt,
        bfactors=bfactors,
    )
    options.load(model)
    output, replicas = as_path(output), as_paths(trajectory)
    if output.suffix.lower() not in (".html", ".htm", ".ipynb"):
        raise FlexlibError(f"{output}: unknown output format; end the name in .html or .ipynb")
    optional = {"topology": topology, "compare": compare}
    inputs = {"structure": structure} | {name: path for name, path in optional.items() if path}
    check_output(output, [NOTEBOOK, model, *map(resolve_source, [*inputs.values(), *replicas])])

    parameters = asdict(options)
    parameters |= {name: os.fspath(path) for name, path in inputs.items()}
    parameters["model"] = str(as_path(model))
    parameters["trajectory"] = [os.fspath(path) for path in replicas]
    with wrap_errors("a report", "needs flexlib's 'report' extra", ImportError):
        import nbformat

        if output.suffix.lower() != ".ipynb":
            widget_scripts()  # if they are absent, say so before the work and not after
        notebook = execute(NOTEBOOK, parameters)
        if output.suffix.lower() == ".ipynb":
            write_text(output, nbformat.writes(notebook))
        else:
            write_text(output, _html_page(notebook, stem(structure)))
    return output
