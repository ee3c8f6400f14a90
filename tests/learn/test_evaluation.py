import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.env import EnvList, VecEnvWrapper
from entity_gym.errors import InvalidArgument
from entity_gym.learn import evaluate
from entity_gym.ragged import RaggedBufferI64
from tests.adapters.games import Knockout
from tests.learn.support import Hunt, Lottery, scrambled


@pytest.mark.parametrize("autoreset", [True, False])
def test_long_episodes_count_as_much_as_short_ones(autoreset):
    # The first 450 episodes to end would all be short, and pay 0.
    vec = EnvList(Lottery, 500, autoreset=autoreset)
    result = evaluate(scrambled(vec), vec, 450, seed=0)
    mean = result.mean_return
    assert mean == pytest.approx(0.5, abs=0.07)
    assert result.standard_error == pytest.approx((mean * (1 - mean) / 449) ** 0.5)
    assert result.mean_length == pytest.approx(1 + 19 * mean)
    assert (result.episodes, result.unfinished) == (450, 0)


@pytest.mark.parametrize("episodes", [1, 3, 10])
def test_an_episode_is_a_whole_game_and_counts_each_player_once(episodes):
    vec = EnvList(Knockout, 3)
    result = evaluate(scrambled(vec), vec, episodes)
    assert result.player_returns == [1, 6, 10]
    assert (result.episodes, result.mean_length) == (episodes, 4)
    assert result.mean_return == pytest.approx(17 / 3)
    assert result.standard_error == (None if episodes == 1 else pytest.approx(0))


def test_a_wrapper_cannot_pay_a_player_who_is_out():
    class Bonus(VecEnvWrapper):
        def after_step(self, batch, slots):
            batch.reward = batch.reward + 100
            return batch

    vec = Bonus(EnvList(Knockout, 1))
    assert evaluate(scrambled(vec), vec, 2).player_returns == [101, 306, 410]


def test_an_opponent_plays_all_but_the_first_player():
    class Watched(Knockout):
        def act(self, actions):
            said.append(["".join(each["say"].labels) for each in actions])
            return super().act(actions)

    def opponent(batch):
        actors = batch.action_masks["say"].actors.size1()
        return {"say": RaggedBufferI64.from_flattened(np.full((actors.sum(), 1), 2), actors)}

    said, vec = [], EnvList(Watched, 2)
    policy = scrambled(vec)
    policy._heads[0].logits.bias[0] = 100
    assert evaluate(policy, vec, 2, opponent=opponent).mean_return == 1
    assert said[:4] == [["a", "", "c"]] * 2 + [["", "c", "c"]] * 2


def test_an_episode_that_never_ends_is_stopped_and_reported():
    vec = EnvList(lambda: Lottery(long=-1), 4)
    result = evaluate(scrambled(vec), vec, 40, seed=0, max_steps=5)
    assert 10 < result.unfinished < 30
    assert result.mean_length == pytest.approx(1 + 4 * result.unfinished / 40)


def test_a_seed_repeats_the_result():
    vec = EnvList(Hunt, 16)
    first, again, other = (evaluate(scrambled(vec), vec, 200, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_bad_arguments_are_refused():
    vec = EnvList(Hunt, 1)
    with pytest.raises(InvalidArgument, match="episodes must be an integer of at least 1"):
        evaluate(scrambled(vec), vec, 0)
    with pytest.raises(InvalidArgument, match="an opponent needs a multi-agent game"):
        evaluate(scrambled(vec), vec, 1, opponent=dict)
    with pytest.raises(InvalidArgument, match="other spaces"):
        evaluate(scrambled(Lottery()), vec, 1)
