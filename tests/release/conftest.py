"""These tests hold the code to the last release, which they take from git's history."""

import os
import pickle
import shutil
import subprocess
import sys

import pytest

from tests.docs.test_pages import ROOT

RELEASE = "307bbdc"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A folder with the release's files."""
    if not shutil.which("git"):
        pytest.skip("needs git")
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE} in git's history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def in_release(release, tmp_path_factory):
    """Calls a function of probes.py on the release's code, in a process of its own."""

    def call(function):
        result = tmp_path_factory.mktemp("probe") / "result.pickle"
        code = f"""
import pathlib, pickle, entity_gym, probes
assert pathlib.Path(entity_gym.__file__).is_relative_to({str(release)!r})
pathlib.Path({str(result)!r}).write_bytes(pickle.dumps(probes.{function.__name__}()))
"""
        path = os.pathsep.join([str(release), str(ROOT / "tests/release")])
        variables = {**os.environ, "PYTHONPATH": path}
        subprocess.run([sys.executable, "-c", code], cwd=result.parent, env=variables, check=True)
        return pickle.loads(result.read_bytes())

    return call
