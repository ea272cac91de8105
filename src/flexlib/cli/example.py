"""``flexlib example``."""

from typing import Annotated

from typer import Argument

import flexlib
from flexlib.io.errors import FlexlibError


def example(name: Annotated[str, Argument(help="md.pdb, md.xtc, ...")] = "1ubi.pdb") -> None:
    """Print the path of a file of the embedded ubiquitin example."""
    if not flexlib.example(name).is_file():
        raise FlexlibError(f"{name}: the example has 1ubi.pdb, 2k39_ca.pdb.gz, md.pdb and md.xtc")
    print(flexlib.example(name))
