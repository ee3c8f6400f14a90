"""Grids in a kernel's dense batch."""

from dataclasses import asdict

import pytest

torch = pytest.importorskip("torch")

from entity_gym.device import DeviceEnv, build_kernel
from entity_gym.errors import InvalidObservation
from tests.device.support import assert_same_dense, needs_extra
from tests.device.test_building import assemble
from tests.native.test_grids import (
    IN_OBSERVE,
    SPACE,
    assert_true_grids,
    library,
    mapped,
    play_any_calls,
)
from tests.support.batches import rollout


def test_the_tensors_are_the_grids_of_the_c_batches(device):
    with DeviceEnv(library(), 70, device=device, seed=3) as env, mapped(70, seed=3) as vec:
        assert asdict(env.obs_space()) == asdict(SPACE)
        dense, batch, ends = env.reset(), vec.reset(), 0
        for grids in (dense.grids, dense.final.grids):
            assert {name: (each.shape, each.dtype) for name, each in grids.items()} == {
                "Map": ((140, 3, 5, 3), torch.uint8),
                "Heat": ((140, 2, 3, 1), torch.float32),
            }
        for _ in range(12):
            actions = env.random_actions()
            on_host = {name: values.cpu() for name, values in actions.items()}
            dense, batch = env.act(actions), vec.act(env.layout.pad(batch).unpad(on_host))
            assert_same_dense(dense, env.layout.to_dense(batch))
            assert env.layout.to_vec_obs(dense) == batch
            ends += int(dense.ended.sum())
    assert ends > 140


@pytest.mark.parametrize("autoreset", [True, False])
def test_a_host_view_under_any_sequence_of_calls(autoreset, device):
    with DeviceEnv(library(), 9, device=device, seed=0, autoreset=autoreset).on_host() as vec:
        play_any_calls(vec)


@pytest.mark.parametrize(("mistake", "message"), IN_OBSERVE.items())
def test_a_mistake_in_observe(mistake, message, device):
    with DeviceEnv(library(), 3, device=device, in_observe=mistake).on_host() as vec:
        with pytest.raises(InvalidObservation, match=f"^env 3: {message}"):
            rollout(vec, 1)
        assert_true_grids(vec.reset())


@needs_extra
def test_the_ptx_of_a_game_with_grids_assembles(tmp_path):
    assert "'eg_kernel_step'" in assemble(build_kernel(library()), tmp_path)
