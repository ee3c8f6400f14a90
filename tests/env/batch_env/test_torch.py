import numpy as np
import pytest

from entity_gym import make_vec
from entity_gym.env import (
    Actors,
    BatchEnv,
    BatchObservation,
    BatchOutcome,
    DenseEntities,
    RaggedEntities,
)
from entity_gym.errors import InvalidObservation, InvalidState
from entity_gym.testing import check_vec_env
from tests.env.batch_env.support import Fixed, play
from tests.support.batches import rollout
from tests.support.games import GLOBAL_SPACE, MOVE

torch = pytest.importorskip("torch")


class Walkers(BatchEnv):
    """The same code runs on arrays or tensors, as `convert` decides."""

    def __init__(self, num_envs, convert, **options):
        super().__init__(num_envs, **options)
        self.convert = convert
        self.position = self.per_game(convert(np.zeros((3, 2))))
        self.steps = self.per_game(convert(np.array(0)))

    def obs_space(self):
        return GLOBAL_SPACE

    def action_space(self):
        return MOVE

    def reset_games(self, games):
        self.position[games] = self.convert(self.rng.random(self.convert(games), (3, 2)))
        self.steps[games] = 0

    def step_games(self, actions):
        self.position += self.convert(actions["Move"] / 8)[:, :, None]
        self.steps += 1
        done, reward = self.position[:, 0, 0] > 1, self.position[:, 1, 1]
        return BatchOutcome(reward, done, truncated=done, metrics={"steps": (self.steps, done)})

    def observe_games(self, games):
        position, steps = self.position[games], self.steps[games]
        near = position[..., 0] < 1
        mask = self.convert(np.array([0.0, -1, -1])) < position[..., 1:] - 0.5
        return BatchObservation(
            global_features={"g": steps, "h": steps * 2},
            entities={
                "A": DenseEntities(position, near, visible=position[..., 1] > 0.5),
                "B": RaggedEntities(position[near][:, 1:], near.sum(1)),
            },
            actions={"Move": Actors("A", when=steps != 2, where=near, mask=mask | near[..., None])},
        )


@pytest.mark.parametrize("autoreset", [True, False])
def test_tensors_give_the_same_batches_as_arrays(autoreset):
    tensors, arrays = (
        Walkers(6, convert, seed=0, autoreset=autoreset) for convert in (torch.tensor, np.array)
    )
    batches = rollout(tensors, 20)
    assert batches == rollout(arrays, 20)
    assert any(batch.final is not None for batch in batches)
    assert tensors.resize(9) == arrays.resize(9)
    assert (type(tensors.position), tensors.position.dtype) == (torch.Tensor, torch.float64)
    check_vec_env(tensors, max_steps=10)


def test_a_tensor_may_need_gradients_but_must_be_on_the_cpu():
    def show(features):
        return Fixed(2, BatchObservation(entities={"B": DenseEntities(features)})).reset()

    assert show(torch.ones(2, 1, 1, requires_grad=True)) == show(np.ones((2, 1, 1)))
    with pytest.raises(InvalidObservation, match="features must be an array or a CPU tensor"):
        show(torch.ones(2, 1, 1, device="meta"))


def test_changing_the_tensors_of_a_batch_leaves_finished_games_alone():
    from entity_gym.adapters.torch import packed_tensors

    vec = make_vec("Minefield", 2, backend="numpy", max_steps=1, autoreset=False)
    batch = play(vec, 1)[-1]
    expected = batch.features["Target"].as_array()
    packed_tensors(batch).features["Target"].values.zero_()
    assert np.array_equal(vec.act({}).features["Target"].as_array(), expected)


def test_state_stays_a_tensor_and_has_no_lasting_views():
    vec = Walkers(2, torch.tensor)
    with pytest.raises(InvalidState, match=r"must stay a tensor of shape \(2,\); got ndarray"):
        vec.steps = np.zeros(2)
    vec.first = vec.position.numpy()[:, 0]
    with pytest.raises(InvalidState, match=r"self\.first shares memory with self\.position"):
        vec.reset()
