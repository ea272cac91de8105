"""How far does each residue of a protein move, in Å? Answered from one static structure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flexlib.chapters.study import study
    from flexlib.corpora.building import corpus
    from flexlib.corpora.corpus import Corpus, open_corpus
    from flexlib.descriptors.table import features
    from flexlib.io.errors import FlexlibError
    from flexlib.io.files import example
    from flexlib.models.model import Model
    from flexlib.models.store import load_model
    from flexlib.prediction.batch import predict_many
    from flexlib.prediction.motions import Motions, motions
    from flexlib.prediction.structure import predict
    from flexlib.reporting.report import report
    from flexlib.structures.chain import Chain, Structure
    from flexlib.structures.reader import read_structure
    from flexlib.training.train import train
    from flexlib.trajectories.measuring import rmsf

__version__ = "0.2.0"
__all__ = [
    "Chain",
    "Corpus",
    "FlexlibError",
    "Model",
    "Motions",
    "Structure",
    "corpus",
    "example",
    "features",
    "load_model",
    "motions",
    "open_corpus",
    "predict",
    "predict_many",
    "read_structure",
    "report",
    "rmsf",
    "study",
    "train",
]

# Each name loads on first use, so that a prediction never pays for the book's libraries.
_HOMES = {
    "Chain": "structures.chain",
    "Corpus": "corpora.corpus",
    "FlexlibError": "io.errors",
    "Model": "models.model",
    "Motions": "prediction.motions",
    "Structure": "structures.chain",
    "corpus": "corpora.building",
    "example": "io.files",
    "features": "descriptors.table",
    "load_model": "models.store",
    "motions": "prediction.motions",
    "open_corpus": "corpora.corpus",
    "predict": "prediction.structure",
    "predict_many": "prediction.batch",
    "read_structure": "structures.reader",
    "report": "reporting.report",
    "rmsf": "trajectories.measuring",
    "study": "chapters.study",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'flexlib' has no attribute {name!r}")
    return getattr(import_module(f"flexlib.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
