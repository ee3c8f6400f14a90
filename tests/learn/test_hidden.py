"""Whatever the hints and the settings, no hidden entity can change an action."""

from types import SimpleNamespace

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.env import (
    CategoricalActionMask,
    ContinuousActionMask,
    Entity,
    GlobalCategoricalActionMask,
    GlobalContinuousActionMask,
    Grid,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    batch_obs,
)
from tests.adapters.games import Jumble
from tests.learn.support import ENCODERS, numbers, same_weights, scrambled

XY = ["x", "y"]
SPACE = ObsSpace(
    entities={
        "Unit": Entity([*XY, "angle", "team"], XY, "angle", categories={"team": list("abc")}),
        "Wall": Entity([*XY, "w", "h"], XY, extent=["w", "h"], anchor="Unit"),
        "Card": Entity(["team", "a", "b", "c"]),
    },
    grids={"map": Grid(["c"], 3, 3)},
    bounds=[0, 0, 3, 3],
)
GAME = SimpleNamespace(obs_space=lambda: SPACE, action_space=Jumble().action_space)
#: The visible entities of each type in each slot: a crowd, as many as are seen, fewer, and none.
COUNTS = [7, 3, 1, 0]


def batch_of(step, secret, hidden, hidden_roles):
    """`step` seeds all that is visible, and `secret` the `hidden` entities that are mixed in."""
    shown, secrets, slots = np.random.default_rng(step), np.random.default_rng(secret), []
    for count in COUNTS:
        features, ids, visible = {}, {}, {}
        for name in SPACE.entities:
            # The first is hidden, where it could be mistaken for an anchor or the origin.
            flags = np.array([False] * (hidden > 0) + [True] * count + [False] * (hidden - 1), bool)
            secrets.shuffle(flags[1:])
            features[name] = secrets.integers(3, size=(len(flags), 4)).astype(np.float32)
            features[name][flags] = shown.integers(3, size=(count, 4))
            numbered = np.where(flags, flags.cumsum(), -(~flags).cumsum())
            ids[name], visible[name] = [(name, int(n)) for n in numbered], flags
        roles = [(name, n) for name in ("Unit", "Card") for n in range(1, min(count, 2) + 1)]
        roles += [("Unit", -1), ("Wall", -1)] * hidden_roles
        actions = {"vote": GlobalCategoricalActionMask(), "tune": GlobalContinuousActionMask()}
        if roles:
            actions["move"] = CategoricalActionMask(roles)
            actions["push"] = ContinuousActionMask(roles)
            actions["pick"] = SelectEntityActionMask(roles, None, None, roles)
        grids = {"map": shown.random((3, 3, 1), np.float32)}
        fields = {"features": features, "ids": ids, "visible": visible, "grids": grids}
        slots.append(Observation(**fields, actions=actions, reward=0, done=False))
    return batch_obs(slots, SPACE, GAME.action_space())


@pytest.mark.parametrize("hidden_roles", [False, True])
@pytest.mark.parametrize("relative_to", [None, "Unit"])
@pytest.mark.parametrize("memory", [0, 4])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_they_change_the_value_and_no_bit_of_an_action_a_memory_or_a_scale(
    encoder, memory, relative_to, hidden_roles
):
    settings = {"encoder": encoder, "memory": memory, "relative_to": relative_to, "neighbors": 3}
    one, other = (scrambled(GAME, width=8, hidden=16, **settings) for _ in range(2))
    memories = one.new_memory(len(COUNTS)), other.new_memory(len(COUNTS))
    for step in range(3):
        few, many = (
            batch_of(step, 1, int(hidden_roles), hidden_roles),
            batch_of(step, 2, 40, hidden_roles),
        )
        before, value_before = one(few, memory=memories[0])
        after, value_after = other(many, memory=memories[1])
        assert set(before) == set(GAME.action_space())
        torch.testing.assert_close(numbers(before), numbers(after), rtol=0, atol=0)
        assert torch.equal(memories[0].state, memories[1].state)
        assert (value_before != value_after).all()
        one.update_normalization(few)
        other.update_normalization(many)
        assert same_weights(one, other)
