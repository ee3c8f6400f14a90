import weakref

import numpy as np
import pytest

from entity_gym import make_vec, random_actions
from entity_gym.env import EnvList
from entity_gym.env.env_list._lean import LeanEnvList
from entity_gym.examples import MineSweeper, SnakeDuel, Xor
from entity_gym.testing._backend_checks import _all_masks
from tests.serialization.support import Everything


class Lean(LeanEnvList):
    _block_size = 3


@pytest.mark.parametrize("autoreset", [True, False])
@pytest.mark.parametrize("game", [Everything, SnakeDuel, lambda: MineSweeper(orbital_cannon=True)])
def test_any_order_of_calls_gives_the_batches_of_env_list(game, autoreset):
    rng = np.random.default_rng(0)
    pair = [cls(game, 7, seed=0, autoreset=autoreset) for cls in (EnvList, Lean)]
    expected, actual = (vec.reset() for vec in pair)
    for _ in range(300):
        assert _all_masks(actual, pair[1]) == _all_masks(expected, pair[0])
        assert actual.metrics.keys() == expected.metrics.keys()
        actions = random_actions(expected, pair[0].action_space(), rng)
        for buffer in actual.features.values():
            buffer.clear()  # The caller owns it.
        players = pair[0].num_players
        chosen = (rng.random(len(expected) // players) < 0.3).repeat(players)
        calls = [("act", actions)] * 3 + [("reset_where", chosen), ("resize", rng.integers(1, 12))]
        method, argument = calls[rng.integers(len(calls))]
        expected, actual = (getattr(vec, method)(argument) for vec in pair)


def test_a_large_make_vec_keeps_no_observation():
    vec, shown = make_vec("Xor", 300), []

    def reset():
        obs = Xor.reset(vec.envs[0])
        shown.append(weakref.ref(obs))
        return obs

    vec.envs[0].reset = reset
    vec.reset()
    assert [each() for each in shown] == [None]
    with pytest.raises(AttributeError, match="only an EnvList that you build yourself"):
        _ = vec.last_obs
