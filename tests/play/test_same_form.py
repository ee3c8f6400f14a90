"""An agent is given observations of one form by every backend, and its answers find their way."""

import pickle
from copy import deepcopy
from dataclasses import replace
from math import nan

import numpy as np
import pytest

from entity_gym import examples, make_vec, random_actions
from entity_gym.env import (
    CategoricalAction,
    CategoricalActionMask,
    Entity,
    EnvList,
    GlobalCategoricalAction,
    Observation,
    ObsSpace,
    SelectEntityAction,
    SelectEntityActionMask,
    ValidatingEnv,
    action_index_to_actions,
    batch_obs,
)
from entity_gym.env._internal import (
    completed,
    encode_actions,
    encode_probabilities,
    observations_of,
)
from entity_gym.errors import InvalidAction
from entity_gym.registry._internal import recipe_for
from entity_gym.runner import Agent, CliRunner
from entity_gym.serialization import SampleRecordingVecEnv, Trace
from tests.env.batch_env.test_examples import GAMES as SMALL
from tests.examples import test_same_game as numpy_games
from tests.examples.test_skirmish import copy_skirmish
from tests.native import test_same_game as c_games
from tests.native.support import needs_compiler
from tests.serialization.support import Everything
from tests.support.batches import column, rows

SPACES = Everything().obs_space(), Everything().action_space()


def every_key(obs, obs_space, action_space):
    """All that a bot may index, as plain lists. An id is given as its entity's type and row."""
    assert set(obs.ids) == set(obs.visible) == set(obs_space.entities)
    seen = {"globals": np.float32(obs.global_features).round(3).tolist(), "done": obs.done}
    seen["grids"] = {name: obs.grids[name].tolist() for name in obs_space.grids}
    place = {}
    for name in obs_space.entities:
        flags = np.array(obs.visible[name], bool).tolist()
        seen[name] = np.float32(obs.features[name]).round(3).tolist(), flags
        assert len(obs.ids[name]) == len(flags) == obs.num_entities(name)
        place |= {each: (name, row) for row, each in enumerate(obs.ids[name])}
    for name, space in action_space.items():
        if type(space).__name__.startswith("Global") and name not in obs.actions:
            continue
        mask = vars(obs.actions[name])
        seen[name] = [[place[each] for each in mask[key]] for key in mask if key.endswith("_ids")]
        if "mask" in mask:
            assert mask["mask"] is not None
            seen[name].append(np.array(mask["mask"], bool).ravel().tolist())
    return seen


def twins(name, backend, copy_state, **settings):
    python = make_vec(name, 4, backend="python", seed=0, autoreset=False, **settings)
    other = make_vec(name, 4, backend=backend, seed=0, autoreset=False, **settings)
    python.reset(), other.reset()
    for index, game in enumerate(python.envs):
        copy_state(game, other, index)
    return python, other, python.reset_where([]), other.reset_where([])


def shown(vec, batch, own=False):
    spaces, slots = (vec.obs_space(), vec.action_space()), np.arange(len(batch))
    return observations_of(batch, *spaces, slots, vec.last_obs if own else None)


@needs_compiler
def test_the_bot_sees_and_does_the_same_in_python_and_in_c():
    python, c, expected, actual = twins("Skirmish", "c", copy_skirmish)
    spaces, bot, attacks = (c.obs_space(), c.action_space()), examples.SkirmishBot(), set()
    for _ in range(40):
        sides = shown(python, expected, own=True), shown(c, actual)
        first, second = ([every_key(obs, *spaces) for obs in side] for side in sides)
        assert first == second
        first, second = (
            encode_actions([(obs, bot.act(obs)[0]) for obs in side], *spaces) for side in sides
        )
        assert first == second
        attacks.add(first["attack"].items() > 0)
        expected, actual = python.act(first), c.act(second)
    assert attacks == {False, True}


@pytest.mark.parametrize(
    ("name", "backend", "copy_state"),
    [
        ("MineSweeper", "numpy", numpy_games.copy_minesweeper),
        ("Minefield", "numpy", numpy_games.copy_minefield),
        pytest.param("MineSweeper", "c", c_games.copy_minesweeper, marks=needs_compiler),
    ],
)
def test_every_key_is_the_same_on_another_backend(name, backend, copy_state):
    python, other, expected, actual = twins(name, backend, copy_state, **SMALL[name])
    spaces, rng = (other.obs_space(), other.action_space()), np.random.default_rng(0)
    for _ in range(12):
        sides = shown(python, expected, own=True), shown(other, actual)
        first, second = ([every_key(obs, *spaces) for obs in side] for side in sides)
        assert first == second
        actions = random_actions(actual, spaces[1], rng)
        expected, actual = python.act(actions), other.act(actions)
    assert actual.done.any()


