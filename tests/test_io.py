import csv
import gzip
import io
import os
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import UBIQUITIN
from hypothesis import given
from hypothesis import strategies as st

import flexlib
from flexlib import FlexlibError
from flexlib.io import files
from flexlib.io.files import atomic_write, check_output, read_text, stem, write_text
from flexlib.io.ids import cache_folder, resolve_source
from flexlib.io.tables import read_sheet, write_tables


def test_a_failed_write_leaves_the_old_file(save):
    path = save(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and len(list(path.parent.iterdir())) == 1


def test_a_link_is_written_through(save, link, tmp_path):
    target = save(b"old")
    write_text(link(tmp_path / "link.txt", target), "new")
    assert target.read_text() == "new" and (tmp_path / "link.txt").is_symlink()
    with pytest.raises(FlexlibError, match="also an input"):
        check_output(tmp_path / "link.txt", [target])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_only_a_plain_file_is_ever_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(FlexlibError, match="a folder or a device"):
        write_text(tmp_path / "pipe.csv", "text")
    assert (tmp_path / "pipe.csv").is_fifo()


def test_the_home_folder_is_expanded(home, monkeypatch):
    write_text("~/a.txt.gz", "Å")
    assert read_text("~/a.txt.gz") == "Å" and resolve_source("~/a.txt.gz") == home / "a.txt.gz"
    for output, source in ("~/a.txt.gz", home / "a.txt.gz"), (home / "a.txt.gz", "~/a.txt.gz"):
        with pytest.raises(FlexlibError, match="also an input"):
            check_output(output, [source])
    monkeypatch.setenv("FLEXLIB_CACHE", "~/cache")
    assert cache_folder() == home / "cache" and not os.path.exists("~")


@pytest.mark.parametrize(
    "function",
    [resolve_source, read_text, stem, check_output, flexlib.example, flexlib.open_corpus],
)
@pytest.mark.parametrize(
    "value",
    [
        UBIQUITIN.read_text(),
        UBIQUITIN.read_bytes(),
        "M" * 900,
        "a\0b",
        "",
        None,
        3,
        [UBIQUITIN] * 99,
    ],
    ids=["text", "bytes", "long", "nul", "empty", "none", "number", "list"],
)
def test_what_is_no_path_gets_a_short_error(function, value):
    with pytest.raises(FlexlibError) as error:
        function(value)
    assert len(str(error.value)) < 250 and "\n" not in str(error.value)


def test_a_gzip_bomb_is_refused_at_the_limit(save, monkeypatch):
    monkeypatch.setattr(files, "MAX_TEXT", 3_000_000)
    megabyte = gzip.compress(b" " * 10**6)
    assert len(read_text(save(megabyte * 3, "fits.gz"))) == 3_000_000
    bomb = save(megabyte * 10 + b"reading on would fail here", "bomb.gz")
    for read in read_text, lambda path: read_sheet(path, ["id"], 3_000_000):
        with pytest.raises(FlexlibError, match="past the limit of 3 MB"):
            read(bomb)


def test_short_rows_under_a_wide_header_are_refused_before_they_are_padded(save):
    header = ",".join(["id", *map(str, range(999))])
    with pytest.raises(FlexlibError, match="limit of 20,000 cells"):
        read_sheet(save([header, *"a" * 30], "x.csv"), ["id"], 100_000)


def test_missing_values_are_empty_in_every_format(tmp_path):
    table = {"name": np.array(["", "b"]), "rmsf": np.array([np.nan, 0.5])}
    for name in "t.csv", "t.json", "t.parquet":
        write_tables([table], tmp_path / name)
    assert (tmp_path / "t.csv").read_bytes() == b"name,rmsf\n,\nb,0.5\n"
    assert '{"name": "", "rmsf": null}' in read_text(tmp_path / "t.json")
    assert pq.read_table(tmp_path / "t.parquet")["rmsf"].to_pylist() == [None, 0.5]
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "t.parquet").rmsf, table["rmsf"])


@pytest.mark.parametrize(
    "text",
    [
        "id,trajectory\n1e10,a b.xtc\n",
        "\ufeffID;Trajectory;;\r\n1e10;a b.xtc;;\r\n;;;\r\n",
        'My runs, 2027\n\n"id"\t"trajectory"\n\n"1e10"\t"a b.xtc"',
        "sep=;\n id ; trajectory \r 1e10 ; a b.xtc \r",
    ],
)
def test_sheets_as_people_save_them(text, save):
    sheet = read_sheet(save(text.encode(), "x.csv"), ["trajectory"])
    assert sheet.to_dict("records") == [{"id": "1e10", "trajectory": "a b.xtc"}]


CELL = st.text('aZ1 ,;|"Åéß’–µ', min_size=1, max_size=8).map(str.strip).filter(bool)


@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_any_sheet_reads_back(tmp_path_factory, encoding, rows, delimiter, newline):
    text, path = io.StringIO(), tmp_path_factory.mktemp("sheet") / "x.csv"
    header = "id", "é"  # without it, a few bytes of cp1252 may happen to be UTF-8 too
    csv.writer(text, delimiter=delimiter, lineterminator=newline).writerows([header, *rows])
    path.write_bytes(text.getvalue().encode(encoding))
    assert list(read_sheet(path, ["id"]).itertuples(index=False, name=None)) == rows


@given(st.binary(max_size=12))
def test_junk_after_a_sheet_is_refused_or_leaves_its_rows(tmp_path_factory, junk):
    path, start = tmp_path_factory.mktemp("sheet") / "x.csv", b"id,x\na,1\n"
    path.write_bytes(start)
    expected = read_sheet(path, ["id"])
    path.write_bytes(start + junk)
    try:
        assert read_sheet(path, ["id"]).head(1).equals(expected)
    except FlexlibError as error:
        assert "x.csv" in str(error) and junk.strip()
