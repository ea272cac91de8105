"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

STRUCTURE_HELP = "A PDB or mmCIF file, a PDB id or a UniProt accession."
Source = Annotated[str, Argument(help=STRUCTURE_HELP, show_default=False)]
Chains = Annotated[str | None, Option("--chain", help="Chain ids, such as A or A,B. Default: all.")]
ModelName = Annotated[str, Option("--model", help="springs, flexpred or a model file.")]
Together = Annotated[bool, Option("--together", help="Treat the chains as one body.")]
Alone = Annotated[bool, Option("--alone", help="Each chain by itself, with no partner.")]
Assembly = Annotated[
    str | None,
    Option("--assembly", metavar="ID", help="Build this assembly, not the first."),
]
Select = Annotated[
    str | None,
    Option("--select", metavar="SEL", help="Keep only these residues, such as A:10-200,B."),
]
Superposition = Annotated[
    str | None,
    Option(
        "--fit",
        metavar="FIT",
        help="Superpose on all, chain, domain or a selection. Default: the ordered residues.",
    ),
]
Missing = Annotated[bool, Option("--missing", help="Rows for residues without coordinates too.")]
Plddt = Annotated[
    bool | None,
    Option(
        "--plddt/--no-plddt",
        help="Whether the B column is pLDDT. Default: judged from the file.",
        show_default=False,
    ),
]
Bfactors = Annotated[
    bool, Option("--bfactors", help="Vouch that the B column is crystallographic.")
]
Jobs = Annotated[int, Option("--jobs", "-j", min=-1, help="Worker processes; -1 for one per core.")]
Required = Annotated[Path, Option("--output", "-o", help="Where to write.", show_default=False)]
Output = Annotated[
    Path | None,
    Option("--output", "-o", help=".csv, .tsv, .json or .parquet; .pdb or .cif for the B column."),
]
