"""An `EnvList` steps these without `Observation` objects. A wrapper makes it use them."""

import pickle
from copy import deepcopy

import numpy as np
import pytest

gymnasium = pytest.importorskip("gymnasium")

from gymnasium import spaces

from entity_gym import random_actions
from entity_gym.adapters.gymnasium import from_gymnasium
from entity_gym.env import EnvList, EnvWrapper, Observation, ObsSpace
from entity_gym.errors import InvalidObservation
from entity_gym.runner import print_env
from tests.support.batches import rollout

FIXED = {
    "cars": spaces.Box(0, 1, (2, 3)),
    "fuel": spaces.Box(0, 1, (2,), np.float64),
    "gear": spaces.Discrete(3, start=1),
    "map": spaces.Box(0, 9, (2, 3, 1), np.uint8),
}


class Noise(gymnasium.Env):
    """Shows random things in one dict that it reuses, and ends in every way."""

    def __init__(self, parts=FIXED, masks=0.0):
        self.observation_space = pickle.loads(pickle.dumps(spaces.Dict(parts)))
        self.action_space, self.masks, self.shown = spaces.Discrete(3, start=5), masks, {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1000)))
        shown, *_, info = self.step(5)
        return shown, info

    def step(self, action):
        self.shown.update(self.observation_space.sample())
        terminated, truncated, masked = self.np_random.random(3) < [0.15, 0.15, self.masks]
        info = {"action_mask": self.np_random.random(3) < 0.3} if masked else {}
        return self.shown, action, terminated, truncated, info


class InSmallBlocks(EnvList):
    _block_size = 3


def story(create, autoreset):
    """What a vectorizer shows while it is stepped, edited, filtered, resized and pickled."""
    vec, rng = InSmallBlocks(create, 5, seed=0, autoreset=autoreset), np.random.default_rng(0)
    told, kept = [batch := vec.reset()], None
    for step in range(24):
        told.append(batch := vec.act(random_actions(batch, vec.action_space(), rng), kept))
        if step % 4 == 1:
            told.append(repr(vec.last_obs))
        if step % 3 == 2:
            told.append(batch := vec.reset_where(batch.done))
        if step == 8:
            told.append(batch := vec.resize(7))
        if step == 12:
            vec = pickle.loads(pickle.dumps(vec))
        if step == 20:
            kept = ObsSpace(["obs.fuel.1"])
    return told


@pytest.mark.parametrize("autoreset", [True, False])
@pytest.mark.parametrize(
    ("options", "structured"),
    [
        ({}, True),
        ({}, False),
        ({"masks": 0.2}, True),
        ({"parts": FIXED | {"units": spaces.Sequence(spaces.Discrete(2))}}, True),
    ],
    ids=["structured", "flat", "masks", "sequence"],
)
def test_the_batches_are_those_of_the_usual_way(options, structured, autoreset):
    def create():
        return from_gymnasium(Noise(**options), structured)

    assert story(create, autoreset) == story(lambda: EnvWrapper(create()), autoreset)


@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (2, 3, 1)])
def test_so_are_those_of_a_lone_box_that_sometimes_has_another_dtype(shape):
    def create():
        def lone(shown):
            return shown["a"].astype(np.float64 if shown["a"].max() == 9 else np.uint8)

        box = spaces.Box(0, 9, shape, np.uint8)
        game = gymnasium.wrappers.TransformObservation(Noise({"a": box}), lone, box)
        return from_gymnasium(game, structured=True)

    raw, usual = (EnvList(each, 2, seed=0) for each in (create, lambda: EnvWrapper(create())))
    assert rollout(raw, 30) == rollout(usual, 30)


def test_a_step_makes_no_observation(monkeypatch):
    vec = EnvList(lambda: from_gymnasium(Noise(), structured=True), 8, seed=0)
    batch = vec.reset()
    monkeypatch.delattr(Observation, "__init__")
    assert vec.act(random_actions(batch, vec.action_space(), np.random.default_rng(0))).final


def test_a_fault_names_its_environment():
    games = [Noise(), Noise()]
    unused = iter(games)
    vec = EnvList(lambda: from_gymnasium(next(unused), structured=True), 2, seed=0)
    games[1].step = lambda action: ({**games[0].shown, "map": [[0]]}, 0, False, False, {})
    games[1].reset = lambda seed: (games[0].shown, {})
    with pytest.raises(InvalidObservation, match=r"env 1: obs.map has the shape \(1, 1\)"):
        rollout(vec, 1)


def test_messages_name_the_wrapped_game(capsys):
    print_env(from_gymnasium(gymnasium.make("CartPole-v1")))
    assert capsys.readouterr().out.startswith("Environment: CartPole-v1\n")


def test_games_may_share_one_array_and_keep_anything_in_their_info():
    shared, numbers = np.zeros(1, np.float32), iter(range(3))

    def create():
        game, number = Noise({"n": spaces.Box(0, 9, (1,))}), next(numbers)

        def step(action):
            shared[0] = number
            return {"n": shared}, 0, False, False, {"lines": (each for each in "abc")}

        game.step = step
        return from_gymnasium(game)

    vec = EnvList(create, 3)
    assert rollout(vec, 1)[-1].features["__global__"].as_array().ravel().tolist() == [0, 1, 2]
    assert len(deepcopy(vec)) == 3


def test_it_resets_after_a_bad_observation_and_calls_a_replaced_act():
    games = [Noise(), Noise()]
    unused = iter(games)
    vec = EnvList(lambda: from_gymnasium(next(unused), structured=True), 2, seed=0)
    orders = random_actions(vec.reset(), vec.action_space(), np.random.default_rng(0))
    games[1].step = lambda action: ({**games[0].shown, "map": [[0]]}, 0, False, False, {})
    with pytest.raises(InvalidObservation):
        vec.act(orders)
    del games[1].step
    vec.reset()
    vec.envs[0].act = lambda actions: vec.envs[0].reset()
    assert (vec.act(orders).reward > 0).tolist() == [False, True]
