import copy
import pickle
import random
from enum import Enum

import numpy as np
import pytest

from entity_gym import random_actions
from entity_gym.env import (
    CategoricalActionMask,
    Entity,
    EnvList,
    ObsSpace,
    SelectEntityActionMask,
    TimeLimit,
)
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidObservation, InvalidState
from entity_gym.examples import ENV_REGISTRY, ReachTarget
from entity_gym.testing import check_vec_env
from tests.support.batches import choices, column, floats, rollout, rows
from tests.support.games import (
    GLOBAL_SPACE,
    MOVE,
    PICK,
    Counter,
    Game,
    events,
    movers,
    obs,
)


def steps(batch):
    return [sequence[0][0] for sequence in rows(batch.features["A"])]


def advance(vec, batch):
    return vec.act(random_actions(batch, vec.action_space(), np.random.default_rng(0)))


def test_bad_actions_are_refused_before_anything_steps(scripted, tmp_path):
    vec = scripted([movers(2)], [movers(2)])
    vec.reset()
    good = [0, 0]
    for actions, message in [
        ({"Move": choices(good, [0])}, 'env 1: action "Move" has 2 actors but got 1 value'),
        ({"Move": choices(good, [0, 0, 0])}, "env 1: .* has 2 actors but got 3 values"),
        ({"Move": choices([0], [0, 0, 0])}, "env 0: .* has 2 actors but got 1 value"),
        ({"Move": choices(good, [7, 7])}, "env 1: .*actor 0 chose 7.*expected 0 to 2"),
        ({"Move": choices(good, [0, 3])}, "env 1: .*actor 1 chose 3"),
        ({"Move": choices(good, [-1, 0])}, "env 1: .*chose -1"),
        ({"Move": choices(good)}, "1 sequence for 2 environments"),
        ({"Move": choices(good, good, good)}, "3 sequences for 2 environments"),
        ({"Move": choices(good, good), "Fly": choices([], [])}, 'unknown action "Fly"'),
        ({"Move": floats([[0], [0]], [[0], [0]])}, "int64 and width 1, got float32"),
        ({"Move": np.zeros((2, 2), int)}, "needs a ragged buffer.*got ndarray"),
        ({}, "env 0: .* has 2 actors but got 0 values"),
        ([0], "must map names to buffers"),
    ]:
        with pytest.raises(InvalidAction, match=message):
            vec.act(actions)
    assert events(tmp_path, 0) == []
    vec.act({"Move": choices([2, 1], good)})
    assert events(tmp_path, 0)[0]["Move"].labels == ["c", "b"]


def test_a_selection_indexes_its_own_actee_list(scripted, tmp_path):
    mask = {"Pick": SelectEntityActionMask(actor_types=["A"], actee_types=["B"])}
    vec = scripted([obs(1, 3, actions=mask)], [obs(1, 2, actions=mask)], actions=PICK)
    vec.reset()
    with pytest.raises(InvalidAction, match="env 1: .*chose 2, but has 2 actees"):
        vec.act({"Pick": choices([2], [2])})
    vec.act({"Pick": choices([2], [0])})
    assert [events(tmp_path, i)[0]["Pick"].actees for i in (0, 1)] == [[("B", 2)], [("B", 0)]]


MASKED = {
    "Move": CategoricalActionMask(mask=[[1, 1, 1], [1, 0, 1]]),
    "Pick": SelectEntityActionMask(mask=[[1, 0], [1, 1]]),
}


def test_a_masked_choice_is_passed_on(scripted, tmp_path):
    vec = scripted([obs(2, actions=MASKED)], actions=MOVE | PICK)
    vec.reset()
    vec.act({"Move": choices([1, 1]), "Pick": choices([1, 1])})
    assert events(tmp_path, 0)[0]["Move"].labels == ["b", "b"]


