"""The parts of the contract that hold for any game, on the games in C."""

from functools import partial

import numpy as np
import pytest

from entity_gym import examples, make_vec, random_actions
from entity_gym.env import Entity, ObsSpace
from entity_gym.errors import InvalidAction, InvalidArgument
from entity_gym.ragged._backend import values_of, wrap_i64
from entity_gym.serialization import SampleRecordingVecEnv, Trace
from entity_gym.testing import check_vec_env
from tests.native.support import needs_compiler
from tests.support.batches import rollout, rows

pytestmark = needs_compiler
GAMES = {
    "MineSweeper": ("MineSweeper", {"orbital_cannon": True, "cooldown_period": 2}),
    "MultiSnake": ("MultiSnake", {"max_steps": 8}),
    "DroneArena": ("DroneArena", {"num_drones": 3, "max_steps": 12}),
    "discrete DroneArena": ("DroneArena", {"discrete": True, "max_steps": 12}),
    "Skirmish": ("Skirmish", {"max_steps": 12}),
}


@pytest.fixture(params=GAMES)
def build(request):
    name, config = GAMES[request.param]
    return partial(make_vec, name, backend="c", seed=0, **config)


def advance(vec, batch):
    return vec.act(random_actions(batch, vec.action_space(), np.random.default_rng(0)))


@pytest.mark.parametrize("threads", [1, 2])
def test_conformance(build, threads):
    check_vec_env(build(5, threads=threads, strict=threads == 1), max_steps=30)


def test_games_depend_on_the_seed_and_the_id_alone(build):
    vec, rng = build(50), np.random.default_rng(0)
    few, head = build(7), np.arange(7 * vec.num_players)
    with build(50, processes=2, threads=2) as workers:
        others = [build(50, threads=2), build(50, threads=5), workers]
        batch = vec.reset()
        assert batch.features != build(50, seed=1).reset().features
        assert [each.reset() for each in others] == [batch] * 3
        assert few.reset() == batch[head]
        for _ in range(30):
            actions = random_actions(batch, vec.action_space(), rng)
            batch = vec.act(actions)
            assert [each.act(actions) for each in others] == [batch] * 3
            share = {name: each[head] for name, each in actions.items()}
            assert few.act(share)[:] == batch[head]


def test_kept_batches_and_parts_of_them_never_change(build):
    vec = build(20, threads=2)
    batch, kept = vec.reset(), []
    for step in range(30):
        batch = advance(vec, batch)
        if step % 3 == 0:
            part = values_of(next(iter(batch.features.values())))[1:]
            kept.append((part, part.copy()))
        if step % 2 == 0:
            batch.reward += step
            kept.append((batch.reward, batch.reward.copy()))
    assert all(np.array_equal(*pair) for pair in kept)


def test_a_filter_reorders_types_and_features(build):
    plain, filtered = build(6), build(6, threads=2)
    types = plain.obs_space().entities
    wanted = ObsSpace([], {name: Entity(types[name].features[::-1]) for name in reversed(types)})
    whole, narrow = plain.reset(), filtered.reset(wanted)

    def entities(batch, indices, step):
        tables = [rows(batch.features[name]) for name in batch.features if name in types]
        slots = [
            [row[::step] for table in slot for row in table] for slot in zip(*tables, strict=True)
        ]
        return [[slot[i] for [i] in each] for slot, each in zip(slots, rows(indices), strict=True)]

    for _ in range(15):
        assert list(narrow.features) == list(reversed(types))
        for name, mask in whole.action_masks.items():
            for role in {"actors", "actees"} & vars(mask).keys():
                theirs = getattr(narrow.action_masks[name], role)
                assert entities(narrow, theirs, -1) == entities(whole, getattr(mask, role), 1)
        whole, narrow = advance(plain, whole), advance(filtered, narrow)


def test_reset_where_and_resize_leave_the_other_games_alone(build):
    vec, players = build(3, threads=2), build(1).num_players
    before = advance(vec, vec.reset())
    batch = vec.reset_where(np.arange(players))
    assert batch[players:].features == before[players:].features
    assert batch[:players].features != before[:players].features
    grown = vec.resize(40)
    assert grown[: 3 * players].features == batch.features
    assert grown[3 * players :].features == build(40).reset()[3 * players :].features
    after = advance(vec, grown)
    assert vec.resize(1).features == after[:players].features


def test_without_autoreset_each_game_plays_one_episode(build):
    batches = rollout(build(6, autoreset=False, threads=2), 60)
    last, finals = batches[-1], [batch.final for batch in batches if batch.final is not None]
    assert (last.done.all(), last.reward.any()) == (True, False)
    assert not any(mask.actors.items() for mask in last.action_masks.values())
    assert sorted(np.concatenate([final.env_ids for final in finals])) == list(range(len(last)))
    assert last[finals[-1].env_ids].features == finals[-1].features


def test_actions_in_unusual_memory_are_read_right():
    vec, twin = (make_vec("MultiSnake", 3, backend="c", seed=0) for _ in range(2))
    lengths = vec.reset().action_masks["move"].actors.size1()
    twin.reset()
    strided = np.array([[0, 9], [1, 9], [2, 9], [3, 9], [0, 9], [1, 9]])[:, :1]
    frozen = strided.copy()
    frozen.flags.writeable = False
    with pytest.raises(InvalidAction, match="chose 4611686018427387904"):
        vec.act({"move": wrap_i64(frozen.copy() << 62, lengths)})
    for values in (strided, frozen):
        expected = twin.act({"move": wrap_i64(values.copy(), lengths)})
        assert vec.act({"move": wrap_i64(values, lengths)}) == expected


def test_a_recording_holds_the_episodes(build, tmp_path):
    with SampleRecordingVecEnv(build(3), tmp_path / "run.trace") as vec:
        batches = rollout(vec, 30)
    first_end = next(step for step, batch in enumerate(batches) if batch.done.any())
    episodes = Trace.load(tmp_path / "run.trace").episodes()
    assert len(episodes) == sum(len(batch.final) for batch in batches if batch.final is not None)
    assert min(episode.steps for episode in episodes) <= first_end


def test_a_picture_follows_the_game(build):
    vec = build(2)
    assert vec.render().shape == (len(vec), 256, 256, 3)
    batch = vec.reset()
    first = vec.render(size=96)
    assert (first.dtype, len(np.unique(first[0].reshape(-1, 3), axis=0)) >= 4) == (np.uint8, True)
    assert not np.array_equal(first[0], first[-1])
    advance(vec, advance(vec, batch))
    assert not np.array_equal(first, vec.render(size=96))
    assert vec.render(size=1).shape == (len(vec), 1, 1, 3)


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("MineSweeper", {"width": 0}),
        ("MineSweeper", {"nmines": 35}),
        ("MineSweeper", {"orbital_cannon": "yes"}),
        ("MultiSnake", {"num_players": 3}),
        ("MultiSnake", {"board_size": 2, "num_snakes": 3}),
        ("MultiSnake", {"max_steps": 0}),
    ],
)
def test_refusals_are_those_of_the_python_game(name, config):
    with pytest.raises(InvalidArgument) as expected:
        getattr(examples, name)(**config)
    with pytest.raises(InvalidArgument) as refusal:
        make_vec(name, 1, backend="c", **config)
    assert str(refusal.value) == str(expected.value)
