import numpy as np
import pytest

gymnasium = pytest.importorskip("gymnasium")

from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence

from entity_gym import make, make_vec
from entity_gym.adapters.gymnasium import to_gymnasium
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidState
from tests.adapters.games import EXAMPLE_PLACES, Countdown, Jumble
from tests.support.names import ByEnum

GAMES = {**EXAMPLE_PLACES, "Jumble": 4}


def game(name):
    return Jumble() if name == "Jumble" else make(name)


# Features have no bounds, and the environment is not in Gymnasium's registry.
@pytest.mark.filterwarnings("ignore:.*Box observation space m..imum value is -?infinity")
@pytest.mark.filterwarnings("ignore:.*Not able to test alternative render modes")
@pytest.mark.filterwarnings("ignore:action .* on this step, but got")
@pytest.mark.parametrize("padded", [True, False], ids=["padded", "sequences"])
@pytest.mark.parametrize("name", GAMES)
def test_gymnasiums_checker_passes(name, padded):
    render_mode = None if name == "Jumble" else "rgb_array"
    env = to_gymnasium(game(name), GAMES[name] if padded else None, render_mode=render_mode)
    check_env(env)
    assert env.reset()[0] in env.observation_space


@pytest.mark.parametrize("padded", [True, False], ids=["padded", "sequences"])
@pytest.mark.parametrize("name", GAMES)
def test_whole_episodes_stay_within_the_spaces(name, padded):
    env = to_gymnasium(game(name), GAMES[name] if padded else None, strict=True)
    env.action_space.seed(0)
    observation, info = env.reset(seed=0)
    for _ in range(40):
        action = env.action_space.sample(mask=info["action_mask"])
        assert action in env.action_space
        observation, _, terminated, truncated, info = env.step(action)
        assert observation in env.observation_space
        if terminated or truncated:
            observation, info = env.reset()


@pytest.mark.parametrize("max_entities", [9, None])
def test_the_sample_mask_allows_what_the_game_allows(max_entities):
    count = make("Count", masked_choices=4)
    count.reseed(5)
    allowed = set(np.flatnonzero(count.reset().actions["count"].mask[0]))
    env = to_gymnasium(count, max_entities)
    env.action_space.seed(0)
    _, info = env.reset(seed=5)
    assert {env.action_space.sample(mask=info["action_mask"])[0] for _ in range(60)} == allowed


@pytest.mark.parametrize("max_entities", [3, None])
def test_truncation_termination_and_the_last_observation(max_entities):
    env = to_gymnasium(Countdown(limit=3), max_entities)
    assert env.action_space == spaces.Discrete(2)
    env.reset()
    steps = [env.step(0) for _ in range(3)]
    assert [step[1:4] for step in steps] == [(1, False, False), (2, False, False), (3, False, True)]
    assert steps[-1][0]["features/Tick"].tolist() == [[1], [2], [3]]
    assert steps[-1][4]["metrics"] == {"step": 3}
    env.reset()
    assert env.step(1)[1:4] == (1, True, False)
    with pytest.raises(InvalidState, match="call reset"):
        env.step(0)


def test_a_seed_is_the_games_own():
    env, reference = to_gymnasium(Countdown(), 3), Countdown()
    reference.reseed(7)
    draws = [env.reset(seed=7)[0]["global_features"], env.reset()[0]["global_features"]]
    np.testing.assert_allclose(draws, [reference.reset().global_features for _ in range(2)], 1e-6)


def test_the_spaces_of_several_actions():
    env = to_gymnasium(Jumble(), {"A": 2, "B": 1}, actor_types={"move": ["A"]})
    assert dict(env.action_space) == {
        "move": spaces.MultiDiscrete([3, 3]),
        "pick": spaces.MultiDiscrete([3, 3, 3]),
        "push": spaces.Box(np.float32([[-1, -2]] * 3), np.float32([[1, 2]] * 3)),
        "vote": spaces.Discrete(2),
        "tune": spaces.Box(-1, 1, (1,)),
    }
    assert env.observation_space["features/A"].shape == (2, 3)
    assert env.observation_space["mask/pick"] == spaces.MultiBinary((3, 3))
    assert isinstance(to_gymnasium(Jumble()).observation_space["features/A"], spaces.Sequence)


