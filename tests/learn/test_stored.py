"""What a checkpoint keeps, and the count that guards its loading."""

import json
import pickle
from copy import deepcopy
from dataclasses import replace
from itertools import product

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym import make
from entity_gym.env import Entity, EnvList, ObsSpace, SelectEntityActionSpace
from entity_gym.learn import Config, Policy, load_policy, train
from entity_gym.learn._checkpoint import Checkpoint, write_checkpoint
from entity_gym.learn._policy import least_weights
from tests.adapters.games import Jumble
from tests.learn.support import ENCODERS, TINY, numbers, same_weights, scrambled
from tests.learn.test_checkpoints import arrays_of
from tests.learn.test_hidden import GAME, batch_of


def two_steps(policy):
    memory, found = policy.new_memory(4), []
    for step in range(2):
        distributions, values = policy(batch_of(step, 0, 2, True), memory=memory)
        found.append((numbers(distributions), values))
    return found


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_checkpoint_a_pickle_and_a_copy_act_the_same_with_every_hint(encoder, tmp_path):
    settings = {"width": 8, "hidden": 16, "memory": 4, "neighbors": 2, "relative_to": "Unit"}
    policy = scrambled(GAME, encoder=encoder, **settings)
    policy.update_normalization(batch_of(5, 0, 0, False))
    write_checkpoint(Checkpoint(policy, "ppo").arrays(), tmp_path)
    for other in load_policy(tmp_path), pickle.loads(pickle.dumps(policy)), deepcopy(policy):
        found = two_steps(other.requires_grad_(False))
        torch.testing.assert_close(found, two_steps(policy), rtol=0, atol=0)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_run_with_memory_and_bfloat16_is_saved_whole_and_resumes(encoder, tmp_path):
    config = Config(**TINY, encoder=encoder, hidden=16, memory=4, bfloat16=True, steps=64)
    policy = train(EnvList(Jumble, 8), config, tmp_path)
    assert (
        json.loads(arrays_of(tmp_path)["description"].tobytes())["config"]["encoder"]
        == config.encoder
    )
    assert load_policy(tmp_path).config == config
    assert same_weights(load_policy(tmp_path), policy)
    assert {each.dtype for each in policy.parameters()} == {torch.float32}
    assert not same_weights(policy, train(EnvList(Jumble, 8), replace(config, bfloat16=False)))
    train(EnvList(Jumble, 8), replace(config, steps=96), tmp_path, resume=True)
    assert arrays_of(tmp_path)["adam/step/_recurrence.from_state.weight"] == 3


@pytest.mark.parametrize("encoder", ENCODERS)
def test_the_least_weights_are_never_more_than_a_policy_has(encoder):
    selects = {f"pick {n}": SelectEntityActionSpace() for n in range(5)}
    spaces = [(game.obs_space(), game.action_space()) for game in (GAME, make("MultiArmedBandit"))]
    spaces += [
        (ObsSpace(), {}),
        (ObsSpace(["x", "y", *map(str, range(300))]), selects),
        (ObsSpace(entities={str(n): Entity(["x", "y"]) for n in range(6)}), selects),
        (ObsSpace(entities={"Wide": Entity(list(map(str, range(2000))))}), {}),
    ]
    for space, width, hidden, (layers, memory) in product(
        spaces, [1, 64], [1, 200], [(1, 0), (3, 90)]
    ):
        sizes = {"width": width, "hidden": hidden, "layers": layers, "memory": memory}
        config = Config(encoder=encoder, heads=1, **sizes)
        held = sum(each.numel() for each in Policy(*space, config).parameters())
        assert least_weights(*space, config) <= held
