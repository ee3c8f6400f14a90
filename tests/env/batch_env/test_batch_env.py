"""What the contract suite cannot show: the forms of arrays, state, and names."""

import copy
import pickle
import weakref
from importlib.resources import files

import numpy as np
import pytest

from entity_gym.env import (
    Actors,
    BatchEnv,
    BatchObservation,
    BatchOutcome,
    DenseEntities,
    Entity,
    Metric,
    ObsSpace,
    RaggedEntities,
)
from entity_gym.errors import InvalidArgument, InvalidState
from entity_gym.testing import check_vec_env
from tests.env.batch_env.support import Fixed, Swarm, always, play
from tests.support.batches import choices, column, floats, rows

T, F = True, False
# Two games. A is dense and B is ragged, so game 0 has A0 A2 B0, and game 1 has A1 B1 B2.
ENTITIES = {
    "A": DenseEntities(np.arange(12).reshape(2, 3, 2), alive=[[T, F, T], [F, T, F]]),
    "B": RaggedEntities({"z": [20, 21, 22]}, lengths=[1, 2]),
}


def showing(**actions):
    vec = Fixed(2, BatchObservation(entities=ENTITIES, actions=actions))
    return vec, vec.reset().action_masks


def test_choices_arrive_in_the_layout_of_each_type():
    vec, masks = showing(
        Move=[Actors("B", where=[T, F, T]), Actors("A", mask=np.eye(3, dtype=bool)[None][[0, 0]])],
        Push=Actors("A", when=[F, T]),
        Vote=Actors(when=[T, F]),
    )
    assert column(masks["Move"].actors) == [[2, 0, 1], [2, 0]]
    assert rows(masks["Move"].mask) == [[[T, T, T], [T, F, F], [F, F, T]], [[T, T, T], [F, T, F]]]
    push = floats([], [[0.5, 9]], width=2)
    vec.act({"Move": choices([0, 1, 2], [1, 0]), "Push": push, "Vote": choices([1], [])})
    assert list(vec.given) == ["Move", "Push", "Vote"]
    assert [each.tolist() for each in vec.given["Move"]] == [[0, -1, 1], [[1, -1, 2], [-1, 0, -1]]]
    assert vec.given["Push"].tolist() == [[[0, 0]] * 3, [[0, 0], [0.5, 5], [0, 0]]]
    assert vec.given["Vote"].tolist() == [1, -1]


def test_a_selection_arrives_as_a_place_or_a_row():
    vec, masks = showing(Pick=Actors("A", actees={"B": [T, F, T], "A": None}))
    assert column(masks["Pick"].actees) == [[2, 0, 1], [2, 0]]
    vec.act({"Pick": choices([2, 0], [0])})
    assert {name: each.tolist() for name, each in vec.given["Pick"].items()} == {
        "A": [[2, -1, -1], [-1, -1, -1]],
        "B": [[-1, -1, 0], [-1, 2, -1]],
    }


def test_a_mask_on_pairs_goes_by_place_or_position():
    mask = {"A": ~np.eye(3, dtype=bool)[None][[0, 0]], "B": [[[F, T]], [[T, F]]]}
    _, masks = showing(Pick=Actors("A", actees=["A", "B"], mask=mask))
    assert column(masks["Pick"].mask) == [[F, T, F, T, F, F], [F, T, F]]


@pytest.mark.parametrize("places", [0, 1, 16, 17, 300])
def test_any_number_of_places(places):
    alive = np.random.default_rng(0).random((4, places)) < [[0], [0.5], [0.5], [1]]
    values = np.arange(alive.size).reshape(alive.shape)
    shown = BatchObservation(
        entities={"B": DenseEntities({"z": values}, alive)}, actions={"Move": Actors("B")}
    )
    vec = Fixed(4, shown)
    batch = vec.reset()
    assert column(batch.features["B"]) == [
        row[flags].tolist() for row, flags in zip(values, alive, strict=True)
    ]
    vec.act(always(batch, 2))
    assert np.array_equal(vec.given["Move"], np.where(alive, 2, -1))


def test_players_may_share_an_array():
    entities = {"A": DenseEntities({"x": [[[1, 2]]], "y": [[[3], [4]]]}, [[[T, T], [F, T]]])}
    actions = {"Move": Actors("A", when=[[F, T]])}
    vec = Fixed(1, BatchObservation(entities=entities, actions=actions), players=2)
    assert rows(vec.reset().features["A"]) == [[[1, 3], [2, 3]], [[2, 4]]]
    vec.act({"Move": choices([], [2])})
    assert vec.given["Move"].tolist() == [[[-1, -1], [-1, 2]]]


