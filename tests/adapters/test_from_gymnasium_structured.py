import pickle

import numpy as np
import pytest

gymnasium = pytest.importorskip("gymnasium")

from gymnasium import spaces

from entity_gym.adapters.gymnasium import from_gymnasium
from entity_gym.env import Entity, EnvList, GlobalCategoricalAction, Grid, ObsSpace
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.testing import check_env
from tests.adapters.test_from_gymnasium import Echo
from tests.support.batches import rollout

UNIT = spaces.Dict(
    {"kind": spaces.Discrete(2), "x": spaces.Box(0, 9, ()), "y": spaces.Box(0, 9, ())}
)
NESTED = spaces.Dict(
    {
        "fire": spaces.MultiBinary(2),
        "move": spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(-1, 1, (2,))]),
    }
)


class Masked(Echo):
    def __init__(self, action_space, mask):
        super().__init__(action_space=action_space)
        self.mask, self.actions = mask, []

    def reset(self, **options):
        return 0, {"action_mask": self.mask}

    def step(self, action):
        self.actions.append(action)
        return 0, 0, False, False, {"action_mask": self.mask}


def test_each_part_takes_its_own_form():
    space = spaces.Dict(
        {
            "cars": spaces.Box(0, 9, (2, 3)),
            "fuel": spaces.Box(0, 9, (1,)),
            "map": spaces.Box(0, 9, (2, 3, 1), np.uint8),
            "note": spaces.Text(4),
        }
    )
    cells = np.arange(6, dtype=np.uint8).reshape(2, 3, 1)
    shown = {"cars": [[1, 2, 3], [4, 5, 6]], "fuel": [7], "map": cells, "note": "hi"}
    with pytest.warns(RuntimeWarning, match="obs.note, a Text, has no numbers and is left out"):
        env = from_gymnasium(Echo(space, observation=shown), structured=True)
    assert env.obs_space() == ObsSpace(
        ["obs.fuel.0"],
        {"cars": Entity(["cars.0", "cars.1", "cars.2"])},
        {"map": Grid(["map.0"], width=3, height=2)},
    )
    obs = env.reset()
    cells += 1  # An environment may reuse its arrays.
    assert obs.features["cars"].tolist() == shown["cars"]
    assert obs.global_features.tolist() == [7]
    assert obs.grids["map"][..., 0].tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("given", "kept"), [(bool, bool), (np.uint8, np.uint8), (np.int64, np.float32)]
)
def test_small_maps_stay_small(given, kept):
    echo = Echo(spaces.Box(0, 1, (2, 3, 1), given), observation=np.ones((2, 3, 1), given))
    vec = EnvList(lambda: from_gymnasium(echo, structured=True), 2)
    assert [batch.grids["obs"].dtype for batch in rollout(vec, 1)] == [kept] * 2
    assert vec.obs_space().bounds == [-0.5, 1.5, 2.5, -0.5]


@pytest.mark.parametrize(
    ("stack", "units", "rows"),
    [
        (False, ({"kind": 1, "x": 2, "y": 3},), [[0, 1, 2, 3]]),
        (False, (), []),
        (True, {"kind": [1, 0], "x": [2, 4], "y": [3, 5]}, [[0, 1, 2, 3], [1, 0, 4, 5]]),
        (True, {"kind": [], "x": [], "y": []}, []),
    ],
)
def test_a_sequence_becomes_entities(stack, units, rows):
    space = spaces.Dict({"units": spaces.Sequence(UNIT, stack=stack)})
    env = from_gymnasium(Echo(space, observation={"units": units}, ends=(True, False)), True)
    assert env.obs_space().entities == {"units": Entity(["kind=0", "kind=1", "x", "y"])}
    assert env.reset().features["units"].tolist() == rows
    check_env(env, max_steps=2)


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 1)])
def test_a_wrong_shape_is_refused(shape):
    env = from_gymnasium(Echo(spaces.Box(0, 1, shape), observation=np.zeros((3, 2))), True)
    with pytest.raises(InvalidObservation, match=r"shape \(3, 2\), which does not fit .* \(2, 3"):
        env.reset()


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Graph(spaces.Box(0, 1), None), "obs, a Graph"),
        (spaces.Sequence(spaces.Sequence(UNIT)), "Sequence within a Sequence"),
        (spaces.Dict(dict.fromkeys(["a.b", "a_b"], spaces.Sequence(UNIT))), 'called "a_b"'),
    ],
)
def test_numbers_are_never_dropped(space, message):
    with pytest.raises(InvalidArgument, match=message):
        from_gymnasium(Echo(space), structured=True)


