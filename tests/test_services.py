"""The clients, against a loopback server that behaves, and misbehaves, as the real ones may."""

import gzip
import io
import json
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import gemmi
import numpy as np
import pytest
from helpers import ATOMS, UBIQUITIN, as_cif, cli, number

import flexlib
from flexlib import FlexlibError, example, predict
from flexlib.io.ids import download_notes, resolve_source

ENTRY = "/download/1UBI.cif.gz"
CHAIN_ZIP = "/api/ATLAS/analysis/1ubi_A"
RMSF = flexlib.rmsf(example("md.pdb"), example("md.xtc"), UBIQUITIN)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, span = self.server, self.headers.get("Range")
        server.asked.append((self.path, span))
        fault = server.faults.pop(0) if server.faults else None
        if fault == "stall":
            return time.sleep(0.6)
        if fault == "come back tomorrow":
            self.send_response(429)
            self.send_header("Retry-After", "86400")
            return self.end_headers()
        if isinstance(fault, int) or self.path not in server.files:
            return self.send_error(fault or 404)
        body = b"<html>Sorry</html>" if fault == "page" else server.files[self.path]
        ranged, size = bool(span and server.ranges), len(body)
        self.send_response(206 if ranged else 200)
        if ranged:
            first, last = span.removeprefix("bytes=").split("-")
            body = body[int(first) : int(last or size) + 1]
            self.send_header("Content-Range", f"bytes {first}-{int(first) + len(body) - 1}/{size}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        server.sent += len(body)
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)
        return None


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return buffer.getvalue()


def chain_zip(scale=1.0):
    rows = [f"X\t{v * scale * 0.9}\t{v * scale}\t{v * scale * 1.1}" for v in RMSF.rmsf_mean]
    members = {f"1ubi_A_R{n}.xtc": example("md.xtc").read_bytes() for n in (1, 2, 3)}
    members["1ubi_A.pdb"] = example("md.pdb").read_bytes()
    return archive(
        members | {"1ubi_A_RMSF.tsv": "\n".join(["seq\tRMSF_R1\tRMSF_R2\tRMSF_R3", *rows])}
    )


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        base = f"http://127.0.0.1:{server.server_port}"
        isoforms = [
            {"uniprotAccession": a, "cifUrl": f"{base}/{a}.cif"} for a in ("P0CG48-2", "P0CG48")
        ]
        catalogue = (
            f"PDB\tPDB_resolution\tavg_RMSF\n1ubi_A\t1.8\t{RMSF.rmsf_mean.mean()}\n9zzz_A\t2\t1\n"
        )
        server.asked, server.faults, server.ranges, server.sent = [], [], True, 0
        server.files = {
            ENTRY: gzip.compress(
                as_cif() + b"\n#" + np.random.default_rng(0).bytes(200_000).hex().encode()
            ),
            "/download/2K39.cif.gz": gzip.compress(as_cif(example("2k39_ca.pdb.gz"))),
            "/api/prediction/P0CG48": json.dumps(isoforms).encode(),
            "/P0CG48.cif": as_cif(),
            "/api/parsable?dataset=ATLAS": archive({"x/2024_ATLAS_info.tsv": catalogue}),
            CHAIN_ZIP: chain_zip(),
        }
        for service in "RCSB", "ALPHAFOLD", "ATLAS":
            monkeypatch.setenv(f"FLEXLIB_{service}_URL", base)
        monkeypatch.setenv("FLEXLIB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("flexlib.io.download.PAUSE", 0)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_ids_in_every_form_are_fetched_once(server):
    expected = predict(UBIQUITIN).rmsf
    for name in "1ubi", "1UBI", "pdb_00001ubi", "P0CG48", "p0cg48":
        assert predict(name).rmsf.equals(expected)
    assert [path for path, _ in server.asked] == [ENTRY, "/api/prediction/P0CG48", "/P0CG48.cif"]


def offer_models(server, *ranges):
    """List P0CG48-F1, -F2 and so on. Each file is numbered from 1, as the real ones are."""
    records = []
    for index, (start, end) in enumerate(ranges, 1):
        structure = gemmi.read_structure(str(UBIQUITIN))
        structure.remove_waters()
        del structure[0][0][end - start + 1 :]
        structure.setup_entities()
        server.files[f"/F{index}.cif"] = structure.make_mmcif_document().as_string().encode()
        names = ("entryId", "uniprotStart", "uniprotEnd")
        if index % 2:
            names = ("modelEntityId", "sequenceStart", "sequenceEnd")
        record = dict(zip(names, (f"AF-P0CG48-F{index}", start, end), strict=True))
        url = f"http://127.0.0.1:{server.server_port}/F{index}.cif"
        records.append(record | {"uniprotAccession": "P0CG48", "cifUrl": url})
    server.files["/api/prediction/P0CG48"] = json.dumps(records).encode()


def residue_numbers(name):
    return flexlib.read_structure(name).chains[0].resnum.tolist()


def test_the_whole_protein_wins_over_a_fragment_listed_first(server):
    offer_models(server, (30, 60), (1, 76))
    assert residue_numbers("P0CG48") == list(range(1, 77))
    assert download_notes(resolve_source("P0CG48")) == []


def test_a_fragment_keeps_uniprots_numbering_and_names_its_range(server):
    offer_models(server, (1, 30), (1201, 1276))
    assert residue_numbers("P0CG48") == list(range(1201, 1277))
    server.files.clear()  # the note comes from the cache too
    (note,) = download_notes(resolve_source("P0CG48"))
    assert any(note in said for said in predict("P0CG48").attrs["notes"])
    assert "only residues 1201 to 1276" in note and "AF-P0CG48-F1 (1 to 30)" in note


def test_alphafold_dbs_own_ids(server):
    offer_models(server, (1, 30), (201, 250), (301, 376))
    for name in "AF-P0CG48-F2", "af-p0cg48-f2", "AF-P0CG48-F2-model_v4":
        assert residue_numbers(name) == list(range(201, 251))
    assert "only residues 1 to 30" in download_notes(resolve_source("AF-P0CG48-F1"))[0]
    with pytest.raises(FlexlibError, match="AF-P0CG48-F9: AlphaFold DB has no model"):
        predict("AF-P0CG48-F9")
    with pytest.raises(FlexlibError, match="no such file"):
        predict("AF-P0CG48-F1-model_v4.pdb")


def test_a_download_that_expands_past_the_limit_is_refused(server, monkeypatch, tmp_path):
    monkeypatch.setattr("flexlib.io.files.MAX_TEXT", 2_000_000)
    server.files[ENTRY] = gzip.compress(b" " * 3_000_000)
    with pytest.raises(FlexlibError, match="past the limit of 2 MB"):
        predict("1ubi")
    assert not (tmp_path / "cache").exists()


def test_pauses_double_and_obey_the_server_within_a_bound(server, monkeypatch):
    pauses = []
    monkeypatch.setattr("flexlib.io.download.PAUSE", 1)
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=pauses.append))
    server.faults = [503, 503, "come back tomorrow"]
    resolve_source("1ubi")
    assert pauses == [1, 2, 30]