def test_any_slots_of_a_batch_are_like_the_games_own_observations():
    vec, rng = EnvList(Everything, 12, seed=0, autoreset=False), np.random.default_rng(0)
    batch, slots = vec.reset(), np.array([7, 0, 11, 3, 4, 7])
    for _ in range(5):
        before = deepcopy(batch), pickle.dumps(vec.last_obs)
        made = observations_of(batch, *SPACES, slots)
        own = observations_of(batch, *SPACES, slots, vec.last_obs)
        assert [every_key(obs, *SPACES) for obs in made] == [every_key(obs, *SPACES) for obs in own]
        assert [obs.reward for obs in made] == batch.reward[slots].tolist()
        for obs in made:
            assert ("mode" in obs.actions) == ("gain" in obs.actions) == (not obs.done)
            assert (obs.features["A"].dtype, obs.features["A"].shape[1:]) == (np.float32, (2,))
            obs.features["A"][:], obs.actions["move"].mask[:] = -1, False
        assert (batch, pickle.dumps(vec.last_obs)) == before
        batch = vec.act(random_actions(batch, SPACES[1], rng))
    assert observations_of(batch, *SPACES, slots[:0]) == []


def test_what_a_game_gave_stays_as_it_is():
    space = ObsSpace(entities={"A": Entity(["x"]), "B": Entity(["x"]), "C": Entity(["x", "y"])})
    actions = {name: SPACES[1][name] for name in ("move", "aim")}
    obs = Observation(
        entities={"A": ([[1], [2]], [0, 1]), "B": ([[3]], [0])},
        actions={"move": CategoricalActionMask(actor_types=["A"]), "aim": SelectEntityActionMask()},
        reward=0,
        done=False,
    )
    whole = completed(obs, space, actions)
    move = whole.actions["move"]
    assert (whole.features["A"], whole.features["C"].shape) == ([[1], [2]], (0, 2))
    assert list(whole.features) == ["A", "B"]
    assert whole.ids == {"A": [0, 1], "B": [0], "C": []}
    assert (move.actor_types, move.actor_ids, replace(move)) == (["A"], [0, 1], move)
    # The id 0 is in two types, so only the types tell who acts.
    masks = batch_obs([whole], space, actions).action_masks
    assert (column(masks["move"].actors), column(masks["aim"].actees)) == ([[0, 1]], [[0, 1, 2]])


def test_an_action_that_a_game_left_out_can_be_indexed_but_is_not_due():
    whole = completed(Observation.empty(), *SPACES)
    for obs in (whole, deepcopy(whole), completed(whole, *SPACES)):
        assert (len(obs.actions), "move" in obs.actions) == (0, False)
        assert (obs.actions["move"].actor_ids, obs.actions["move"].mask.shape) == ([], (0, 3))
        with pytest.raises(KeyError, match="mode"):
            obs.actions["mode"]


def test_a_complete_observation_is_a_valid_one():
    class Completing(Everything):
        def observe(self):
            return completed(super().observe(), *SPACES)

    game = ValidatingEnv(Completing())
    game.reseed(0)
    for _ in range(30):
        game.reset()
        game.reset_filter(ObsSpace(entities={"B/b": Entity([]), "A": Entity(["y"])}))


class Mover(Agent):
    """Takes the first legal move. Where nobody has the cannon, it answers it as `idle` says."""

    def __init__(self, game, idle):
        self.spaces, self.idle, self.idled = (game.obs_space(), game.action_space()), idle, 0

    def act(self, obs):
        every_key(obs, *self.spaces)
        move, fire = obs.actions["Move"], obs.actions["Fire Orbital Cannon"]
        labels = self.spaces[1]["Move"].index_to_label
        picks = [np.argmax(allowed) for allowed in move.mask]
        actions = {"Move": CategoricalAction(move.actor_ids, np.array(picks), labels)}
        self.idled += not fire.actor_ids
        if fire.actor_ids or self.idle == "empty":
            actees = [fire.actee_ids[0] for _ in fire.actor_ids]
            actions["Fire Orbital Cannon"] = SelectEntityAction(fire.actor_ids, actees)
        return actions, nan


@pytest.mark.parametrize("idle", ["empty", "left out"])
@pytest.mark.parametrize("backend", ["python", "numpy", pytest.param("c", marks=needs_compiler)])
def test_the_runner_gives_that_form_and_takes_either_answer(backend, idle, capsys):
    settings = {"orbital_cannon": True, "cooldown_period": 2, "nmines": 2}
    game = recipe_for("MineSweeper", backend, settings)()
    game.reseed(0)
    bot = Mover(game, idle)
    CliRunner(game, bot, interactive=False).run()
    output = capsys.readouterr().out
    assert bot.idled > 0
    assert "The episode is over" in output
    # Only the Python game has ids of its own to show.
    assert ("  id\n" in output) == (backend == "python")


