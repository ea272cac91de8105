"""The table of the study's steps.

A step is a function from `StudyData` to named tables. It has the step's name, and lives in the
module given here, which is imported only when the step runs. It raises `MissingInputError` if the
data lacks what it needs. A table whose name starts with an underscore holds per-residue MD values:
it is published only as a picture, if figures.py draws it. If the module has a dict `SETTINGS`,
that is recorded with the results.
"""

from typing import NamedTuple


class Step(NamedTuple):
    """`module` is relative to this package. A `slow` step runs only when asked for."""

    chapter: int
    module: str
    slow: bool = False


STEPS = {
    "curation": Step(1, "dataset_curation"),
    "definitions": Step(2, "fluctuation_definitions"),
    "correlations": Step(3, "feature_correlations"),
    "sets": Step(4, "svr_feature_search"),
    "search": Step(4, "svr_feature_search"),
    "tuning": Step(4, "svr_feature_search"),
    "networks": Step(5, "gnm_comparison"),
    "bfactors": Step(6, "bfactor_rescaling"),
    "examples": Step(6, "bfactor_rescaling"),
    "nmr": Step(7, "nmr_comparison"),
    "nmr_md": Step(7, "nmr_comparison"),
    "comparison": Step(8, "beyond_the_paper.comparison"),
    "crossval": Step(8, "beyond_the_paper.crossval", slow=True),
    "motion": Step(8, "beyond_the_paper.motion", slow=True),
    "ablation": Step(8, "beyond_the_paper.ablation", slow=True),
    "crystals": Step(10, "the_molecule"),
}
