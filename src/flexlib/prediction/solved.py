"""One molecule, solved once. Its profile, modes and domains are all views of that network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flexlib.elastic.solver import Network
from flexlib.elastic.superposition import Fit
from flexlib.elastic.threads import threads_for
from flexlib.io.errors import FlexlibError
from flexlib.models.model import Model
from flexlib.models.solution import Estimate, Solution
from flexlib.prediction.fits import (
    default_fit,
    fit_on_groups,
    selected_residues,
    superposed_network,
    whole_fit,
)
from flexlib.prediction.options import NAMED_FITS, Options
from flexlib.structures.chain import Chain, Structure
from flexlib.structures.contacts import connected_parts
from flexlib.structures.context.select import select_molecules
from flexlib.structures.molecule import SelectedMolecule, main_molecule


@dataclass(frozen=True, eq=False)
class Task:
    """A molecule, and how it is to be superposed.

    Attributes
    ----------
    scope
        The residues of the molecule that are superposed together; the others only hold them.
    fit_name
        "default", "selection" or one of `NAMED_FITS`.
    selected
        For a selection, a mask of the residues to fit on.
    """

    molecule: SelectedMolecule
    scope: np.ndarray
    fit_name: str = "default"
    selected: np.ndarray | None = None

    def superposition(self) -> Fit:
        """The fit, as far as it is known before the network is: that on domains starts from it."""
        molecule = self.molecule
        if self.selected is not None:
            return Fit.on(self.selected)
        units = molecule.chain.parts()
        if self.fit_name != "chain":
            units = [self.scope, *(own for own in units if not self.scope[own].any())]
        if self.fit_name == "all":
            return whole_fit(molecule, units)
        return default_fit(molecule, units)


@dataclass(frozen=True, eq=False)
class SolvedMolecule:
    """A model's solution for a task. Arrays have a row for each residue of the molecule."""

    task: Task
    solution: Solution

    @property
    def molecule(self) -> SelectedMolecule:
        """What was solved."""
        return self.task.molecule

    @cached_property
    def fit(self) -> Fit:
        """What each residue is superposed on."""
        start = self.task.superposition()
        if self.task.fit_name != "domain":
            return start
        group = np.where(self.task.scope, start.group.max() + 1 + self.domains, start.group)
        groups = [np.flatnonzero(start.fitted & (group == k)) for k in set(group[start.fitted])]
        return fit_on_groups(self.molecule.chain, groups)

    @cached_property
    def network(self) -> Network:
        """The springs under that fit."""
        trusted = self.fit.fitted
        if self.task.fit_name == "selection":
            trusted = trusted | self.molecule.ordered
        return superposed_network(self._springs(), self.molecule, self.fit, trusted)

    @cached_property
    def core(self) -> np.ndarray:
        """Indices of the residues whose modes count: the ordered ones in the task's scope."""
        ordered = self.task.scope & self.molecule.ordered
        return np.flatnonzero(ordered if ordered.any() else self.task.scope)

    @cached_property
    def domains(self) -> np.ndarray:
        """Each residue's rigid domain, from 0, whatever the fit. A loose one takes the nearest."""
        from flexlib.elastic.domains import rigid_domains

        parts = Task(self.molecule, self.task.scope).superposition()
        nodes = np.flatnonzero(parts.fitted & self.task.scope)
        if len(nodes) == 0:  # a short peptide
            return np.zeros(len(self.molecule.chain), int)
        domain = rigid_domains(self._springs().superposed(parts), nodes, parts.group[nodes])
        groups = [nodes[domain == label] for label in range(domain.max() + 1)]
        return fit_on_groups(self.molecule.chain, groups).group

    def estimate(self) -> Estimate:
        """RMSF and its interval under the fit."""
        residues = len(self.molecule.chain)
        with threads_for(residues):
            if self.solution.network is None:
                return self.solution.estimate()
            return self.solution.estimate(self.network.variance()[:residues])

    def at_rows(self, values: np.ndarray) -> np.ndarray:
        """Values of the molecule's residues, for the rows of its table; NaN where there is none."""
        index = self.molecule.row_index
        found = values[index].astype(float)
        found[index < 0] = np.nan
        return found

    def _springs(self) -> Network:
        if self.solution.network is None:
            raise FlexlibError("this model has no springs, and so no covariance")
        return self.solution.network


def plan_tasks(
    structure: Structure, model: Model, options: Options
) -> tuple[list[Task], list[str]]:
    """The molecules that the options ask for, each with its fit, and notes on what was taken."""
    molecules, notes = select_molecules(
        structure,
        chain=options.chain,
        alone=options.alone,
        together=options.together,
        assembly=options.assembly,
        select=options.select,
        missing=options.missing,
        context=model.context,
    )
    if options.fit is None or options.fit in NAMED_FITS:
        return [Task(m, _scope(m, options), options.fit or "default") for m in molecules], notes
    pairs = zip(molecules, selected_residues(molecules, options.fit, structure.source), strict=True)
    return [Task(m, _scope(m, options), "selection", mask) for m, mask in pairs], notes


def _scope(molecule: SelectedMolecule, options: Options) -> np.ndarray:
    """The chains named by ``--chain``; else all, but for the copies around a huge molecule."""
    part = molecule.chain.part
    if options.chain:
        return np.isin(part, part[molecule.row_index[molecule.row_index >= 0]])
    return np.isin(part, part[molecule.fitted | ~molecule.copy])


def main_task(tasks: list[Task]) -> Task:
    """That of the molecule which holds the largest chosen chain."""
    molecule = main_molecule([task.molecule for task in tasks])
    return next(task for task in tasks if task.molecule is molecule)


def bare_tasks(body: Chain) -> list[tuple[np.ndarray, Task]]:
    """A mask and a task for each connected piece of a body, as it stands and fitted whole."""
    pieces = []
    for rows in connected_parts(body):
        piece = SelectedMolecule.as_it_stands(body if rows.all() else body[rows])
        pieces.append((rows, Task(piece, np.ones(len(piece.chain), bool), "all")))
    return pieces


def split_task(task: Task, model: Model) -> list[tuple[np.ndarray, Task]]:
    """What `model` can solve as one network, each with a mask of its rows in the task's table."""
    if model.context:
        return [(np.ones(len(task.molecule.rows), bool), task)]
    return bare_tasks(task.molecule.chain)


def solve(task: Task, model: Model) -> SolvedMolecule:
    """Run the model, and factor its network."""
    with threads_for(len(task.molecule.chain)):
        return SolvedMolecule(task, model.solve(task.molecule))
