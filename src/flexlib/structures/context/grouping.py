"""Which subunits of a file belong together: by its assembly records, or else by contact."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from flexlib.io.errors import FlexlibError
from flexlib.structures.assembly_records import Assembly
from flexlib.structures.chain import MAX_RESIDUES, Structure, short_list
from flexlib.structures.context.assemblies import AssemblyBuilder, Expansion
from flexlib.structures.context.missing import words
from flexlib.structures.context.subunits import (
    Group,
    Placement,
    Subunit,
    contacts,
    split_by_contact,
)

_MOST_REMARKS = 8


def group_by_contact(subunits: list[Subunit], notes: list[str]) -> list[Group]:
    """Subunits that touch where the file has them, as one molecule."""
    if not subunits:
        return []
    sets = _split([Placement(subunit) for subunit in subunits], notes)
    return [Group(placements) for placements in sets]


def group_by_records(
    structure: Structure,
    assemblies: list[Assembly],
    subunits: list[Subunit],
    wanted: str | None,
    notes: list[str],
) -> list[Group]:
    """Each subunit in the first assembly that holds it, or only those of the `wanted` assembly."""
    if wanted is not None:
        assemblies = [_find(assemblies, wanted, structure.source)]
    if not assemblies or not subunits:
        return group_by_contact(subunits, notes)

    builder, unlisted = AssemblyBuilder(structure, subunits), _Unlisted(subunits)
    expansions: list[tuple[Assembly, Expansion]] = []
    remarks = []
    for assembly in assemblies:
        if not unlisted.free:
            break
        if assembly.problem:
            remarks.append(f"assembly {assembly.name} cannot be read: {assembly.problem}")
            unlisted.records_hold = False
            continue
        expansion = builder.expand(assembly)
        if not expansion.placements:
            unlisted.records_hold = False
        placements = unlisted.claim(expansion.placements)
        if not all(placement.is_copy for placement in placements):
            expansions.append((assembly, expansion._replace(placements=placements)))
    if not expansions and not any(assembly.problem for assembly in assemblies):
        notes.append("the assembly records name no chain that the file has, and were not used")

    groups = []
    for assembly, expansion in expansions:
        groups += _assembly_groups(assembly.name, expansion, unlisted, remarks)
    notes += remarks[:_MOST_REMARKS]
    if len(remarks) > _MOST_REMARKS:
        notes.append(f"{len(remarks) - _MOST_REMARKS} more notes on assemblies are not shown")
    if wanted is not None:
        return groups
    return groups + unlisted.remaining_groups(notes)


def usable_assemblies(assemblies: list[Assembly], subunits: list[Subunit]) -> list[str]:
    """The ids of the assemblies that hold any of `subunits`."""
    present = {subunit.label for subunit in subunits}
    return [
        assembly.name
        for assembly in assemblies
        if any(labels is None or present & set(labels) for labels, _ in assembly.generators)
    ]


def _find(assemblies: list[Assembly], wanted: str, source: str) -> Assembly:
    for assembly in assemblies:
        if assembly.name.lower() == wanted.lower():
            if assembly.problem:
                problem = assembly.problem
                raise FlexlibError(f"{source}: assembly {wanted} cannot be read: {problem}")
            return assembly
    have = short_list([assembly.name for assembly in assemblies], 30) or "no assembly records"
    raise FlexlibError(f"{source}: no assembly {wanted[:40]!r}; it has {have}")


class _Unlisted:
    """The subunits that no assembly has taken yet."""

    def __init__(self, subunits: list[Subunit]) -> None:
        self.subunits = subunits
        self.free = dict.fromkeys(subunits)
        self.listed: list[Subunit] = []
        self.records_hold = True

    def claim(self, placements: list[Placement]) -> list[Placement]:
        """Take an assembly's subunits. Those that an earlier one took become its context."""
        own = [p for p in placements if not p.is_copy and p.subunit in self.free]
        taken = [p for p in placements if p.is_copy or p.subunit not in self.free]
        for placement in own:
            del self.free[placement.subunit]
            self.listed.append(placement.subunit)
        return own + [placement._replace(is_copy=True) for placement in taken]

    @cached_property
    def _neighbours(self) -> dict[Subunit, list[Subunit]]:
        neighbours = defaultdict(list)
        for a, b in contacts([Placement(subunit) for subunit in self.subunits]):
            neighbours[self.subunits[a]].append(self.subunits[b])
            neighbours[self.subunits[b]].append(self.subunits[a])
        return neighbours

    @cached_property
    def _listed_words(self) -> set[str]:
        sequences = {subunit.sequence for subunit in self.listed}
        return {word for sequence in sequences for word in words(sequence)} | sequences

    def _is_new(self, subunit: Subunit) -> bool:
        """Whether it is no listed subunit's twin, though other residues of it may be resolved."""
        own = words(subunit.sequence) or [subunit.sequence]
        return 2 * sum(word in self._listed_words for word in own) < len(own)

    def _adopt(
        self, members: list[Subunit], may_join: Callable[[Subunit], bool]
    ) -> list[Placement]:
        """Take the free subunits that touch `members`, or touch those in turn."""
        joined, queue = [], list(members)
        while queue and self.free:
            member = queue.pop()
            for other in self._neighbours[member]:
                if other in self.free and may_join(other):
                    del self.free[other]
                    joined.append(Placement(other))
                    queue.append(other)
        return joined

    def join(self, members: list[Subunit], any_sequence: bool) -> list[Placement]:
        """Take what the user docked on an assembly, or its record forgot."""

        def may_join(subunit: Subunit) -> bool:
            if any_sequence or self._is_new(subunit):
                return True
            rivals = [other for other in self._neighbours[subunit] if other in self.free]
            return subunit.is_peptide and not any(other.is_fold for other in rivals)

        return self._adopt(members, may_join)

    def remaining_groups(self, notes: list[str]) -> list[Group]:
        """Further instances of a listed chain are lattice neighbours, and go each on its own.

        They keep the peptides and strands that they bind.
        """
        folds = [subunit for subunit in self.free if subunit.is_fold]
        twins = [fold for fold in folds if self.records_hold and not self._is_new(fold)]
        if twins:
            names = short_list([twin.name for twin in twins])
            notes.append(f"chains that no assembly lists were kept apart from the others: {names}")
        groups = []
        for twin in twins:
            del self.free[twin]
            bound = self._adopt([twin], lambda other: not other.is_fold)
            groups += [Group(found) for found in _split([Placement(twin), *bound], notes)]
        return groups + group_by_contact(list(self.free), notes)