def test_strict_refuses_a_masked_choice(scripted, tmp_path):
    vec = scripted([obs()], [obs(2, actions=MASKED)], actions=MOVE | PICK, strict=True)
    vec.reset().action_masks["Move"].clear()
    with pytest.raises(InvalidAction, match=r'env 1: .*actor 1 chose 1 \("b"\).*one of \[0, 2\]'):
        vec.act({"Move": choices([], [1, 1]), "Pick": choices([], [0, 1])})
    with pytest.raises(
        InvalidAction, match=r'env 1: action "Pick": actor 0 chose 1, which is mask'
    ):
        vec.act({"Move": choices([], [1, 2]), "Pick": choices([], [1, 1])})
    vec.act({"Move": choices([], [1, 2]), "Pick": choices([], [0, 1])})
    assert len(events(tmp_path, 1)) == 1


def test_calls_before_reset_or_after_close_are_errors(scripted, tmp_path):
    vec = scripted([obs()], [obs()])
    for call in (lambda: vec.act({}), lambda: vec.reset_where([0]), lambda: vec.resize(1)):
        with pytest.raises(InvalidState, match="call reset first"):
            call()
    vec.reset()
    vec.close()
    vec.close()
    assert [events(tmp_path, i) for i in (0, 1)] == [["closed"], ["closed"]]
    for call in (lambda: vec.act({}), vec.reset, vec.render):
        with pytest.raises(InvalidState, match="closed"):
            call()


def test_an_ended_slot_shows_the_next_episode_and_final_the_last(scripted):
    ending, cut = obs(3, done=True, reward=2), obs(2, done=True, truncated=True, reward=3)
    vec = scripted([obs(), ending, obs(1, reward=9)], [obs(4)], [obs(), cut, obs(1)])
    assert vec.reset().final is None
    batch = vec.act({})
    assert batch.features["A"].size1().tolist() == [1, 4, 1]
    assert batch.reward.tolist() == [2, 0, 3]
    assert batch.done.tolist() == [True, False, True]
    assert batch.truncated.tolist() == [False, False, True]
    assert batch.env_ids.tolist() == [0, 1, 2]
    assert batch.final.features["A"].size1().tolist() == [3, 2]
    assert batch.final.env_ids.tolist() == [0, 2]
    assert batch.final.truncated.tolist() == [False, True]
    assert vec.act({}).final is None


class OneArray(Game):
    def __init__(self):
        self.shown = obs(features={"B": np.zeros((1, 1), np.float32)})

    def reset(self):
        self.shown.features["B"][:] = self.shown.reward = self.shown.done = 0
        return self.shown

    def act(self, actions):
        self.shown.features["B"][:] = self.shown.reward = self.shown.done = 5
        return self.shown


def test_final_survives_an_environment_that_reuses_its_objects(vectorize):
    vec = vectorize(OneArray, 1)
    vec.reset()
    batch = vec.act({})
    assert (column(batch.final.features["B"]), column(batch.features["B"])) == ([[5]], [[0]])
    assert (batch.reward.tolist(), batch.done.tolist()) == ([5], [True])


@pytest.mark.parametrize("autoreset", [True, False])
@pytest.mark.not_in("numpy", "c", reason="there, a last observation is checked like any other")
def test_a_last_observation_may_lack_globals_and_have_stale_masks(scripted, autoreset):
    start = obs(1, global_features=[1, 2])
    last = obs(1, done=True, actions={"Move": CategoricalActionMask(["gone"])})
    vec = scripted([start, last, start], space=GLOBAL_SPACE, autoreset=autoreset)
    vec.reset()
    final = vec.act({}).final
    assert rows(final.features["__global__"]) == [[[0, 0]]]
    assert column(final.action_masks["Move"].actors) == [[]]


@pytest.mark.not_in("numpy", reason="arrays give global features for all games or for none")
def test_a_truncated_observation_needs_its_globals(scripted):
    vec = scripted(
        [obs(global_features=[1, 2]), obs(done=True, truncated=True)], space=GLOBAL_SPACE
    )
    vec.reset()
    with pytest.raises(InvalidObservation, match="global_features has 0 values for 2"):
        vec.act({})


