import numpy as np
import pytest

pettingzoo = pytest.importorskip("pettingzoo")

from gymnasium import spaces
from pettingzoo.utils import parallel_to_aec

from entity_gym.adapters.pettingzoo import from_pettingzoo
from entity_gym.env import EnvList, GlobalCategoricalAction
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.testing import check_env
from tests.support.batches import rollout

NUMBER = spaces.Box(0, 99, (1,))


class Stays(pettingzoo.ParallelEnv):
    """Each agent is there from one step until another, sees the step, and earns its action.

    The last one to leave is truncated.
    """

    render_mode = None

    def __init__(self, **stays):
        self.stays, self.possible_agents, self.metadata = stays, list(stays), {}
        self.seeds, self.closed = [], False

    def observation_space(self, agent):
        return NUMBER

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observe(self, agent):
        return np.float32([self.now])

    def reset(self, seed=None, options=None):
        self.seeds.append(seed)
        self.now, self.agents = -1, []
        observations, *_, infos = self.step({})
        return observations, infos

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.now += 1
        self.agents = [name for name, stay in self.stays.items() if self.now in stay]
        shown = [*actions, *self.agents]
        return (
            {name: self.observe(name) for name in shown},
            {name: actions.get(name, 0) for name in shown},
            {name: bool(self.agents) and name not in self.agents for name in shown},
            dict.fromkeys(shown, not self.agents),
            {name: {"action_mask": np.int8([0, 0, 1])} for name in shown},
        )

    def close(self):
        self.closed = True


class Roles(Stays):
    """The scout sees a map, and the others a number."""

    def observation_space(self, agent):
        return spaces.Box(0, 9, (1, 2, 1), np.uint8) if agent == "scout" else NUMBER

    def action_space(self, agent):
        return spaces.Discrete(3, start=5 * (agent == "boss"))

    def observe(self, agent):
        return np.full(self.observation_space(agent).shape, self.now + 1)


def episode(env):
    steps = [env.reset()]
    while not all(obs.done for obs in steps[-1]):
        choice = GlobalCategoricalAction(2, "2")
        steps.append(env.act([dict.fromkeys(obs.actions, choice) for obs in steps[-1]]))
    return steps


def table(steps, read):
    """A row for each player."""
    return [[read(obs) for obs in own] for own in zip(*steps, strict=True)]


def test_agents_leave_and_join():
    env = from_pettingzoo(Stays(early=range(1), late=range(1, 3), never=range(0)))
    for _ in range(2):
        steps = episode(env)
        assert table(steps, lambda obs: obs.done) == [[0, 1, 1, 1], [0, 0, 0, 1], [0, 0, 0, 1]]
        assert table(steps, lambda obs: obs.truncated) == [[0] * 4, [0, 0, 0, 1], [0] * 4]
        assert table(steps, lambda obs: obs.reward) == [[0, 2, 0, 0], [0, 0, 2, 2], [0] * 4]
        assert table(steps, lambda obs: len(obs.actions)) == [[1, 0, 0, 0], [0, 1, 1, 0], [0] * 4]
        seen = table(steps, lambda obs: obs.global_features[0])
        assert seen == [[0, 1, 1, 1], [0, 1, 2, 3], [0] * 4]
    check_env(env, max_steps=10)


def test_agents_take_turns_and_are_paid_once():
    env = from_pettingzoo(parallel_to_aec(Stays(first=range(1), second=range(3))))
    steps = episode(env)
    assert table(steps, lambda obs: len(obs.actions)) == [[1, 0, 0, 0, 0], [0, 1, 1, 1, 0]]
    assert table(steps, lambda obs: obs.reward) == [[0, 0, 2, 0, 0], [0, 0, 2, 2, 2]]
    assert table(steps, lambda obs: obs.done) == [[0, 0, 1, 1, 1], [0, 0, 0, 0, 1]]
    assert [obs.truncated for obs in steps[-1]] == [False, True]
    assert steps[0][0].actions["action"].mask.tolist() == [0, 0, 1]
    check_env(env, max_steps=10)


def test_agents_whose_spaces_differ_get_names_of_their_own():
    env = from_pettingzoo(Roles(boss=range(2), scout=range(2), mate=range(2)), structured=True)
    space = env.obs_space()
    assert (space.global_features, list(space.grids)) == (["boss.obs.0"], ["scout_obs"])
    start, after, _ = episode(env)
    asked = [["boss_action"], ["scout_action"], ["scout_action"]]
    assert [list(obs.actions) for obs in start] == asked
    assert [obs.reward for obs in after] == [7, 2, 2]
    assert [obs.global_features.tolist() for obs in after] == [[2], [0], [2]]
    assert [obs.grids["scout_obs"].sum() for obs in after] == [0, 4, 0]
    assert rollout(EnvList(lambda: env, 1), 1)[1].grids["scout_obs"].dtype == np.uint8
    flat = episode(from_pettingzoo(Roles(boss=range(2), scout=range(2))))[1]
    assert [obs.global_features.tolist() for obs in flat] == [[2, 0, 0], [0, 2, 2]]


def test_seeds_and_close():
    game = Stays(only=range(1))
    env = from_pettingzoo(game)
    env.reseed(7)
    env.reset(), env.reset(), env.close()
    assert (game.seeds, game.closed) == ([7, None], True)


def test_what_cannot_be_played_is_named():
    with pytest.raises(InvalidArgument, match="a ParallelEnv or an AECEnv"):
        from_pettingzoo("chess")
    with pytest.raises(InvalidArgument, match="no possible_agents"):
        from_pettingzoo(Stays())
    with pytest.raises(InvalidObservation, match='"ghost" had finished and is back'):
        episode(from_pettingzoo(Stays(ghost=[0, 2], other=range(4))))
    game = Stays(known=range(1), stranger=range(1))
    game.possible_agents.pop()
    with pytest.raises(InvalidObservation, match="stranger.* not among possible_agents"):
        from_pettingzoo(game).reset()


class PaysAtTheEnd(pettingzoo.AECEnv):
    """Each agent finishes with its one move. The last move pays all three."""

    possible_agents = tuple("abc")

    def observation_space(self, agent):
        return spaces.Discrete(1)

    action_space = observation_space

    def observe(self, agent):
        return 0

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = list("abc"), "a"
        for name in ("rewards", "_cumulative_rewards", "terminations", "truncations"):
            setattr(self, name, dict.fromkeys("abc", 0))
        self.infos = {agent: {} for agent in "abc"}

    def step(self, action):
        agent = self.agent_selection
        self.truncations[agent] = True
        self.rewards = dict.fromkeys("abc", 5 * (agent == "c"))
        self.agent_selection = "bca"["abc".index(agent)]


def test_a_finished_agent_is_paid_until_its_empty_step():
    last = rollout(EnvList(lambda: from_pettingzoo(PaysAtTheEnd()), 1), 3)[-1]
    assert (last.reward.tolist(), last.truncated.tolist()) == ([5, 5, 5], [True] * 3)