def test_sequences_grow_without_limit_and_picks_reach_the_game():
    env = to_gymnasium(
        make("CherryPick", num_cherries=300), actor_types={"Pick Cherry": ["Player"]}
    )
    observation, _ = env.reset(seed=0)
    qualities = observation["features/Cherry"][:, 0]
    observation, reward, *_ = env.step([qualities.argmax()])
    assert reward == qualities.max()
    assert observation["features/Cherry"].shape == (299, 1)


@pytest.mark.parametrize("action", [[], [0, 0, 0]])
def test_a_sequence_of_the_wrong_length_warns_or_is_refused(action):
    options = {"actor_types": {"Pick Cherry": ["Player"]}}
    lenient, strict = (to_gymnasium(make("CherryPick"), strict=s, **options) for s in (False, True))
    first = lenient.reset(seed=0)[0]["features/Cherry"][0, 0]
    with pytest.warns(RuntimeWarning, match=f"has 1 rows on this step, but got {len(action)}"):
        assert lenient.step(action)[1] == first
    strict.reset(seed=0)
    with pytest.raises(InvalidAction, match="has 1 rows"):
        strict.step(action)
    assert strict.step([0])[1] == first


def test_a_refused_action_leaves_the_episode_as_it_was():
    env, twin = to_gymnasium(Jumble(), 4), to_gymnasium(Jumble(), 4)
    env.reset(seed=1), twin.reset(seed=1)
    action = env.action_space.sample()
    with pytest.raises(InvalidAction, match="expected a dict of the actions"):
        env.step({"move": action["move"]})
    with pytest.raises(InvalidAction, match="needs shape"):
        env.step({**action, "move": [0]})
    assert data_equivalence(env.step(action), twin.step(action), exact=True)


def test_after_an_overflow_the_episode_cannot_go_on():
    env = to_gymnasium(Countdown(), 0)
    env.reset()
    with pytest.raises(InvalidArgument, match='type "Tick" has 1'):
        env.step(0)
    with pytest.raises(InvalidState, match="call reset"):
        env.step(0)


@pytest.mark.parametrize("max_entities", [5, None])
def test_gymnasiums_own_vectorizer_takes_it(max_entities):
    vec = gymnasium.vector.SyncVectorEnv(
        [lambda: to_gymnasium(make("MineSweeper"), max_entities)] * 2
    )
    observations, infos = vec.reset(seed=0)
    assert [len(rows) for rows in observations["features/Mine"]] == [5, 5]
    assert len(infos["action_mask"]["Move"]) == 2


def test_close_and_wrong_arguments():
    countdown = Countdown()
    to_gymnasium(countdown, 3).close()
    assert countdown.closed
    with pytest.raises(InvalidArgument, match="to_gymnasium_vector takes a VecEnv"):
        to_gymnasium(make_vec("Xor", 2), 2)
    with pytest.raises(InvalidArgument, match="to_pettingzoo a MultiAgentEnvironment"):
        to_gymnasium(make("SnakeDuel"), 20)
    with pytest.raises(InvalidArgument, match="render_mode"):
        to_gymnasium(countdown, 3, render_mode="human")
    with pytest.raises(InvalidArgument, match="no action that an entity can take"):
        to_gymnasium(make("Count"), 0)


@pytest.mark.parametrize("max_entities", [None, 2])
def test_names_from_a_string_enum_are_their_values(max_entities):
    env = to_gymnasium(ByEnum(), max_entities)
    keys = ["features/unit", "present/unit", "actors/move", "mask/move"]
    assert sorted(env.reset()[0]) == sorted(env.observation_space) == sorted(keys)
