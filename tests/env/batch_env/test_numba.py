import numpy as np
import pytest

from entity_gym.env import BatchOutcome
from entity_gym.examples.batched import Minefield
from tests.support.batches import rollout

numba = pytest.importorskip("numba")


@numba.njit
def drive(move, x, y, direction, steps, target_x, target_y, mine_x, mine_y, alive, arrived, ended):
    for game in range(len(move)):
        if move[game, 0] == 1:
            x[game] += 3 * np.cos(direction[game])
            y[game] += 3 * np.sin(direction[game])
        else:
            direction[game] = (direction[game] + (move[game, 0] - 1) * np.pi / 8) % (2 * np.pi)
        steps[game] += 1
        arrived[game] = np.hypot(x[game] - target_x[game], y[game] - target_y[game]) < 5
        ended[game] = arrived[game]
        for mine in range(alive.shape[1]):
            distance = np.hypot(x[game] - mine_x[game, mine], y[game] - mine_y[game, mine])
            ended[game] |= alive[game, mine] and distance < 5


class Compiled(Minefield):
    """The kernel writes its results into the same arrays on every step."""

    def __init__(self, num_envs, **options):
        super().__init__(num_envs, **options)
        self.arrived, self.ended = self.per_game(False), self.per_game(False)

    def step_games(self, actions):
        vehicle = self.x, self.y, self.direction, self.steps
        others = self.target_x, self.target_y, self.mine_x, self.mine_y, self.mine_alive
        drive(actions["move"], *vehicle, *others, self.arrived, self.ended)
        cut_off = ~self.ended & (self.steps >= self.rules.max_steps)
        return BatchOutcome(self.arrived, self.ended | cut_off, truncated=cut_off)


@pytest.mark.parametrize("autoreset", [True, False])
def test_a_kernel_gives_the_same_batches(autoreset):
    options = {"width": 40, "max_steps": 30, "seed": 0, "autoreset": autoreset}
    compiled, plain = Compiled(32, **options), Minefield(32, **options)
    batches = rollout(compiled, 60)
    assert batches == rollout(plain, 60)
    assert sum(batch.reward.sum() for batch in batches) > 0
    assert compiled.resize(40) == plain.resize(40)
    assert rollout(compiled, 5) == rollout(plain, 5)
    assert len(drive.signatures) == 1  # No array has changed its type or layout.
