import io
import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from helpers import ATOMS, UBIQUITIN, cli, number

import flexlib
from flexlib import FlexlibError, predict_many
from flexlib.io import cache
from flexlib.prediction import batch

EXPECTED = flexlib.predict(UBIQUITIN)
COUNT = 120
PATIENCE = 600  # seconds; only a hang takes this long


@pytest.fixture
def many(tmp_path):
    (tmp_path / "in").mkdir()
    for index in range(COUNT):
        kept = [line for line in ATOMS if number(line) <= 76 - index % 20]
        (tmp_path / "in" / f"{index:03}.pdb").write_text("\n".join(kept) + "\n")
    return tmp_path / "in"


def assert_complete(path):
    table = pd.read_parquet(path)
    assert table.groupby("structure", sort=False).size().tolist() == [
        76 - i % 20 for i in range(COUNT)
    ]
    np.testing.assert_allclose(table.query("structure == '040'").rmsf, EXPECTED.rmsf, atol=0.002)


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_bad_file_is_recorded_and_the_rest_go_on(many, tmp_path):
    (many / "050_bad.cif").write_text("nonsense")
    done = cli("predict", many, many / "000.pdb", "-o", tmp_path / "out.parquet", "--jobs", 2)
    assert done.returncode == 1 and "050_bad.cif: no atoms" in done.stderr
    assert_complete(tmp_path / "out.parquet")
    log = pd.read_csv(tmp_path / "out.parquet.log.tsv", sep="\t")
    assert log.query("kind == 'error'").source.tolist() == [str(many / "050_bad.cif")]


def test_a_killed_batch_resumes(many, tmp_path):
    output = tmp_path / "out.parquet"
    first = start("flexlib", "predict", many, "-o", output)
    wait_for(lambda: len(list(tmp_path.glob("*.parts/*.npz"))) >= 2)
    first.kill()
    first.wait()
    assert not output.exists()
    assert "resuming" in cli("predict", many, "-o", output).stderr
    assert_complete(output)
    assert {path.name for path in tmp_path.iterdir()} == {
        "in",
        "out.parquet",
        "out.parquet.log.tsv",
    }


def test_files_with_one_name_stay_apart(tmp_path, save):
    table = pd.read_csv(
        io.StringIO(cli("predict", save(ATOMS, "x.pdb"), save(ATOMS, "x.ent")).stdout)
    )
    assert table.structure.nunique() == 2


def test_a_dask_cluster_survives_a_killed_worker(many, tmp_path):
    import psutil
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        victim = min(client.run(os.getpid).values())
        run = start(
            "flexlib",
            "predict",
            many,
            "-o",
            tmp_path / "out.parquet",
            "--scheduler",
            cluster.scheduler_address,
        )
        wait_for(lambda: any(tmp_path.glob("*.parts/*.npz")))
        psutil.Process(victim).kill()
        assert run.wait(timeout=PATIENCE) == 0
    assert_complete(tmp_path / "out.parquet")


class Interrupted:
    """A batch of a.pdb to d.pdb that was stopped at d.pdb, after b.pdb had failed."""

    def __init__(self, folder, monkeypatch):
        self.files, self.output = [folder / f"{name}.pdb" for name in "abcd"], folder / "out.csv"
        for file in self.files:
            file.write_bytes(UBIQUITIN.read_bytes())
        self.faults, self.predicted = {"b": MemoryError(), "d": KeyboardInterrupt()}, []
        self.predict_profile = batch.predict_profile
        monkeypatch.setattr(batch, "predict_profile", self.predict)
        with pytest.raises(KeyboardInterrupt):
            predict_many(self.files, self.output)

    def predict(self, structure, model, options):
        self.predicted.append(structure.name)
        if structure.name in self.faults:
            raise self.faults.pop(structure.name)
        return self.predict_profile(structure, model, options)

    def resume(self, **options):
        """The names that had to be predicted, in a result that equals a fresh run's."""
        self.predicted = []
        assert predict_many(self.files, self.output, **options) == {}
        redone, fresh = "".join(self.predicted), self.output.with_name("fresh.csv")
        predict_many(self.files, fresh, **options)
        for ending in "", ".log.tsv":
            resumed, expected = (p.with_name(p.name + ending) for p in (self.output, fresh))
            assert resumed.read_bytes() == expected.read_bytes()
        return redone


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    return Interrupted(tmp_path, monkeypatch)


