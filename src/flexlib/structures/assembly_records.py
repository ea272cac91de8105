"""Assemblies as a file's header states them, in REMARK 350 or ``pdbx_struct_assembly_gen``.

gemmi reads these too, but keeps only the first factor of a product such as ``(1-60)(61-88)``, and
nothing of the oldest PDB files.
"""

import math
import re
from collections import defaultdict
from typing import NamedTuple

import gemmi
import numpy as np

from flexlib.structures.chain import Structure
from flexlib.structures.records import cif_rows, pdb_remark, polymer_ids

MAX_PLACEMENTS = 100_000  # chains in one assembly; the largest capsids have about 10,000
IDENTITY = np.eye(4)

_RIGID_TOLERANCE = 0.05  # matrices are printed to a few decimals, and some were fitted
_FARTHEST = 1e5  # Å
_CIF_MATRIX = [
    [f"matrix[{i}][1]", f"matrix[{i}][2]", f"matrix[{i}][3]", f"vector[{i}]"] for i in "123"
]


class Generator(NamedTuple):
    """Author's chain ids, and the operators that place each of them, shape (k, 4, 4).

    `labels` is None for every chain in the file.
    """

    labels: tuple[str, ...] | None
    operators: np.ndarray


class Assembly(NamedTuple):
    """One assembly. If it cannot be read it has no generators, and `problem` says why.

    `absent` lists mmCIF's ids of chains that it names and that have no atoms.
    """

    name: str
    generators: list[Generator]
    problem: str = ""
    absent: tuple[str, ...] = ()


def read_assemblies(structure: Structure) -> list[Assembly]:
    """The file's assemblies, in its order."""
    if remark := pdb_remark(structure, 350):
        return _from_remark(remark)
    if structure.block is not None:
        return _from_cif(structure)
    return _from_gemmi(structure)


def _from_gemmi(structure: Structure) -> list[Assembly]:
    """The assemblies of a structure in memory, of whose file nothing else is left."""
    author_ids = polymer_ids(structure)
    assemblies = []
    for assembly in structure.parsed.assemblies if structure.parsed is not None else []:
        generators = []
        for generator in assembly.generators:
            mapped = [author_ids[asym] for asym in generator.subchains if asym in author_ids]
            operators = [as_matrix(operator.transform) for operator in generator.operators]
            labels = tuple(dict.fromkeys([*generator.chains, *mapped]))
            generators.append(Generator(labels, np.array(operators or [IDENTITY])))
        assemblies.append(Assembly(assembly.name, generators))
    return assemblies


