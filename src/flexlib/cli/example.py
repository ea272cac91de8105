"""``flexlib example``."""

from typing import Annotated

from typer import Argument

import flexlib


def example(
    name: Annotated[str, Argument(help="1ubi.pdb, md.pdb, md.xtc, 1hvr.pdb, ...")] = "1ubi.pdb",
) -> None:
    """Print the path of an embedded example file, of ubiquitin or HIV-1 protease."""
    print(flexlib.example(name))
