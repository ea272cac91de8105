import os
import socket
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def sealed(tmp_path_factory):
    """No test reaches a real service or the user's cache: every address is a closed local port."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        for service in "RCSB", "ALPHAFOLD", "ATLAS":
            patch.setenv(f"FLEXLIB_{service}_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("FLEXLIB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora/, structures/ and trajectories/, which may not be committed."""
    if not os.environ.get("FLEXLIB_DATA"):
        pytest.skip("FLEXLIB_DATA does not name a folder of real data")
    return Path(os.environ["FLEXLIB_DATA"]).resolve()


@pytest.fixture
def save(tmp_path):
    def write(lines, name="x.pdb"):
        path = tmp_path / name
        path.write_bytes(lines if isinstance(lines, bytes) else "\n".join([*lines, ""]).encode())
        return path

    return write


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty folder that ``~`` stands for, apart from the working folder."""
    folder = tmp_path / "home"
    folder.mkdir()
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(folder))
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture
def link():
    """Make a symbolic link, or skip where Windows does not allow it."""

    def make(path, target):
        try:
            path.symlink_to(target, target_is_directory=target.is_dir())
        except OSError:
            pytest.skip("this account may not make symbolic links")
        return path

    return make
