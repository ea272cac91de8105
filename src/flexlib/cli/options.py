"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    pass

STRUCTURE_HELP = "A PDB or mmCIF file, a PDB id or a UniProt accession."
Source = Annotated[str, Argument(help=STRUCTURE_HELP, show_default=False)]
Chains = Annotated[str | None, Option("--chain", help="Chain ids, such as A or A,B. Default: all.")]
ModelName = Annotated[str, Option("--model", help="springs, flexpred or a model file.")]
Together = Annotated[bool, Option("--together", help="Treat the chains as one body.")]
Bfactors = Annotated[
    bool, Option("--bfactors", help="Vouch that the B column is crystallographic.")
]
Jobs = Annotated[int, Option("--jobs", "-j", min=-1, help="Worker processes; -1 for one per core.")]
Required = Annotated[Path, Option("--output", "-o", help="Where to write.", show_default=False)]
Output = Annotated[
    Path | None,
    Option("--output", "-o", help=".csv, .tsv, .json or .parquet; .pdb or .cif for the B column."),
]