def test_entities_without_features():
    space = ObsSpace(entities={"A": Entity([]), "B": Entity([])})
    entities = {"A": DenseEntities({}, [[T, F], [T, T]]), "B": RaggedEntities({}, [0, 1])}
    batch = Fixed(2, BatchObservation(entities=entities), space=space).reset()
    assert [rows(batch.features[name]) for name in "AB"] == [[[[]], [[], []]], [[], [[]]]]


def test_a_batch_shares_no_array_with_the_game():
    arrays = [
        np.ones(shape, dtype) for shape, dtype in [((2, 1, 2), "f4"), ((2, 1), "f4"), (2, "f4")]
    ]
    dense, ragged, reward = arrays
    arrays += [np.ones(2, np.int64), np.ones(2, bool), np.ones((2, 3), bool)]
    lengths, flags, mask = arrays[3:]
    shown = BatchObservation(
        entities={"A": DenseEntities(dense), "B": RaggedEntities(ragged, lengths, visible=flags)},
        actions={"Move": Actors("B", mask=mask)},
    )
    vec = Fixed(2, shown, BatchOutcome(reward, flags, truncated=flags))
    batch = play(vec, 1)[-1]
    before = copy.deepcopy(batch)
    for array in [*arrays, vec.given["Move"]]:
        array[:] = 0
    assert batch == before


def test_final_observes_only_the_games_that_ended():
    vec = Swarm(8, seed=0)
    batches = play(vec, 6)
    expected = [list(range(8))]
    for batch in batches[1:]:
        expected += [np.flatnonzero(batch.done).tolist()] * bool(batch.done.any())
        expected += [list(range(8))]
    assert vec.asked == expected
    assert len(expected) > 10


def test_a_ragged_game_passes_the_checks():
    class Forgetting(Swarm):
        def reset_games(self, games):
            super().reset_games(games)
            self.lifetime[games] = 0

    check_vec_env(Forgetting(5), max_steps=30)


def test_a_finished_game_stands_still_however_long_it_waits():
    def next_episode(wait):
        vec = Swarm(6, seed=1, autoreset=False)
        batches = play(vec, wait)
        end = next(step for step, batch in enumerate(batches) if batch.done[0])
        for batch in batches[end:]:
            assert batch[0].features == batches[end].final[0].features
            assert batch[0].visible == batches[end].final[0].visible
        return [batch[0] for batch in play(vec, 3, vec.reset_where([0]))], end

    _, end = next_episode(30)
    assert next_episode(end) == next_episode(end + 1) == next_episode(30)


def test_a_finished_game_follows_a_new_filter_and_reports_no_metrics():
    vec = Swarm(3, seed=0, autoreset=False)
    batches = play(vec, 30)
    assert sum((b.metrics.get("last", Metric()) for b in batches), Metric()).count == 3
    assert (batches[-1].metrics, vec.playing.tolist()) == ({}, [F, F, F])
    vec.resize(2)
    narrow = vec.act({}, ObsSpace(entities={"A": Entity(["y"])}))
    before = rows(batches[-1].features["A"])[:2]
    assert column(narrow.features["A"]) == [[y for _, y in game] for game in before]


def test_resize_gives_new_games_the_initial_state():
    vec = Swarm(2, seed=0)
    play(vec, 2)
    vec.resize(4)
    assert vec.lifetime.tolist() == [102, 102, 100, 100]
    vec.resize(1)
    assert (vec.lifetime.tolist(), set(vec.owner)) == ([102], {0})


def test_resize_follows_an_array_that_was_replaced():
    vec = Swarm(2, seed=0)
    vec.spare = vec.per_game(np.ones(2, int), order="F")
    vec.reset()
    vec.spare = np.full((2, 2), 0.5)
    vec.resize(3)
    assert vec.spare.tolist() == [[0.5] * 2] * 2 + [[1] * 2]
    vec.spare = vec.spare + 1
    vec.spare = vec.per_game([7, 8, 9])
    vec.resize(4)
    assert vec.spare.tolist() == [[7, 8, 9]] * 4


@pytest.mark.parametrize(
    ("slip", "shape"),
    [
        (lambda x: x + np.ones(3), r"ndarray of shape \(3, 3\)"),
        (lambda x: x[:, 0], r"ndarray of shape \(3,\)"),
        (lambda x: x[[0, 2]], r"ndarray of shape \(2, 1\)"),
        (lambda x: 0, r"int of shape \(\)"),
    ],
)
def test_state_keeps_its_shape(slip, shape):
    vec = Swarm(3)
    vec.x = vec.per_game([5])
    with pytest.raises(InvalidState, match=rf"self.x .* array of shape \(3, 1\); got {shape}"):
        vec.x = slip(vec.x)
    assert vec.x.tolist() == [[5]] * 3


