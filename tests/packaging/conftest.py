from pathlib import Path

import pytest
from commands import run
from program import ROOT


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("meson", "install", "-C", ROOT / "build", "--destdir", folder / "stage", "--quiet")
    return next(folder.rglob("bin")).parent.rename(folder / "moved")


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """The tarball's folder, under another name."""
    folder = tmp_path_factory.mktemp("tarball")
    tarball = run(ROOT / "packaging/make_dist", ROOT / "build", folder).strip()
    run("tar", "-xf", tarball, "-C", folder)
    return Path(tarball.removesuffix(".tar.gz")).rename(folder / "moved")