def test_resuming_tries_failed_files_again_and_keeps_the_rest(interrupted):
    assert interrupted.resume() == "bd"


@pytest.mark.parametrize("change", [{"model": "flexpred"}, {"chain": "A"}, {"alone": True}])
def test_resuming_never_mixes_models_or_options(interrupted, change):
    assert interrupted.resume(**change) == "abcd"


def test_resuming_never_mixes_versions_of_the_code(interrupted, monkeypatch):
    assert "flexlib.elastic.solver" in cache._syntax_trees([batch.__name__])
    unchanged = cache._code_digest()  # of no code, so that only the batch's own code is edited
    monkeypatch.setattr(cache, "_code_digest", lambda *names: b"edited" if names else unchanged)
    assert interrupted.resume() == "abcd"


def test_resuming_redoes_a_changed_file(interrupted):
    interrupted.files[0].write_text("\n".join([*ATOMS, ""]))
    assert interrupted.resume() == "abd"


def test_resuming_redoes_a_damaged_part(interrupted):
    for part in interrupted.output.parent.glob("*.parts/*.npz"):
        part.write_bytes(b"")
    assert sorted(interrupted.resume()) == list("abcd")


@pytest.mark.parametrize("options", [{"alone": True}, {"select": "A:1-60", "fit": "A:1-40"}])
def test_a_batch_gives_what_each_file_gives_alone(options, tmp_path):
    files = [flexlib.example("1hvr.pdb"), UBIQUITIN]
    predict_many(files, tmp_path / "out.parquet", **options)
    table = pd.read_parquet(tmp_path / "out.parquet")
    expected = pd.concat([flexlib.predict(file, **options) for file in files])
    assert table.rmsf.tolist() == expected.rmsf.tolist()
    assert table.context.tolist() == expected.context.tolist()
    assert table.rmsf[0] != flexlib.predict(files[0]).rmsf[0]


def test_an_option_that_the_model_lacks_is_refused_once(tmp_path):
    with pytest.raises(FlexlibError, match="--missing needs the default model"):
        predict_many(UBIQUITIN, tmp_path / "out.csv", model="flexpred", missing=True)
    assert not list(tmp_path.iterdir())


def test_when_every_file_fails_the_log_says_why(save, tmp_path):
    with pytest.raises(FlexlibError, match="none of the 2"):
        predict_many([save(b"nonsense"), tmp_path / "absent.pdb"], tmp_path / "out.csv")
    assert {path.name for path in tmp_path.iterdir()} == {"x.pdb", "out.csv.log.tsv"}
    assert pd.read_csv(tmp_path / "out.csv.log.tsv", sep="\t").message[1] == "no such file"


def test_folders_follow_links_once_and_skip_what_is_hidden(tmp_path, link):
    for name in "in/a", "in/deep/b", "in/.ipynb_checkpoints/a", "in/._a", "far/c", "beside":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.pdb").touch()
    folder = tmp_path / "in"
    link(folder / "linked", tmp_path / "far")
    link(folder / "twice", tmp_path / "far")
    link(tmp_path / "far/loop", folder)
    link(folder / "up", tmp_path)
    assert [item.name for item in batch.list_structures(folder)] == ["a", "b", "c"]
    assert [item.name for item in batch.list_structures(folder / ".ipynb_checkpoints")] == ["a"]


def test_the_home_folder_is_expanded_in_inputs_and_outputs(home):
    (home / "in").mkdir()
    for name in "in/a.pdb", "b.pdb":
        (home / name).write_bytes(UBIQUITIN.read_bytes())
    assert predict_many(iter(["~/in", "~/b.pdb"]), "~/out.csv") == {}
    assert pd.read_csv(home / "out.csv").structure.unique().tolist() == ["a", "b"]
    assert not os.path.exists("~")


@pytest.mark.parametrize(
    "arguments",
    [
        {"structures": None},
        {"structures": []},
        {"structures": [3]},
        {"structures": UBIQUITIN.read_text()},
        {"structures": UBIQUITIN.read_bytes()},
        {"output": None},
        {"model": None},
        {"jobs": "2"},
        {"chain": ["A"]},
    ],
    ids=lambda arguments: "".join(arguments),
)
def test_wrong_types_get_a_short_error(arguments, tmp_path):
    with pytest.raises(FlexlibError) as error:
        predict_many(**{"structures": UBIQUITIN, "output": tmp_path / "out.csv"} | arguments)
    assert len(str(error.value)) < 100 and not list(tmp_path.iterdir())