def test_an_opponent_is_given_that_form(capsys):
    class Watching(examples.SkirmishBot):
        def act(self, obs):
            seen.append(every_key(obs, game.obs_space(), game.action_space()))
            return super().act(obs)

    game, seen = examples.Skirmish(max_steps=3), []
    CliRunner(game, examples.SkirmishBot(), interactive=False, opponent=Watching()).run()
    assert [each["attack"] for each in seen] == [[[], [], []]] * 3


def two_actors():
    """An observation in which two actors choose among two actees, and a sound answer."""
    vec = EnvList(Everything, 40, seed=0)
    batch = vec.reset()
    drawn = random_actions(batch, SPACES[1], np.random.default_rng(0))
    for slot, obs in enumerate(shown(vec, batch)):
        if obs.actions["aim"].mask.shape == (2, 2):
            return obs, action_index_to_actions(*SPACES, drawn, obs, slot)


A0, A1, B0, B1 = ("A", 0), ("A", 1), ("B/b", 0), ("B/b", 1)


@pytest.mark.parametrize(
    ("name", "answer", "message"),
    [
        ("move", None, r"leaves it out, but it has the actors \[\('A', 0\), \('A', 1\)\]"),
        ("mode", None, "it is due, but the answer leaves it out"),
        ("move", CategoricalAction([A0, B0], [0, 0], []), r"\('B/b', 0\) is not among its actors"),
        ("move", CategoricalAction([A0], [0], []), r"no value for the actors \[\('A', 1\)\]"),
        ("move", CategoricalAction([A0, A1, A0], [0, 0, 1], []), "names an actor twice"),
        ("move", CategoricalAction([A0, A1], [0], []), "has 1 value for the actors"),
        ("move", CategoricalAction([A0, A1], [0, 0.5], []), "indices must be integers"),
        ("aim", SelectEntityAction([A0, A1], [B0, A1]), r"\('A', 1\) is not among its actees"),
        ("jump", CategoricalAction([], [], []), "expected actions by name"),
    ],
)
def test_a_bots_mistake_is_named(name, answer, message):
    obs, actions = two_actors()
    encode_actions([(obs, actions)], *SPACES)
    with pytest.raises(InvalidAction, match=message):
        encode_actions([(obs, {**actions, name: answer})], *SPACES)


def test_probabilities_follow_the_order_of_the_mask():
    obs, plain = two_actors()
    assert encode_probabilities([(obs, plain)], *SPACES) == (None, None)
    odds = {
        "move": CategoricalAction([A1, A0], [2, 0], [], np.array([[0, 0, 1], [0.5, 0.25, 0.25]])),
        "aim": SelectEntityAction([A0, A1], [B1, B0], np.array([[0.25, 0.75], [1, 0]])),
        "mode": GlobalCategoricalAction(1, "off", np.array([0.75, 0.25])),
    }
    log_probs, logits = encode_probabilities([(obs, plain), (obs, plain | odds)], *SPACES)
    for name, taken, of_all in [
        ("move", [[0.5], [1]], [[0.5, 0.25, 0.25], [0, 0, 1]]),
        ("aim", [[0.75], [1]], [[0.25, 0.75], [1, 0]]),
        ("mode", [[0.25]], [[0.75, 0.25]]),
    ]:
        assert rows(log_probs[name])[0] == rows(logits[name])[0] == []
        assert np.allclose(np.exp(rows(log_probs[name])[1]), taken)
        assert np.allclose(np.exp(rows(logits[name])[1]), of_all)
    for wrong in ([0.5, 0.25, 0.25], [2, 3], [1.5, -0.5], [nan, 1]):
        odd = {"mode": GlobalCategoricalAction(1, "off", np.array(wrong))}
        with pytest.warns(UserWarning, match='the probs of action "mode" are left out'):
            assert encode_probabilities([(obs, plain | odd)], *SPACES) == (None, None)


def test_a_trace_holds_the_probabilities_of_some_slots(tmp_path):
    rng = np.random.default_rng(0)
    with SampleRecordingVecEnv(EnvList(Everything, 6, seed=0), tmp_path / "trace") as vec:
        batch = vec.reset()
        for _ in range(8):
            drawn, answers = random_actions(batch, SPACES[1], rng), []
            for slot, obs in enumerate(shown(vec, batch)):
                actions = action_index_to_actions(*SPACES, drawn, obs, slot)
                allowed = obs.actions["aim"].mask
                if slot % 2 and allowed.size:
                    actions["aim"].probs = allowed / allowed.sum(axis=1, keepdims=True)
                answers.append((obs, actions))
            odds = encode_probabilities(answers, *SPACES)
            batch = vec.act(encode_actions(answers, *SPACES), None, *odds)
    episodes = Trace.load(tmp_path / "trace").episodes()
    logits = [each.logits["aim"].as_array() for each in episodes if "aim" in each.logits]
    assert sum(map(len, logits)) > 5
    assert all(np.allclose(np.exp(each).sum(axis=1), 1) for each in logits)
