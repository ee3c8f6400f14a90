"""Agents are told when an episode starts, and each seat keeps its own memory."""

import io

import pytest
from click.testing import CliRunner as Commands

from entity_gym.cli import main
from entity_gym.env import action_index_to_actions
from entity_gym.runner import Agent, CliRunner
from tests.support.batches import choices
from tests.support.games import MOVE, SPACE, Relay

RELAY = "tests.support.games:Relay"


class OnlyActs:
    def act(self, obs):
        moves = {"Move": choices([1] * len(obs.actions))}
        return action_index_to_actions(SPACE, MOVE, moves, obs), 0


class Diarist(OnlyActs, Agent):
    """Notes the step and the player of each observation of `Relay`, in a list for each episode."""

    everyone = []  # noqa: RUF012

    def __init__(self):
        self.episodes = []
        self.everyone.append(self)

    def start_episode(self):
        self.episodes.append([])

    def act(self, obs):
        self.episodes[-1].append(tuple(obs.features["A"][0]))
        return super().act(obs)

    def _for_another_player(self):
        return Diarist()


@pytest.fixture
def diaries(monkeypatch, tmp_path):
    """Gives the episodes of each `Diarist`, in the order that they were made."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Diarist, "everyone", [])
    return lambda: [each.episodes for each in Diarist.everyone]


def episode(player, steps):
    return [(step, player) for step in range(steps)]


def command(line):
    result = Commands().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_one_agent_in_all_seats_has_a_memory_for_each(diaries):
    agent = Diarist()
    runner = CliRunner(Relay(), agent, interactive=False, player=2, opponent=agent)
    runner.run()
    runner.run()
    assert diaries() == [[episode(player, player + 2)] * 2 for player in (2, 0, 1)]


def test_an_advisor_is_told_of_each_restart(diaries, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 4))
    CliRunner(Relay(), Diarist()).run(restart=True)
    assert diaries() == [[episode(0, 2), episode(0, 2), episode(0, 1)]]


@pytest.mark.parametrize("options", ["", "--record trace"])
def test_play_starts_each_agent_once(diaries, options):
    agents = f"--agent {__name__}:Diarist --opponent {__name__}:Diarist"
    command(f"play --env {RELAY} --player 2 {agents} {options}")
    assert diaries() == [[episode(2, 4)], [episode(0, 2)], [episode(1, 3)]]


def test_record_leaves_a_player_who_is_out_alone_until_its_game_restarts(diaries):
    command(f"record trace --env {RELAY} --agent {__name__}:Diarist --steps 9 --num-envs 2")
    assert (
        diaries() == [[episode(seat, seat + 2)] * 2 + [episode(seat, 1)] for seat in range(3)] * 2
    )


def test_an_agent_needs_only_act(diaries, capsys):
    CliRunner(Relay(), OnlyActs(), interactive=False, player=2, opponent=OnlyActs()).run()
    assert "Total reward: 5" in capsys.readouterr().out
    command(f"record trace --env {RELAY} --agent {__name__}:OnlyActs --steps 9")


def test_an_opponent_that_wraps_an_agent_is_not_bypassed(diaries):
    class Counting:
        def __init__(self):
            self.inner, self.calls = Diarist(), 0

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def act(self, obs):
            self.calls += 1
            return self.inner.act(obs)

    opponent = Counting()
    CliRunner(Relay(), OnlyActs(), interactive=False, player=2, opponent=opponent).run()
    assert opponent.calls == 5
