"""``flexlib report``."""

from typing import Annotated

from typer import Option

import flexlib
from flexlib.cli.options import (
    Alone,
    Assembly,
    Bfactors,
    Chains,
    Missing,
    ModelName,
    Plddt,
    Required,
    Select,
    Source,
    Superposition,
    Together,
)
from flexlib.io.errors import log


def report(
    structure: Source,
    output: Required,
    chain: Chains = None,
    trajectory: Annotated[list[str] | None, Option(help="Your MD; repeat for replicas.")] = None,
    topology: Annotated[str | None, Option(help="Its topology, if not STRUCTURE.")] = None,
    compare: Annotated[str | None, Option(help="A second structure to set beside it.")] = None,
    model: ModelName = "springs",
    together: Together = False,
    alone: Alone = False,
    assembly: Assembly = None,
    select: Select = None,
    fit: Superposition = None,
    missing: Missing = False,
    plddt: Plddt = None,
    bfactors: Bfactors = False,
) -> None:
    """Write one protein's report: a single .html that opens offline, or the executed .ipynb."""
    flexlib.report(
        structure,
        output,
        chain,
        model,
        trajectory=trajectory or (),
        topology=topology,
        compare=compare,
        together=together,
        alone=alone,
        assembly=assembly,
        select=select,
        fit=fit,
        missing=missing,
        plddt=plddt,
        bfactors=bfactors,
    )
    log.info("wrote %s", output)
