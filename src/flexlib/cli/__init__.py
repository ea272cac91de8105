"""The command line. Each command imports what it needs, and no more."""

import logging
import sys
from typing import Annotated

import typer
from typer import Option

import flexlib
from flexlib.cli import corpus, example, features, predict, report, rmsf, study, train
from flexlib.io.errors import FlexlibError, log

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(predict.predict)
app.command()(features.features)
app.command()(rmsf.rmsf)
app.command()(report.report)
app.command()(corpus.corpus)
app.command()(train.train)
app.command()(study.study)
app.command()(example.example)


def _version(asked: bool) -> None:
    if asked:
        print(f"flexlib {flexlib.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    """How far does each residue of a protein move, in Å?"""


def main() -> None:
    """Run the command line. Bad input ends in one line on standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("flexlib: %(message)s"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="flexlib")
    except FlexlibError as error:
        log.error("%s", "".join(c if c.isprintable() else " " for c in str(error)))
        sys.exit(1)
