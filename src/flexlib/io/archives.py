"""Structures from RCSB and AlphaFold DB. Each is parsed before anything is kept."""

import gzip
import io
import json
import zlib
from dataclasses import dataclass
from typing import Any

import gemmi

from flexlib.io import files
from flexlib.io.download import get
from flexlib.io.errors import FlexlibError, wrap_errors

_CLASSIC_ID_LENGTH = 4
_NOT_A_STRUCTURE = OSError, EOFError, zlib.error, ValueError, RuntimeError, IndexError
_AUTHOR_NUMBERS = [
    "_atom_site.auth_seq_id",
    "_pdbx_poly_seq_scheme.auth_seq_num",
    "_pdbx_poly_seq_scheme.pdb_seq_num",
    "_struct_conf.beg_auth_seq_id",
    "_struct_conf.end_auth_seq_id",
    "_struct_ref_seq.pdbx_auth_seq_align_beg",
    "_struct_ref_seq.pdbx_auth_seq_align_end",
]


def _parse(content: bytes) -> gemmi.cif.Document:
    document = gemmi.cif.read_string(content)
    if not gemmi.make_structure_from_block(document[0])[0].count_atom_sites():
        raise ValueError("no atoms")
    return document


def fetch_pdb_entry(server: str, code: str) -> bytes:
    """A deposited entry, as gzipped mmCIF."""
    name = code.upper() if len(code) == _CLASSIC_ID_LENGTH else code.lower()
    url = f"{server}/download/{name}.cif.gz"
    content = get(url)
    with wrap_errors(url, "did not send a structure", *_NOT_A_STRUCTURE):
        _parse(files.read_limited(gzip.GzipFile(fileobj=io.BytesIO(content)), url, files.MAX_TEXT))
    return content


@dataclass(frozen=True)
class _Record:
    """One model in AlphaFold DB, of the residues `start` to `end` in UniProt's numbering."""

    entry: str
    accession: str
    url: str
    start: int
    end: int
    protein_length: int  # 0 if the record does not tell

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "_Record":
        """The service has two names for most fields, an older and a newer."""
        return cls(
            entry=str(fields.get("modelEntityId") or fields.get("entryId") or ""),
            accession=str(fields.get("uniprotAccession")),
            url=str(fields["cifUrl"]),
            start=int(fields.get("uniprotStart") or fields.get("sequenceStart") or 1),
            end=int(fields.get("uniprotEnd") or fields.get("sequenceEnd") or 0),
            protein_length=len(fields.get("uniprotSequence") or fields.get("sequence") or ""),
        )


def fetch_alphafold_model(server: str, query: str, entry: str | None) -> tuple[str, str]:
    """A model as mmCIF in UniProt's numbering, and a note if it covers part of its protein.

    Without an `entry`, `query` is an accession, and its longest model is taken.
    """
    url = f"{server}/api/prediction/{query}"
    kinds = ValueError, TypeError, KeyError, AttributeError
    with wrap_errors(url, "did not answer with a list of models", *kinds):
        records = [_Record.from_json(fields) for fields in json.loads(get(url))]
    if entry:
        wanted = [record for record in records if record.entry.upper() == entry]
    else:
        wanted = [record for record in records if record.accession == query]  # not its isoforms
    if not wanted:
        raise FlexlibError(f"{entry or query}: AlphaFold DB has no model of exactly this id")
    chosen = max(wanted, key=lambda record: record.end - record.start)

    with wrap_errors(chosen.url, "did not send a structure", *_NOT_A_STRUCTURE):
        document = _parse(get(chosen.url))
        if chosen.start > 1:
            _number_from(chosen.start, document[0])
    siblings = [record for record in records if record.accession == chosen.accession]
    return document.as_string(), _coverage_note(chosen, siblings)


def _number_from(start: int, block: gemmi.cif.Block) -> None:
    """The file of a fragment is numbered from 1, wherever in the protein it starts."""
    shift = start - int(block.find_values(_AUTHOR_NUMBERS[0])[0])
    for tag in _AUTHOR_NUMBERS:
        column = block.find_values(tag)
        for row, number in enumerate(column):
            if number.isdecimal():
                column[row] = str(int(number) + shift)


def _coverage_note(chosen: _Record, siblings: list[_Record]) -> str:
    last = max(max(record.end, record.protein_length) for record in siblings)
    if chosen.start == 1 and (chosen.end >= last or not chosen.end):
        return ""
    note = (
        f"AlphaFold DB's {chosen.entry} covers only residues {chosen.start} to {chosen.end} of "
        f"{chosen.accession}, and is given in UniProt's numbering"
    )
    others = sorted((r for r in siblings if r is not chosen), key=lambda record: record.start)
    if others:
        ranges = ", ".join(f"{r.entry} ({r.start} to {r.end})" for r in others)
        note += f"; for another part, give its id: {ranges}"
    return note
