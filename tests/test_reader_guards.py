"""What holds of the reader for any input: no residue is lost in silence, and damage is no crash."""

import struct
import warnings

import numpy as np
import pytest
from helpers import ATOMS, CHAIN, UBIQUITIN, as_cif, as_gro, copy, keys, models, name, number, put
from hypothesis import given, settings
from hypothesis import strategies as st

from flexlib import FlexlibError, read_structure
from flexlib.structures.chain import join
from flexlib.structures.choosing import select_chains

PIECES = st.fixed_dictionaries(
    {
        "label": st.sampled_from("AAB  "),
        "segment": st.sampled_from(["    ", "    ", "PROA", "PROB"]),
        "offset": st.sampled_from([0, 0, 76, 100, -30, 9950]),
        "period": st.sampled_from([1000, 1000, 40, 1]),
        "absent": st.sets(st.integers(1, 76), max_size=6),
        "ters": st.sets(st.integers(1, 76), max_size=3),
        "unknown": st.sets(st.integers(1, 76), max_size=2),
        "trace": st.booleans(),
        "ending": st.sampled_from([[], ["TER"], ["TER", "END"]]),
    }
)


def piece_lines(place, label, segment, offset, period, absent, ters, unknown, trace, ending):
    lines = []
    for line in copy(label, (27 * place, 0, 0)):
        resnum = number(line)
        if resnum in absent or (trace and name(line) != "CA"):
            continue
        if resnum in ters and name(line) == ("CA" if trace else "N") and lines:
            lines.append("TER")
        line = put(line, 17, "ZZZ") if resnum in unknown else line
        written = (resnum - 1) % period + 1 + offset
        lines.append(put(put(line, 22, f"{min(written, written % 10_000):4}"), 72, segment))
    return lines + ending


@settings(max_examples=120)
@given(st.lists(PIECES, min_size=1, max_size=3))
def test_every_amino_acid_has_a_distinct_key_or_a_note(tmp_path_factory, pieces):
    lines = [line for place, piece in enumerate(pieces) for line in piece_lines(place, **piece)]
    path = tmp_path_factory.mktemp("keys") / "x.pdb"
    path.write_text("\n".join([*lines, "END"]))
    read = read_structure(path)
    body = join(read.chains)
    assert len(set(keys(body))) == len(body)

    counts = [note for note in read.notes if note.startswith("no rows for")]
    noted = sum(int(word) for note in counts for word in note.split() if word.isdigit())
    assert noted <= sum(len(piece["absent"] | piece["unknown"] | piece["ters"]) for piece in pieces)
    if read.models == 1:
        assert len(body) + noted == sum(name(line) == "CA" for line in lines)
    else:
        assert f"used the first of {read.models} models" in select_chains(read)[1]


def pcz():
    """Ubiquitin's C-alpha atoms, moving along one vector in four frames."""
    header = struct.pack("<4s80s3i2f3i", b"PCZ4", b"", 76, 4, 1, 1, 1, 3, 0, 1)
    atoms = [
        struct.pack("<i4si3s1s", i, b" CA ", i, resname.encode(), b"A")
        for i, resname in enumerate(CHAIN.resname, 1)
    ]
    numbers = np.r_[CHAIN.ca.ravel(), np.full(228, 228**-0.5), 1, -1, 1, -1, 1]
    return b"".join([header, *atoms, numbers.astype("<f4").tobytes()])


SOUND = {
    "x.pdb": UBIQUITIN.read_bytes(),
    "models.pdb": "\n".join(models(ATOMS[:200], copy("A", (20, 0, 0))[:200])).encode(),
    "x.cif": as_cif(),
    "x.gro": "\n".join(as_gro(ATOMS, (60, 60, 60))).encode(),
    "x.pcz": pcz(),
}
JUNK = [b"\n", b" ", b"0", b"-", b".", b"A", b"?", b"*", b"\0", b"\xff", b"9e99", b"nan", b"\t"]
JUNK += [b"\nTER\n", b"\nEND\n", b"\nMODEL\n", b"\nATOM", b"\nCRYST1 ", b"\xff\xff\xff\x7f"]


def damaged(content, rng):
    at = rng.integers(len(content)) if rng.random() < 0.8 else rng.integers(120)
    junk = JUNK[rng.integers(len(JUNK))]
    removed = rng.choice([len(junk), len(junk), 0, rng.integers(200), len(content)])
    return content[:at] + junk + content[at + removed :]


@pytest.mark.parametrize("file", SOUND)
def test_damage_gives_sound_chains_or_one_line(file, save, rounds=200):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(rounds):
        path = save(damaged(SOUND[file], rng), file)
        try:
            with warnings.catch_warnings(action="error"):
                body = join(read_structure(path).chains)
        except FlexlibError as error:
            assert str(error).startswith(str(path)) and str(error).isprintable()
            outcomes.append("refused")
        else:
            assert np.isfinite(body.ca).all() and len(set(keys(body))) == len(body)
            outcomes.append("read")
    assert min(outcomes.count("read"), outcomes.count("refused")) > rounds / 10
