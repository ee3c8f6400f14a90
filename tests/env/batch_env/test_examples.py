"""The parts of the contract that hold for any game, on the NumPy examples."""

import numpy as np
import pytest

from entity_gym import make_vec
from entity_gym.env import Entity, ObsSpace
from entity_gym.serialization import SampleRecordingVecEnv, Trace
from entity_gym.testing import check_vec_env
from tests.env.batch_env.support import play
from tests.support.batches import rollout, rows

GAMES = {
    "MineSweeper": {"width": 3, "nrobots": 1, "orbital_cannon": True, "cooldown_period": 1},
    "MultiSnake": {"board_size": 4},
    "Minefield": {"max_steps": 4, "width": 60},
}


@pytest.fixture(params=GAMES)
def build(request):
    def build(num_envs, seed=0, **options):
        name = request.param
        return make_vec(name, num_envs, backend="numpy", seed=seed, **GAMES[name], **options)

    return build


@pytest.mark.parametrize("options", [{}, {"autoreset": False, "strict": True}])
def test_conformance(build, options):
    check_vec_env(build(5, **options), max_steps=30)


def test_results_do_not_depend_on_the_number_of_games_or_workers(build):
    many = play(build(7), 12)
    assert sum(batch.done[:2].sum() for batch in many) > 0
    assert [batch[:2] for batch in many] == play(build(2), 12)
    with build(7, processes=2) as workers:
        assert play(workers, 12) == many
        workers.reseed(1)
        assert play(workers, 12) == play(build(7, seed=1), 12) != many


def test_reseed_waits_for_a_reset(build):
    vec = build(3)
    batch = vec.reset()
    vec.reseed(5)
    assert play(vec, 12, batch) == play(build(3), 12)
    assert vec.reset_where([1])[1] == build(3, seed=5).reset()[1]
    assert vec.reset()[[0, 2]] == build(3, seed=5).reset()[[0, 2]]


def test_reset_where_and_resize_leave_the_other_games_alone(build):
    expected, vec = play(build(5), 10), build(3)
    play(vec, 4)
    assert vec.reset_where([1])[[0, 2]].features == expected[4][[0, 2]].features
    batch = vec.resize(5)
    assert batch[3:] == expected[0][3:]
    assert [each[[0, 2]] for each in play(vec, 2, batch)[1:]] == [e[[0, 2]] for e in expected[5:7]]
    assert play(vec, 4, vec.resize(1))[1:] == [each[0] for each in expected[7:]]


def test_waiting_does_not_change_the_next_episode(build):
    automatic, vec = play(build(6), 40), build(6, autoreset=False)
    waited = play(vec, 40)[-1]
    assert waited.done.sum() >= 3
    restarted = vec.reset_where(waited.done)
    for slot in np.flatnonzero(waited.done):
        ending = next(batch[slot] for batch in automatic if batch.done[slot])
        assert waited[slot].features == ending.final.features
        assert restarted[slot].features == ending.features


def test_a_filter_reorders_types_and_features(build):
    vec = build(4)
    types = reversed(vec.obs_space().entities.items())
    wanted = ObsSpace(entities={name: Entity(each.features[::-1]) for name, each in types})
    full, batch = build(4).reset(), vec.reset(wanted)
    assert list(batch.features) == list(wanted.entities)

    def actors(batch, slot):
        entities = [row for buffer in batch.features.values() for row in rows(buffer)[slot]]
        mask = next(iter(batch.action_masks.values()))
        return [entities[index] for [index] in rows(mask.actors)[slot]]

    for slot in range(4):
        assert actors(batch, slot) == [row[::-1] for row in actors(full, slot)] != []


def test_the_recorder(build, tmp_path):
    with SampleRecordingVecEnv(build(4), str(tmp_path / "run.trace"), 1) as vec:
        batches = rollout(vec, 30)
    assert batches == rollout(build(4), 30)
    episodes = Trace.load(tmp_path / "run.trace").episodes()
    assert len(episodes) == sum(batch.done.sum() for batch in batches) > 0
