"""Time enn-trainer without the checks that ours does not make. `harness.Side` calls this."""

import sys
from unittest.mock import patch

import enn_training


def seconds_per_sample(game, updates):
    # What its setting `env.validate=false` does.
    with patch.object(sys.modules["enn_trainer.train"], "ValidatingEnv", lambda env: env):
        return enn_training.seconds_per_sample(game, updates)["update"]
