"""What the rest of Entity Gym may use of `testing`, beside its public names."""

from entity_gym.testing._backend_checks import GAMES, backend_checks, foreign_checks
from entity_gym.testing._check import CHECK_NAMES, CannotCheck, Check
from entity_gym.testing._env_checks import EnvChecks
from entity_gym.testing._rollouts import DEFAULT_MAX_STEPS, first_divergence, play_randomly
