"""Every test in this folder runs on every vectorizer. A new one joins by a line in VECTORIZERS."""

from contextlib import ExitStack

import pytest

from entity_gym.env import EnvList, ParallelEnvList, VecEnvWrapper
from tests.native.support import Replay, needs_compiler
from tests.support.batch_replay import BatchReplay
from tests.support.cluster import ray_env_list
from tests.support.games import Scripted


class SmallBlocks(EnvList):
    """Takes the path of a large EnvList."""

    _block_size = 2


def device_replay(*args, **options):
    pytest.importorskip("torch")
    from tests.device.replay import DeviceReplay

    return DeviceReplay(*args, **options)


VECTORIZERS = {
    "EnvList": EnvList,
    "blocks": SmallBlocks,
    "batch_dense": lambda *args, **options: BatchReplay(*args, dense=True, **options),
    "batch_ragged": BatchReplay,
    "processes": lambda *args, **options: ParallelEnvList(*args, 2, **options),
    "ray": lambda *args, **options: ray_env_list(*args, 2, **options),
    "wrapped": lambda *args, **options: VecEnvWrapper(EnvList(*args, **options)),
    "c": Replay,
    "c threads": lambda *args, **options: Replay(*args, threads=2, **options),
    "device": device_replay,
}


#: What the games of a vectorizer are written in, where that is not Python.
LANGUAGES = {
    "batch_dense": "numpy",
    "batch_ragged": "numpy",
    "c": "c",
    "c threads": "c",
    "device": "c",
}


def pytest_collection_modifyitems(items):
    """Leave out, rather than skip, a case that is marked `not_in` a vectorizer's language: it could
    never run."""
    for item in list(items):
        vectorizer = getattr(getattr(item, "callspec", None), "params", {}).get("vectorize")
        language = LANGUAGES.get(vectorizer)
        if language == "c":
            item.add_marker(needs_compiler)
        for marker in item.iter_markers("not_in"):
            if not marker.kwargs.get("reason") or not {*marker.args} <= {*LANGUAGES.values()}:
                raise pytest.UsageError(f"{item.nodeid}: not_in needs known languages and a reason")
            if language in marker.args:
                items.remove(item)
                break


@pytest.fixture(params=VECTORIZERS)
def vectorize(request):
    with ExitStack() as stack:

        def build(create_env, num_envs, seed=0, **options):
            vec = VECTORIZERS[request.param](create_env, num_envs, seed=seed, **options)
            return stack.enter_context(vec)

        yield build


@pytest.fixture
def language(request, vectorize):
    return LANGUAGES.get(request.node.callspec.params["vectorize"], "python")


@pytest.fixture
def scripted(vectorize, tmp_path):
    """A vectorizer with one script per environment, which logs to `tmp_path`."""

    def build(*scripts, wrap=lambda env: env, strict=False, autoreset=True, **spaces):
        return vectorize(
            lambda: wrap(Scripted(scripts, log=tmp_path, **spaces)),
            len(scripts),
            strict=strict,
            autoreset=autoreset,
        )

    return build
