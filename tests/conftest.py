import multiprocessing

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
multiprocessing.set_forkserver_preload(["pytest", "tests.support.games", "entity_gym.examples"])