def _assembly_groups(
    name: str, expansion: Expansion, unlisted: _Unlisted, notes: list[str]
) -> list[Group]:
    """The molecules of one assembly, with what the file has added to it."""
    own = [placement for placement in expansion.placements if not placement.is_copy]
    copies = [placement for placement in expansion.placements if placement.is_copy]
    sets = _split(own + copies, notes)
    kept = sum(placement.is_copy for placements in sets for placement in placements)

    # Once the record has proved wrong, its silence about a chain means nothing.
    edited = bool(expansion.absent) or expansion.stale or (bool(copies) and not kept)
    if added := unlisted.join([placement.subunit for placement in own], any_sequence=edited):
        sets = _split(own + added + copies, notes)
        kept = sum(placement.is_copy for placements in sets for placement in placements)
        names = short_list([placement.subunit.name for placement in added])
        notes.append(f"chains that assembly {name} does not list join what they touch: {names}")
    if expansion.written_out:
        names = short_list(expansion.written_out)
        notes.append(f"the file already holds symmetry copies of assembly {name}, as {names}")
    if expansion.absent:
        absent = short_list(list(dict.fromkeys(expansion.absent)))
        notes.append(f"assembly {name} lists chains that the file lacks: {absent}")
    if expansion.stale:
        notes.append(
            f"the symmetry operators of assembly {name} make chains collide, so no copies were "
            "built; if the structure was moved or superposed, give the original file"
        )
    elif kept < len(copies):
        notes.append(
            f"left out the symmetry copies of assembly {name} that touch nothing or overlap a "
            f"chain ({len(copies) - kept} of {len(copies)}); the structure may have been edited"
        )
    return [Group(placements, name, expansion.trimmed) for placements in sets]


def _split(placements: list[Placement], notes: list[str]) -> list[list[Placement]]:
    """The sets that hold together and have a subunit of the file's own."""
    sets, overlapping = split_by_contact(placements)
    if names := [placement.subunit.name for placement in overlapping if not placement.is_copy]:
        notes.append(f"chains that overlap others were kept apart from them: {short_list(names)}")
    return [found for found in sets if not all(placement.is_copy for placement in found)]


def within_size_limit(group: Group) -> list[Group]:
    """The group itself or, past the size limit, each of its chains among its neighbours."""
    if group.residues <= MAX_RESIDUES:
        return [group]
    placements = group.placements
    sizes = [Group([placement]).residues for placement in placements]
    neighbours = defaultdict(set)
    for a, b in contacts(placements).tolist():
        neighbours[a].add(b)
        neighbours[b].add(a)
    groups = []
    for index, placement in enumerate(placements):
        if placement.is_copy or not placement.subunit.is_protein:
            continue
        members, total = [placement], sizes[index]
        for other in sorted(neighbours[index]):
            if total + sizes[other] <= MAX_RESIDUES:
                members.append(placements[other]._replace(is_copy=True))
                total += sizes[other]
        groups.append(Group(members, group.assembly, trimmed=True))
    return groups
