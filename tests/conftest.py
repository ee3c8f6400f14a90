import multiprocessing
import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Workers then start in milliseconds.
if "forkserver" in multiprocessing.get_all_start_methods():
    multiprocessing.set_forkserver_preload(["pytest", "tests.support.games", "entity_gym.examples"])


@pytest.fixture(scope="session", autouse=True)
def _compile_into_a_temporary_cache(tmp_path_factory):
    os.environ["ENTITY_GYM_CACHE"] = str(tmp_path_factory.mktemp("cache"))
