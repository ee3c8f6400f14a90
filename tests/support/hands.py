"""Rock, paper, scissors for several players, and bots for it."""

from math import nan

from entity_gym.env import (
    GlobalCategoricalAction,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    MultiAgentEnvironment,
    Observation,
    ObsSpace,
)
from entity_gym.runner import Agent

HANDS = ["rock", "paper", "scissors"]
HOME = "tests.support.hands"


class Hands(MultiAgentEnvironment):
    """One to three rounds. Each pays 1 for every hand that one beats, and -1 the other way.

    :param head_start: What the first seat gets in each round, on top.
    """

    def __init__(self, players=2, head_start=0):
        self.num_players, self.head_start, self.played = players, head_start, []

    def obs_space(self):
        return ObsSpace(["seat", "round", "luck"])

    def action_space(self):
        return {"show": GlobalCategoricalActionSpace(HANDS)}

    def reset(self):
        self.round, self.rounds, self.luck = 0, self.rng.randint(1, 3), self.rng.random()
        self.played.append([])
        return self.observe([0] * self.num_players)

    def act(self, actions):
        hands = [each["show"].index for each in actions]
        self.round += 1
        self.played[-1].append(hands)
        rewards = [sum([0, 1, -1][(own - other) % 3] for other in hands) for own in hands]
        return self.observe([rewards[0] + self.head_start, *rewards[1:]])

    def observe(self, rewards):
        done = self.round == self.rounds
        return [
            Observation(
                global_features=[seat, self.round, self.luck],
                actions={"show": GlobalCategoricalActionMask()},
                reward=reward,
                done=done,
                metrics={"rounds": self.round} if done else {},
            )
            for seat, reward in enumerate(rewards)
        ]


class Rock(Agent):
    hand = 0

    def act(self, obs):
        return {"show": GlobalCategoricalAction(self.hand, HANDS[self.hand])}, nan


class Paper(Rock):
    hand = 1


class Scissors(Rock):
    hand = 2


class Counting(Rock):
    """It fails unless it is told of each start, and sees one seat's rounds in order."""

    def start_episode(self):
        self.round, self.seat = 0, None

    def act(self, obs):
        seat, shown, _ = obs.global_features
        assert (shown, self.seat) == (self.round, seat if shown else None)
        self.round, self.seat = self.round + 1, seat
        return super().act(obs)
