"""The command line. Each command imports what it needs, and no more."""

import io
import logging
import os
import sys
from typing import Annotated, NoReturn

import typer
from typer import Option

import flexlib
from flexlib.cli import corpus, example, features, predict, report, rmsf, study, train
from flexlib.io.errors import FlexlibError, log, one_line, printable, writing_standard_output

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
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # Windows would write its own code page
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        _run()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        _discard_standard_output()
        sys.exit(1)
    except FlexlibError as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory")
    except OSError as error:
        _fail(f"{error.filename}: {one_line(error)}" if error.filename else one_line(error))


def _run() -> None:
    try:
        app(prog_name="flexlib")
    finally:
        with writing_standard_output():
            sys.stdout.flush()


def _fail(message: str) -> NoReturn:
    log.error("%s", printable(message))
    _discard_standard_output()
    sys.exit(1)


def _discard_standard_output() -> None:
    """Else Python would try again, as it exits, to write what could not be written."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
