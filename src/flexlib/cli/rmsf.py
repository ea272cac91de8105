"""``flexlib rmsf``."""

from typing import Annotated

from typer import Argument, Option

from flexlib.cli.options import Chains, Jobs, Output
from flexlib.cli.output import write_output

_SELECT = "As though there were only these residues, such as A:10-200,B."
_FIT = "Superpose on all residues, each chain on itself, or a selection: all, chain or A:1-100."
_REPLICAS = "Measure each trajectory on its own; give the mean and the standard deviation."


def rmsf(
    topology: Annotated[str, Argument(help="A topology; or, alone, an ensemble or a PCZ file.")],
    trajectories: Annotated[list[str] | None, Argument(help="Parts of one run, in order.")] = None,
    reference: Annotated[str | None, Option(help="The structure for Eq. 2.")] = None,
    chain: Chains = None,
    select: Annotated[str | None, Option(help=_SELECT, metavar="SEL")] = None,
    fit: Annotated[str, Option("--fit", help=_FIT, metavar="FIT")] = "all",
    start: Annotated[int | None, Option(help="The first frame to use, counted from 0.")] = None,
    stop: Annotated[int | None, Option(help="The frame to stop before.")] = None,
    step: Annotated[int | None, Option(help="Use one frame in so many.")] = None,
    replicas: Annotated[bool, Option("--replicas", help=_REPLICAS)] = False,
    jobs: Jobs = -1,
    column: Annotated[str, Option(help="The value for a structure's B column.")] = "rmsf_mean",
    output: Output = None,
) -> None:
    """Measure RMSF on a trajectory or an ensemble: about the mean, and from a reference."""
    from flexlib.io.tables import log_notes
    from flexlib.trajectories.measuring import RmsfOptions, check_rmsf_output, measure

    options = RmsfOptions(chain, select, fit, start, stop, step, replicas, jobs)
    check_rmsf_output(output, column, options, [topology, reference, *(trajectories or ())])
    profile = measure(topology, trajectories or (), reference, options)
    write_output(profile.table, profile.chain, column, output)
    log_notes(topology, profile.notes)
