import random

import numpy as np
import pytest

from entity_gym import make
from entity_gym.env import CategoricalActionSpace, EnvList, VecEnvWrapper
from entity_gym.errors import InvalidArgument
from entity_gym.testing import check_env, check_vec_env
from tests.native.support import EVERY_GAME
from tests.support.games import (
    Counter,
    movers,
)


@pytest.mark.parametrize("name", EVERY_GAME)
def test_every_registered_environment_conforms(name):
    assert check_env(lambda: make(name)) is None


class GlobalRandom(Counter):
    def reset(self):
        super().reset()
        return movers(0, features={"A": [[0, random.random()]]})


class ForgetsToReset(Counter):
    level = 0

    def observe(self):
        self.level += 1
        return movers(1, reward=self.level, done=self.step == 2)


class BadAtTheEnd(Counter):
    def observe(self):
        return movers(1, reward=np.nan if self.step == 900 else 0, done=self.step == 900)


class FloatImage(Counter):
    def render(self, **kwargs):
        return np.zeros((2, 2, 3))


class IgnoresFilters(Counter):
    def reset_filter(self, obs_filter):
        return self.reset()


class TwinLabels(Counter):
    actions = {"Move": CategoricalActionSpace(["a", "a"])}  # noqa: RUF012


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (GlobalRandom(), r"not deterministic.*step 0, batch.features\['A'\]"),
        (ForgetsToReset(), "not deterministic.*batch.reward"),
        (BadAtTheEnd(), "step 900: reward is NaN"),
        (Counter(length=0), "cannot start finished"),
        (FloatImage(), "render must return a uint8 image, got float64"),
        (IgnoresFilters(), "ignores a filter"),
        (TwinLabels(), 'hold "a" 2 times'),
    ],
)
def test_check_env_finds(env, message):
    with pytest.raises(AssertionError, match=f"(?s)^{type(env).__name__}: .*{message}"):
        check_env(env)


def test_determinism_can_be_waived_and_endless_games_warn():
    check_env(GlobalRandom(), determinism=False)
    with pytest.warns(UserWarning, match="no episode ended in 5 steps"):
        check_env(Counter(length=9), max_steps=5)


def spoil_dtype(batch, previous):
    batch.reward = batch.reward.astype(np.float64)


def spoil_index(batch, previous):
    batch.action_masks["Move"].actors += 2


def spoil_previous(batch, previous):
    previous.reward += 1


def spoil_order(batch, previous):
    batch.features["A"] = batch.features.pop("A")


def spoil_final(batch, previous):
    batch.final = batch.final and batch.final[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (spoil_dtype, "batch.reward.dtype should be float32, got float64"),
        (spoil_index, "holds index 2 among 2 entities"),
        (spoil_previous, "changed the batch before it"),
        (spoil_order, "the types of batch.features"),
        (spoil_final, "batch.final.reward.shape"),
    ],
)
def test_check_vec_env_finds(spoil, message):
    class Spoiled(VecEnvWrapper):
        def after_reset(self, batch, slots):
            self.previous = batch
            return batch

        def after_step(self, batch, slots):
            spoil(batch, self.previous)
            return self.after_reset(batch, slots)

    with pytest.raises(AssertionError, match=f"^Spoiled: step .*{message}"):
        check_vec_env(Spoiled(EnvList(Counter, 2)))


def test_a_check_can_be_skipped_by_name():
    class Blind(Counter):
        def render(self):
            raise OSError("no display")

    with pytest.raises(OSError, match="no display"):
        check_env(Blind)
    check_env(Blind, skip=["render"])
    with pytest.raises(InvalidArgument, match="skip must list some of"):
        check_env(Blind, skip=["rendering"])