def test_the_caller_owns_each_batch(vectorize):
    vec = vectorize(Counter, 3)
    expected = rollout(vectorize(Counter, 3), 7)
    kept = rollout(vec, 3)
    for wanted in expected[4:]:
        batch = vec.act({"Move": choices([0], [0], [0])})
        assert batch == wanted
        batch.reward *= 2
        batch.done[:] = batch.env_ids[:] = 1
        batch.extend(batch)
        for part in (*batch.features.values(), *batch.action_masks.values()):
            part.clear()
    assert kept == expected[:4]
    assert pickle.loads(pickle.dumps(kept)) == copy.deepcopy(kept) == kept


def test_streams_depend_on_the_seed_and_the_id_alone(vectorize):
    many = rollout(vectorize(Counter, 5, seed=3), 7)
    assert many == rollout(EnvList(Counter, 5, seed=3), 7)
    assert [batch[:2] for batch in many] == rollout(vectorize(Counter, 2, seed=3), 7)
    draws = [vectorize(Counter, 5, seed=seed).reset().features["A"].as_array() for seed in (0, 1)]
    assert len(np.unique(np.concatenate(draws)[:, 1])) == 10


def test_without_a_seed_the_global_random_decides(vectorize):
    def first_batch(seed):
        random.seed(seed)
        return vectorize(Counter, 3, seed=None).reset()

    assert first_batch(1) == first_batch(1) != first_batch(2)


def test_reseed_takes_effect_at_the_next_reset(vectorize):
    vec, twin = vectorize(Counter, 3), vectorize(Counter, 3)
    batch = vec.reset()
    vec.reseed(5)
    for expected in rollout(twin, 4)[1:]:
        assert advance(vec, batch) == expected
    assert rollout(vec, 4) == rollout(EnvList(Counter, 3, seed=5), 4)


def test_without_autoreset_a_finished_slot_waits(vectorize):
    vec = vectorize(lambda: TimeLimit(Counter(1, stagger=2), 2), 3, autoreset=False)
    batch = advance(vec, vec.reset())
    assert (steps(batch), batch.reward.tolist()) == ([1, 1, 1], [1, 1, 1])
    assert batch.final.env_ids.tolist() == [0]
    assert column(batch.action_masks["Move"].actors) == [[], [0], [0]]
    batch = advance(vec, batch)
    assert (steps(batch), batch.reward.tolist()) == ([1, 2, 2], [0, 2, 2])
    assert (batch.done.all(), batch.final.env_ids.tolist()) == (True, [1, 2])
    assert batch[[2, 0]].final.env_ids.tolist() == [2]
    batch = vec.act({})
    assert (steps(batch), batch.reward.tolist(), batch.final) == ([1, 2, 2], [0, 0, 0], None)
    batch = vec.reset_where([False, True, False])
    assert (steps(batch), batch.done.tolist()) == ([1, 0, 2], [True, False, True])
    assert batch.truncated.tolist() == [False, False, True]
    assert steps(advance(vec, batch)) == [1, 1, 2]


