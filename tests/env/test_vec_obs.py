import copy
from dataclasses import replace

import numpy as np
import pytest

from entity_gym import random_actions
from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    ContinuousActionMask,
    ContinuousActionSpace,
    Entity,
    EnvList,
    GlobalCategoricalAction,
    GlobalCategoricalActionMask,
    Metric,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    VecObs,
    action_index_to_actions,
    batch_obs,
)
from entity_gym.env._vec_obs.flat import flatten_batch, unflatten_batch
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidObservation
from tests.support.bad_observations import ACTIONS
from tests.support.batches import choices, column, rollout, rows
from tests.support.games import (
    GLOBAL_SPACE,
    MOVE,
    PICK,
    PUSH,
    SPACE,
    VOTE,
    Counter,
    movers,
    obs,
)


def test_an_empty_batch_has_every_type_and_action():
    batch = batch_obs([], GLOBAL_SPACE, ACTIONS)
    assert {name: buffer.size2() for name, buffer in batch.features.items()} == {
        "A": 2,
        "B": 1,
        "__global__": 2,
    }
    assert (len(batch), list(batch.action_masks)) == (0, list(ACTIONS))
    other = batch_obs([movers(2, global_features=[1, 2])], GLOBAL_SPACE, ACTIONS)
    batch.extend(other)
    assert batch == other


def test_third_parties_build_a_batch_from_six_fields():
    batch = VecObs({}, {}, {}, np.zeros(2, np.float32), np.ones(2, bool), {})
    assert (batch.truncated.tolist(), batch.env_ids.tolist()) == ([False, False], [0, 1])
    assert batch.final is None


@pytest.mark.parametrize("flip", [False, True])
def test_extend_pads_what_one_side_lacks(flip):
    masks = {"Move": CategoricalActionMask(mask=[[0, 1, 0]] * 2), "Pick": SelectEntityActionMask()}
    rich = obs(1, 1, visible={"B": [False]}, actions=masks, metrics={"m": 1})
    poor = obs(features={"B": [[5]]}, actions={"Move": CategoricalActionMask()}, metrics={"m": 2})
    only_b = ObsSpace(entities={"B": SPACE.entities["B"]})
    sides = [batch_obs([rich], SPACE, MOVE | PICK), batch_obs([poor], only_b, MOVE)]
    left, right = sides[:: -1 if flip else 1]
    untouched = copy.deepcopy(right)
    left.extend(right)
    expected = batch_obs([poor, rich] if flip else [rich, poor], SPACE, MOVE | PICK)
    assert left == replace(expected, env_ids=np.zeros(2))
    assert list(left.features) == ["A", "B"]
    left.extend(left)
    assert right == untouched


def test_extend_refuses_other_widths_and_changes_nothing():
    batch = batch_obs([obs(1, 1)], SPACE, {})
    other = batch_obs([obs(features={})], ObsSpace(entities={"B": Entity([])}), {})
    with pytest.raises(InvalidArgument, match='"B" has 1 features here and 0 there'):
        batch.extend(other)
    assert batch == batch_obs([obs(1, 1)], SPACE, {})


def staggered_batch():
    return rollout(EnvList(lambda: Counter(1, stagger=1), 4, seed=0), 3)[-1]


def test_indexing_selects_slots_and_their_finals():
    batch = staggered_batch()
    assert batch.final.env_ids.tolist() == [0, 2]
    picked = batch[np.array([2, 1, 0])]
    assert (picked.env_ids.tolist(), picked.final.env_ids.tolist()) == ([2, 1, 0], [2, 0])
    assert rows(picked.features["A"]) == rows(batch.features["A"])[2::-1]
    assert batch[batch.done].final == batch.final
    assert (batch[-1].env_ids.tolist(), batch[-1].final, len(batch[[]])) == ([3], None, 0)
    mask = batch.action_masks["Move"]
    assert mask[1] == mask[np.array([1])] == batch[1].action_masks["Move"]


def test_the_flat_form_holds_everything():
    masks = {"Pick": SelectEntityActionMask(mask=[[1]]), "a/b.c": ContinuousActionMask()}
    shown = obs(1, actions=masks, visible={"A": [False]}, metrics={"x/y": 0.1})
    for batch in (staggered_batch(), batch_obs([shown], SPACE, PICK | {"a/b.c": PUSH["Push"]})):
        assert unflatten_batch(flatten_batch(batch)) == batch