def test_a_mask_in_the_observation_counts_only_if_structured():
    space = spaces.Dict({"action_mask": spaces.MultiBinary(2), "fuel": spaces.Box(0, 9)})
    echo = Echo(space, spaces.Discrete(2), {"action_mask": [0, 1], "fuel": [7]})
    obs, flat = from_gymnasium(echo, structured=True).reset(), from_gymnasium(echo).reset()
    assert (obs.global_features.tolist(), obs.actions["action"].mask.tolist()) == ([7], [0, 1])
    assert (flat.global_features.tolist(), flat.actions["action"].mask) == ([0, 1, 7], None)


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.Discrete(3, start=4), np.int8([0, 1, 1])),
        (spaces.Discrete(3, start=4), np.int8([0, 0, 0])),
        (spaces.MultiDiscrete([2, 3]), (np.int8([0, 0]), np.int8([1, 0, 1]))),
        (spaces.MultiBinary(3), np.int8([0, 1, 2])),
        (spaces.MultiBinary((1, 2)), None),
        (NESTED, {"fire": None, "move": (np.int8([0, 1, 1]), None)}),
    ],
    ids=str,
)
def test_random_play_reaches_what_gymnasium_samples_under_the_mask(space, mask):
    def choices(action):
        return str((action["fire"], int(action["move"][0])) if space is NESTED else action)

    game = Masked(space, mask)
    rollout(EnvList(lambda: from_gymnasium(game, structured=True), 1, strict=True), 80)
    space.seed(0)
    assert all(action in space for action in game.actions)
    assert set(map(choices, game.actions)) == {choices(space.sample(mask)) for _ in range(80)}


def test_the_entries_of_a_nested_action_are_named_after_their_place():
    names = ["action_fire_0", "action_fire_1", "action_move_0", "action_move_1"]
    assert list(from_gymnasium(Echo(action_space=NESTED)).action_space()) == names


def test_masks_may_be_joined_into_one_array():
    obs = from_gymnasium(Masked(spaces.MultiDiscrete([2, 3]), [0, 1, 1, 0, 1]), True).reset()
    assert [each.mask.tolist() for each in obs.actions.values()] == [[0, 1], [1, 0, 1]]


@pytest.mark.parametrize(
    ("space", "mask", "message"),
    [
        (spaces.Discrete(3), [1, 1], "2 flags for action, but .* 3 choices"),
        (NESTED, {"fier": [2, 2]}, "holds no mask for action.fire"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(space, mask, message):
    with pytest.raises(InvalidObservation, match=message):
        from_gymnasium(Masked(space, mask), structured=True).reset()


def test_pickles_go_on_with_the_same_game():
    env = from_gymnasium(gymnasium.make("CartPole-v1"))
    env.reseed(3)
    earlier = object.__new__(type(env))
    vars(earlier).update({key: vars(env)[key] for key in ("_env", "_seeded", "_next_seed")})
    outcomes = set()
    for each in (pickle.loads(pickle.dumps(env)), pickle.loads(pickle.dumps(earlier)), env):
        each.reset()
        outcomes.add(
            each.act({"action": GlobalCategoricalAction(1, "1")}).global_features.tobytes()
        )
    assert len(outcomes) == 1
