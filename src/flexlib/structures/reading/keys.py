"""Making the key of every residue distinct, where the file's own ids and numbers are not."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count, product
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np

from flexlib.structures.chain import Chain, short_list


def distinct_keys(
    chains: Sequence[Chain], segments: Sequence[str], taken: Collection[str]
) -> tuple[list[Chain], list[str]]:
    """Chains in which no two residues share an id, a number and an insertion code; and notes.

    `segments` has each chain's segment id. New chain ids avoid those that are `taken`.
    """
    recoded = [_without_repeats(chain) for chain in chains]
    changed = [
        new.spans((new.icode != old.icode) | (new.resnum != old.resnum), 3)
        for old, new in zip(chains, recoded, strict=True)
        if new is not old
    ]
    notes = []
    if changed:
        notes.append(
            f"residue numbers repeat within a chain, so these are new: {short_list(changed)}"
        )

    old_labels = [str(chain.label[0]) for chain in recoded]
    new_labels = _distinct_labels(recoded, _segment_labels(old_labels, segments, taken), taken)
    renamed = []
    for index, (old, new) in enumerate(zip(old_labels, new_labels, strict=True)):
        if new != old:
            recoded[index] = replace(recoded[index], label=np.full(len(recoded[index]), new))
            renamed.append(f"{new} (was {old or 'blank'})")
    if renamed:
        notes.append(f"chains that share an id are told apart as {short_list(renamed)}")
    return recoded, notes


def _numbers(chain: Chain) -> list[tuple[int, str]]:
    return list(zip(chain.resnum.tolist(), chain.icode.tolist(), strict=True))


def _without_repeats(chain: Chain) -> Chain:
    """Give a repeated number an insertion code or, if those run out, number the chain afresh."""
    numbers = _numbers(chain)
    used, seen = set(numbers), set()
    if len(used) == len(numbers):
        return chain
    icodes = []
    for number, icode in numbers:
        if (number, icode) in seen:
            icode = next((code for code in ascii_uppercase if (number, code) not in used), "")
            if not icode:
                resnum = chain.resnum[0] + np.arange(len(chain))
                return replace(chain, resnum=resnum, icode=np.full(len(chain), ""))
        seen.add((number, icode))
        used.add((number, icode))
        icodes.append(icode)
    return replace(chain, icode=np.array(icodes))


def _segment_labels(
    labels: Sequence[str], segments: Sequence[str], taken: Collection[str]
) -> list[str]:
    """Name by their segment ids the chains that only those tell apart."""
    segments_per_label = Counter(label for label, _ in set(zip(labels, segments, strict=True)))
    return [
        segment if segment and segments_per_label[label] > 1 and segment not in taken else label
        for label, segment in zip(labels, segments, strict=True)
    ]


def _distinct_labels(
    chains: Sequence[Chain], labels: Sequence[str], taken: Collection[str]
) -> list[str]:
    """Give a free id to each chain whose keys an earlier one has. Blank ids then all get one."""
    if len(set(labels)) == len(labels):
        return list(labels)
    seen: dict[str, set[tuple[int, str]]] = {label: set() for label in labels}
    collides = []
    for chain, label in zip(chains, labels, strict=True):
        collides.append(not seen[label].isdisjoint(_numbers(chain)))
        seen[label].update(_numbers(chain))
    name_blanks = any(hit and not label for hit, label in zip(collides, labels, strict=True))
    free = _free_labels({*taken, *labels})
    return [
        next(free) if hit or (name_blanks and not label) else label
        for hit, label in zip(collides, labels, strict=True)
    ]


def _free_labels(taken: Collection[str]) -> Iterator[str]:
    """Chain ids, the shortest first, since the PDB format has room for one letter."""
    for length in count(1):
        for letters in product(ascii_uppercase + ascii_lowercase + digits, repeat=length):
            if "".join(letters) not in taken:
                yield "".join(letters)