def test_a_waiting_game_stands_still_in_state_that_gains_places():
    class Growing(Swarm):
        def step_games(self, actions):
            old = self.log
            self.log = self.per_game(np.full(old.shape[1] + 1, -1))
            self.log[:, :-1], self.log[:, -1] = old + 1, 0
            return super().step_games(actions)

    vec = Growing(1, seed=0, autoreset=False)
    vec.log = vec.per_game([0])
    steps = [bool(batch.done[0]) for batch in play(vec, 30)].index(True)
    assert 0 < steps < 30
    assert vec.log.tolist() == [[*range(steps, -1, -1), *[-1] * (30 - steps)]]


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[:, 1], lambda x: x.reshape(-1)])
def test_a_lasting_view_of_the_state_is_refused(view):
    vec = Swarm(2)
    vec.both = vec.per_game([0, 0])
    vec.part = view(vec.both)
    with pytest.raises(InvalidState, match=r"self\.part shares memory with self\.both"):
        vec.reset()
    vec.part = vec.part.copy()
    vec.reset()
    vec.scratch = view(vec.both)
    assert len(vec.reset()) == 2


@pytest.mark.parametrize("initial", [{}, None, [set(), set()]])
def test_an_object_is_not_shared_out_as_state(initial):
    with pytest.raises(InvalidArgument, match="which all games would share"):
        Swarm(2).per_game(initial)


def test_state_that_resize_could_not_find_is_refused():
    vec = Swarm(2)
    vec.hidden = [vec.per_game(0.0)]
    with pytest.raises(InvalidState, match="directly to an attribute"):
        vec.reset()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda vec: pickle.loads(pickle.dumps(vec))])
def test_a_copy_plays_on_alike(clone):
    vec = Swarm(4, seed=0)
    batch = play(vec, 3)[-1]
    twin = clone(vec)
    assert play(twin, 5, batch) == play(vec, 5, batch)
    assert twin.resize(6) == vec.resize(6)


def game_that_sets(name, when):
    class Game(Swarm):
        def __init__(self):
            if when == "before":
                setattr(self, name, 0)
            super().__init__(2, seed=0)
            if when == "after":
                setattr(self, name, 0)

    return (type("Game", (Game,), {name: 0}) if when == "class" else Game)()


@pytest.mark.parametrize("when", ["before", "after", "class"])
def test_every_private_name_is_free(when):
    plain = Swarm(2, seed=0)
    expected = play(plain, 3)
    inherited = [name for name in dir(plain) if name[0] == "_" and name[:2] != "__"]
    names = {"_finished", "_strict", "_sent", "_backend", "_games", *inherited} - {"_abc_impl"}
    for name in sorted(name for name in names if not name.startswith("_entity_gym")):
        vec = game_that_sets(name, when)
        assert play(vec, 3) == expected, name
        vec.send(always(vec.resize(3)))
        assert (len(vec.recv()), getattr(vec, name)) == (3, 0), name


@pytest.mark.parametrize("name", ["rng", "num_envs", "playing", "close"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_value_may_not_hide_a_public_member(name, when):
    with pytest.raises(InvalidArgument, match=f'Game cannot use the name "{name}"'):
        game_that_sets(name, when)


def test_a_game_is_freed_with_its_last_reference():
    vec = Swarm(2)
    play(vec, 2)
    watched = weakref.ref(vec)
    del vec
    assert watched() is None


def test_calls_in_the_wrong_order_are_explained():
    with pytest.raises(InvalidState, match="before per_game"):
        BatchEnv.per_game(Swarm.__new__(Swarm), 0)
    with pytest.raises(InvalidState, match="set num_players before"):
        Swarm(1).num_players = 2
    vec = Swarm(1)
    vec.observe_games = vec.rng.random
    with pytest.raises(InvalidState, match="observe_games cannot draw"):
        vec.reset()


def test_the_starter_passes_the_checks():
    template = (files("entity_gym.cli") / "starters/numpy.py.template").read_text()
    module = {}
    exec(template.replace("__NAME__", "Coins"), module)
    check_vec_env(module["Coins"](4), max_steps=60)
    check_vec_env(module["Coins"](4, size=2, autoreset=False, strict=True), max_steps=60)