def test_metric():
    metric = Metric()
    assert metric.mean == 0.0
    metric.push(2)
    total = metric + Metric(2, 10, 4, 6)
    assert (metric, total, total.mean) == (Metric(1, 2, 2, 2), Metric(3, 12, 2, 6), 4)


def test_decoding_one_environment_attaches_probabilities():
    shown = obs(2, actions={"Move": CategoricalActionMask(), "Vote": GlobalCategoricalActionMask()})
    actions = {"Move": choices([], [2, 0]), "Vote": choices([], [1])}
    probs = {"Move": np.ones((2, 3)), "Vote": np.array([[0.25, 0.75]])}
    decoded = action_index_to_actions(SPACE, MOVE | VOTE, actions, shown, 1, probs)
    assert decoded["Move"].labels == ["c", "a"]
    assert decoded["Move"].probs is probs["Move"]
    assert decoded["Vote"] == GlobalCategoricalAction(1, "no", np.array([0.25, 0.75]))
    with pytest.raises(InvalidAction, match="no index 2"):
        action_index_to_actions(SPACE, MOVE | VOTE, actions, shown, 2)


def test_random_actions_are_legal_and_cover_all_choices():
    masks = {
        "Move": CategoricalActionMask(mask=[[1, 0, 1], [0, 1, 0]]),
        "Pick": SelectEntityActionMask(mask=[[0, 1], [1, 1]]),
        "Push": ContinuousActionMask(),
    }
    spaces = MOVE | PICK | {"Push": ContinuousActionSpace(["a", "b"], [-1, 3], [1, np.inf])}
    batch = batch_obs([obs(2, actions=masks), obs()] * 100, SPACE, spaces)
    actions = random_actions(batch, spaces, np.random.default_rng(0))
    assert set(map(tuple, column(actions["Move"]))) == {(), (0, 1), (2, 1)}
    assert set(map(tuple, column(actions["Pick"]))) == {(), (1, 0), (1, 1)}
    a, b = actions["Push"].as_array().T
    assert -1 <= a.min() < -0.9 < 0.9 < a.max() <= 1 < 3 <= b.min() < b.max() < np.inf


def test_random_actions_need_a_legal_choice():
    stuck = obs(1, actions={"Move": CategoricalActionMask(mask=[[0, 0, 0]])})
    with pytest.raises(InvalidObservation, match='env 1: action "Move".*all false'):
        random_actions(batch_obs([movers(1), stuck], SPACE, MOVE), MOVE, np.random.default_rng(0))


def test_finals_stay_with_their_slots_in_a_batch_of_several_steps():
    vec = EnvList(lambda: Counter(1), 1, autoreset=False)
    _, ending, waiting = rollout(vec, 2)
    vec.reset_where([0])
    ending.extend(waiting)
    ending.extend(vec.act({"Move": choices([0])}))
    assert [ending[slot].final is not None for slot in range(3)] == [True, False, True]


def test_finals_stay_with_their_slots_when_done_is_edited():
    batch = staggered_batch()
    batch.done[:] = False
    assert batch[2].final.env_ids.tolist() == [2]


def test_extend_refuses_other_orders_and_kinds():
    backwards = ObsSpace(entities=dict(reversed(SPACE.entities.items())))
    for spaces, message in [
        ((backwards, MOVE), "ordered"),
        ((SPACE, {"Move": PICK["Pick"]}), "kind"),
    ]:
        batch = batch_obs([obs(1)], SPACE, MOVE)
        with pytest.raises(InvalidArgument, match=message):
            batch.extend(batch_obs([obs(1)], *spaces))
        assert batch == batch_obs([obs(1)], SPACE, MOVE)


def test_a_mask_that_lists_a_whole_type_means_each_entity_even_if_ids_repeat():
    space = ObsSpace(entities={"Unit": Entity(["x"])})
    observation = Observation(
        features={"Unit": [[0], [1], [2]]},
        ids={"Unit": ["a", "a", "b"]},
        actions={"move": CategoricalActionMask(actor_ids=["a", "a", "b"])},
        done=False,
        reward=0,
    )
    batch = batch_obs([observation], space, {"move": CategoricalActionSpace(["up", "down"])})
    assert batch.action_masks["move"].actors.as_array().ravel().tolist() == [0, 1, 2]
