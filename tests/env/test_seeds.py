"""The seeds that other people's code is given."""

import pickle

import numpy as np
import pytest

from entity_gym.env import EnvList, ParallelEnvList, TimeLimit
from entity_gym.examples import CherryPick
from tests.support.batches import rollout


class Fussy(CherryPick):
    def reseed(self, seed):
        self.generator = np.random.RandomState(seed)  # It refuses more than 32 bits.
        super().reseed(pickle.loads(pickle.dumps(seed)))


class Casting(CherryPick):
    def reseed(self, seed):
        super().reseed(int(seed))


class Holder(CherryPick):
    def __init__(self, part):
        super().__init__()
        self.part = part()

    def reset(self):
        self.rng.seed(self.part.rng.random())
        return super().reset()


@pytest.mark.parametrize("seed", [0, -1, 2**70])
@pytest.mark.parametrize("wrap", [lambda game: game(), lambda game: TimeLimit(game(), 3), Holder])
@pytest.mark.parametrize("own", [Fussy, Casting])
def test_they_fit_32_bits_and_rng_keeps_its_stream(seed, wrap, own):
    fussy, plain = (EnvList(lambda g=game: wrap(g), 3, seed) for game in (own, CherryPick))
    assert rollout(fussy, 2) == rollout(plain, 2)


def test_those_of_shards_do_too():
    def create_shard(shard):
        np.random.RandomState(shard.seed)
        return EnvList(Fussy, shard.num_envs, shard.seed, first_id=shard.first_id)

    with ParallelEnvList.hosting(create_shard, 3, 2, seed=2**40) as vec:
        assert rollout(vec, 2) == rollout(EnvList(CherryPick, 3, 2**40), 2)