def test_an_existing_file_wins(server, save, monkeypatch):
    monkeypatch.chdir(save([line for line in ATOMS if number(line) <= 40], "1ubi").parent)
    assert len(predict("1ubi")) == 40 and not server.asked


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("fault", [429, 500, 503, "cut", "stall"])
def test_passing_faults_are_retried(server, fault, ranges, monkeypatch):
    monkeypatch.setenv("FLEXLIB_TIMEOUT", "0.5" if fault == "stall" else "30")
    server.faults, server.ranges = [fault], ranges
    assert len(predict("1ubi")) == 76
    assert bool(server.asked[1][1]) == (fault == "cut")  # and only a cut is resumed


@pytest.mark.parametrize("name", ["1ubi", "P0CG48"])
@pytest.mark.parametrize(
    ("fault", "cause", "tries"),
    [
        (404, "no such entry", 1),
        (503, "HTTP 503", 4),
        ("page", "did not", 1),
        ("cut", "failed 4 times", 4),
    ],
)
def test_lasting_faults_are_named_and_never_cached(server, name, fault, cause, tries, tmp_path):
    server.faults, server.ranges = [fault] * 9, False
    with pytest.raises(FlexlibError, match=cause):
        predict(name)
    assert len(server.asked) == tries
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_no_network_is_one_line_with_the_way_round():
    done = cli("predict", "1e10")
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "1E10" in done.stderr and "give its path" in done.stderr


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("scale", [1, 0.1])
def test_atlas_in_angstrom_or_nm(server, ranges, scale, tmp_path):
    server.ranges, server.files[CHAIN_ZIP] = ranges, chain_zip(scale)
    protein = flexlib.corpus("atlas", tmp_path / "atlas", ["1UBI_A"]).protein("1ubi_A")
    np.testing.assert_allclose(protein.rmsf, RMSF.rmsf_mean, atol=0.001)
    assert protein.chain.crystallographic
    assert (server.sent < len(server.files[CHAIN_ZIP]) / 3) == ranges


def test_atlas_by_the_papers_definition_with_a_failure_and_a_resume(server, tmp_path):
    server.faults = [None, 503, "cut"]
    corpus = flexlib.corpus("atlas", tmp_path / "atlas", chains="all", definition=2)
    np.testing.assert_allclose(corpus.protein("1ubi_A").rmsf, RMSF.rmsf_ref, atol=0.001)
    assert "9zzz_A" in (corpus.path / "failed.tsv").read_text()
    server.asked.clear()
    flexlib.corpus("atlas", tmp_path / "atlas", chains="all", definition=2)
    assert CHAIN_ZIP not in dict(server.asked)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"message": "Busy"}', "ATLAS says: Busy"),
        (b"<html>", "not send an archive"),
        (chain_zip(3), "disagrees"),
        (archive({"a": "b"}), "incomplete"),
    ],
    ids=range(4),
)
def test_atlas_errors_with_status_200(server, body, cause, tmp_path):
    server.files[CHAIN_ZIP] = body
    with pytest.raises(FlexlibError, match="none of the 1"):
        flexlib.corpus("atlas", tmp_path / "atlas", ["1ubi_A"])
    assert cause in (tmp_path / "atlas/failed.tsv").read_text()


def test_the_set_for_a_class(server):
    from flexlib.corpora.building import _atlas_tasks

    facts = [task.facts for task in _atlas_tasks("class", (), 1).values()]
    assert len({f["cluster"] for f in facts}) == 30 and "test" not in {f["split"] for f in facts}


def test_an_nmr_corpus(server, tmp_path):
    protein = flexlib.corpus("nmr", tmp_path / "nmr", ["2K39"]).protein("2k39")
    np.testing.assert_allclose(
        protein.rmsf, flexlib.rmsf(example("2k39_ca.pdb.gz")).rmsf_mean, atol=0.001
    )