def test_reset_where_leaves_the_other_slots_alone(vectorize):
    vec = vectorize(lambda: Counter(9), 3)
    before = advance(vec, vec.reset())
    for bad, message in [
        ([3], "no slot 3"),
        ([-1], "no slot -1"),
        ([True], "shape"),
        ([0.5], "list"),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            vec.reset_where(bad)
    assert vec.reset_where([]).features == before.features
    batch = vec.reset_where(np.array([2, 0, 2]))
    assert (steps(batch), batch.reward.tolist()) == ([0, 1, 0], [0, 0, 0])
    assert batch[1].features == before[1].features
    assert steps(advance(vec, batch)) == [1, 2, 1]


def test_resize_leaves_the_other_episodes_alone(vectorize):
    reference = rollout(EnvList(lambda: Counter(9), 5, seed=0), 3)
    vec = vectorize(lambda: Counter(9), 3)
    advance(vec, vec.reset())
    with pytest.raises(InvalidArgument, match="num_envs"):
        vec.resize(0)
    batch = vec.resize(5)
    assert (len(vec), batch.env_ids.tolist()) == (5, [0, 1, 2, 3, 4])
    assert batch[:3].features == reference[1][:3].features
    assert batch[3:].features == reference[0][3:].features
    advance(vec, batch)
    assert advance(vec, vec.resize(1)) == reference[3][0]
    assert steps(advance(vec, vec.resize(4))) == [4, 1, 1, 1]


def test_resize_closes_what_it_drops(scripted, tmp_path):
    vec = scripted([obs()], [obs()], [obs()])
    vec.reset()
    vec.resize(1)
    assert [events(tmp_path, i) for i in range(3)] == [[], ["closed"], ["closed"]]


def test_send_and_recv_are_act(vectorize):
    vec = vectorize(Counter, 3)
    wanted = ObsSpace(entities={"A": Entity(["y"])})
    twin = EnvList(Counter, 3, seed=0)
    batch = vec.reset(wanted)
    twin.reset(wanted)
    with pytest.raises(InvalidState, match="call send first"):
        vec.recv()
    with pytest.raises(InvalidAction, match="chose 9"):
        vec.send({"Move": choices([9], [0], [0])})
    with pytest.raises(InvalidArgument, match="env_ids"):
        vec.send({"Move": choices([0])}, [7])
    actions = {"Move": choices([0], [0], [0])}
    for env_ids in (None, batch.env_ids, [0, 1, 2]):
        vec.send(actions, env_ids)
        for call in (vec.send, vec.act):
            with pytest.raises(InvalidState, match="recv"):
                call(actions)
        assert vec.recv() == twin.act(actions)


def test_an_exception_in_a_game_calls_for_a_reset(scripted):
    vec = scripted([obs(1)], [obs(), KeyError("boom"), obs(2)])
    vec.reset()
    with pytest.raises(Exception, match="boom"):
        vec.act({})
    with pytest.raises(InvalidState, match="call reset"):
        vec.act({})
    assert vec.reset().features["A"].size1().tolist() == [1, 2]


def test_render_stacks_the_images(vectorize):
    images = vectorize(Counter, 3).render(shade=10)
    assert (images.shape, images[:, 0, 0, 0].tolist()) == ((3, 2, 2, 3), [10, 11, 12])


def test_entity_counts_may_swing_widely(scripted):
    vec = scripted(*[[movers(count) for count in (0, 1, 5000, 0, 20000, 1)]] * 3)
    for batch, count in zip(rollout(vec, 5), (0, 1, 5000, 0, 20000, 1), strict=True):
        assert rows(batch.features["A"]) == [[[i, 10 + i] for i in range(count)]] * 3


@pytest.mark.parametrize(
    "game", [ENV_REGISTRY["RockPaperScissors"], ENV_REGISTRY["MultiSnake"], ReachTarget]
)
def test_conformance(vectorize, game):
    vec = vectorize(game, 3)
    check_vec_env(vec, max_steps=40)
    vec.reseed(1)
    assert rollout(vec, 40) == rollout(EnvList(game, 3, seed=1), 40)


class Name(str, Enum):
    UNIT = "unit"
    MOVE = "move"


def test_names_may_be_string_enums(scripted):
    shown = obs(features={Name.UNIT: [[1]]}, actions={Name.MOVE: CategoricalActionMask()})
    spaces = {
        "space": ObsSpace([], {Name.UNIT: Entity(["x"])}),
        "actions": {Name.MOVE: MOVE["Move"]},
    }
    assert list(rollout(scripted([shown], **spaces), 1)[-1].features) == [Name.UNIT]
