"""Libraries that were built with the first header, which had neither hints nor grids.

raid.c is built with both headers, so it can use no later helper without a guard.
"""

import subprocess
import tarfile

import pytest

from entity_gym.native import NativeEnv
from tests.native.support import HERE, needs_compiler, quickly_compiled
from tests.native.test_loading import COMPILER
from tests.native.test_state import play_on
from tests.native.test_twin import ORES
from tests.support.batches import rollout

pytestmark = needs_compiler


@pytest.fixture(scope="module")
def older_library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("older")
    with tarfile.open(HERE / "data" / "first_header.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    options = ["-D_GNU_SOURCE", "-ffp-contract=off", "-fvisibility=hidden", "-shared", "-fPIC"]
    files = ["-I", folder, "-o", folder / "raid.so", HERE / "raid.c", "-lm", "-pthread"]
    subprocess.run([*COMPILER, *options, *files], check=True)
    return folder / "raid.so"


@pytest.mark.parametrize("threads", [1, 2])
def test_it_gives_the_same_batches_and_states(older_library, threads):
    with (
        NativeEnv(older_library, 6, seed=0, ores=ORES, threads=threads) as old,
        NativeEnv(quickly_compiled(HERE / "raid.c"), 6, seed=0, ores=ORES) as new,
    ):
        assert (old.obs_space().grids, old.obs_space().bounds) == ({}, None)
        batches = rollout(old, 20)
        assert batches == rollout(new, 20)
        assert any(batch.final is not None for batch in batches)
        shown = new.set_state({0: old.get_state(5)})
        assert old.set_state({0: new.get_state(5)}) == shown
        assert play_on(old, shown, 10) == play_on(new, shown, 10)