def as_matrix(transform: gemmi.Transform) -> np.ndarray:
    """One of gemmi's transforms as a homogeneous 4 by 4 matrix."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = transform.mat.tolist(), transform.vec.tolist()
    return matrix


def _from_remark(remark: str) -> list[Assembly]:
    preamble, *numbered = re.split(r"BIOMOLECULE: *([^\s,]+)", remark)
    blocks = list(zip(numbered[::2], numbered[1::2], strict=True))
    if not blocks and "BIOMT" in preamble:
        blocks = [("1", preamble)]
    assemblies = []
    for name, block in blocks:
        try:
            assemblies.append(Assembly(name, _remark_generators(block)))
        except ValueError as problem:
            assemblies.append(Assembly(name, [], str(problem)))
    return assemblies


def _remark_generators(block: str) -> list[Generator]:
    parts = block.split("APPLY THE FOLLOWING TO")
    generators = []
    for part in parts[1:] or parts:
        operators = _biomt(part)
        lists = re.findall(r"CHAINS?:(.*)", part)
        words = re.split(r"[\s,;]+", " ".join(lists))
        labels = ["" if word == "NULL" else word for word in words if word]
        if labels:
            generators.append(Generator(tuple(dict.fromkeys(labels)), operators))
        else:  # the oldest files name no chains, and leave the identity unsaid
            generators.append(Generator(None, np.concatenate([IDENTITY[None], operators])))
    _check_size(sum(len(g.operators) * len(g.labels or "A") for g in generators))
    return generators


def _biomt(text: str) -> np.ndarray:
    rows = re.findall(r"BIOMT(\d) *\d+(.*)", text)
    if not rows:
        raise ValueError("it has no operators")
    # Wide numbers run into each other, so they are not split at spaces.
    numbers = [re.findall(r"[-+]?\d*\.?\d+(?:[Ee][-+]?\d+)?", row)[:4] for _, row in rows]
    in_order = "".join(index for index, _ in rows) == "123" * (len(rows) // 3)
    if not in_order or any(len(row) < 4 for row in numbers):
        raise ValueError("an operator is incomplete")
    return _rigid_operators(np.array(numbers, float).reshape(-1, 3, 4))


def _from_cif(structure: Structure) -> list[Assembly]:
    recipes = defaultdict(list)
    for row in cif_rows(structure, "pdbx_struct_assembly_gen"):
        recipes[row.get("assembly_id", "1")].append(row)
    if not recipes:
        return []
    table = {row.get("id", ""): row for row in cif_rows(structure, "pdbx_struct_oper_list")}
    author_ids = polymer_ids(structure)
    polymers = {row.get("entity_id") for row in cif_rows(structure, "entity_poly")}
    asyms = cif_rows(structure, "struct_asym")
    absent = {row.get("id") for row in asyms if row.get("entity_id") in polymers} - set(author_ids)

    assemblies = []
    for name, rows in recipes.items():
        generators, lacking, placements = [], [], 0
        try:
            for row in rows:
                ids = re.split(r"[\s,]+", row.get("asym_id_list", "").strip())
                lacking += [asym for asym in ids if asym in absent]
                labels = tuple(dict.fromkeys(author_ids[i] for i in ids if i in author_ids))
                if labels:
                    factors = _factors(row.get("oper_expression", ""))
                    placements += len(labels) * math.prod(map(len, factors))
                    _check_size(placements)
                    generators.append(Generator(labels, _product(factors, table)))
            assemblies.append(Assembly(name, generators, absent=tuple(lacking)))
        except ValueError as problem:
            assemblies.append(Assembly(name, [], str(problem)))
    return assemblies


def _factors(expression: str) -> list[list[str]]:
    """The operators' ids in each factor of an expression.

    >>> _factors("(X0)(1-3,7)")
    [['X0'], ['1', '2', '3', '7']]
    """
    factors = []
    for factor in re.findall(r"[^()]+", re.sub(r"\s", "", expression)):
        ids: list[str] = []
        for item in factor.split(","):
            if ends := re.fullmatch(r"(\d{1,18})-(\d{1,18})", item):
                numbers = range(int(ends[1]), int(ends[2]) + 1)
                _check_size(len(ids) + len(numbers))
                ids += map(str, numbers)
            else:
                ids.append(item)
        factors.append(ids)
    if not factors or not all(factors):
        raise ValueError("it has no operators")
    return factors


def _product(factors: list[list[str]], table: dict[str, dict[str, str]]) -> np.ndarray:
    """Every combination of one operator from each factor. The last factor acts first."""
    product = IDENTITY[None]
    for ids in factors:
        try:
            rows = [[[float(table[i][tag]) for tag in row] for row in _CIF_MATRIX] for i in ids]
        except (KeyError, ValueError):
            raise ValueError("an operator is absent or incomplete") from None
        product = (product[:, None] @ _rigid_operators(np.array(rows))).reshape(-1, 4, 4)
    return product


def _rigid_operators(rows: np.ndarray) -> np.ndarray:
    """Homogeneous matrices from their first three rows, unless one would distort or mirror."""
    rotation = rows[:, :, :3]
    if not (np.abs(rows) < _FARTHEST).all():
        raise ValueError("an operator has absurd numbers")
    distortion = np.abs(rotation @ rotation.transpose(0, 2, 1) - IDENTITY[:3, :3]).max()
    if distortion > _RIGID_TOLERANCE or (np.linalg.det(rotation) < 0).any():
        raise ValueError("an operator is no rotation")
    operators = np.tile(IDENTITY, (len(rows), 1, 1))
    operators[:, :3] = rows
    return operators


def _check_size(placements: int) -> None:
    if placements > MAX_PLACEMENTS:
        raise ValueError(f"it has over {MAX_PLACEMENTS:,} chains")
