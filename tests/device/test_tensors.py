"""The tensors that a `DeviceEnv` takes and gives."""

import copy

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode

from entity_gym.device import DeviceEnv
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidState
from tests.device.support import assert_same_dense


def mines(device, games=6, **options):
    return DeviceEnv("MineSweeper", games, device=device, seed=0, orbital_cannon=True, **options)


def drones(device, games=4, **options):
    return DeviceEnv("DroneArena", games, device=device, seed=0, max_steps=25, **options)


def test_the_shapes_follow_what_the_game_declares_unless_the_caller_says_more(device):
    batch = mines(device).reset()
    assert batch.features["Mine"].shape == (6, 5, 2)
    assert batch.masks["Move"].shape == (6, 2, 5)
    assert batch.masks["Fire Orbital Cannon"].shape == (6, 1, 8)
    assert batch.reward.device.type == device
    env = mines(device, max_entities={"Mine": 7}, actor_types={"Move": ["Robot", "Mine"]})
    wider = env.reset()
    assert env.max_entities == {"Mine": 7, "Robot": 2, "Orbital Cannon": 1}
    assert wider.actors["Move"][0].tolist() == [False] * 7 + [True] * 2
    assert wider.present["Mine"][0].tolist() == [True] * 5 + [False] * 2
    assert torch.equal(wider.features["Mine"][:, :5], batch.features["Mine"])


def test_the_next_step_overwrites_a_batch_but_not_its_clone(device):
    env = mines(device)
    batch = env.reset()
    kept, address = batch.clone(), batch.features["Robot"].data_ptr()
    assert env.act(env.random_actions()).features["Robot"].data_ptr() == address
    assert not torch.equal(batch.features["Robot"], kept.features["Robot"])
    assert_same_dense(kept, mines(device).reset())
    assert kept.features["Robot"].is_contiguous()


@pytest.mark.parametrize(("field", "name"), [("features", "Drone"), ("metrics", "won")])
def test_a_backward_pass_through_an_overwritten_batch_is_refused(field, name, device):
    env, weight = drones(device), torch.ones(1, device=device, requires_grad=True)
    loss = (getattr(env.reset(), field)[name] * weight).sum()
    env.act(env.random_actions())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_games_can_be_built_and_stepped_in_inference_mode(device):
    with torch.inference_mode():
        env = mines(device)
        env.reset()
        env.act(env.random_actions())
    env.reseed(0)
    assert_same_dense(env.reset(), mines(device).reset())


@pytest.mark.parametrize(
    "change",
    [
        lambda values: values.contiguous(),
        lambda values: values.repeat_interleave(2, dim=0)[::2],
        lambda values: values.to(torch.float64 if values.is_floating_point() else torch.uint8),
        lambda values: values.squeeze(1),
        lambda values: values.clone().requires_grad_(values.is_floating_point()),
    ],
    ids=["contiguous", "strided", "other dtype", "no axis for one row", "with gradient"],
)
@pytest.mark.parametrize("create", [mines, drones])
def test_actions_in_any_form_do_the_same(create, change, device):
    env, twin = create(device), create(device)
    env.reset(), twin.reset()
    for _ in range(10):
        actions = twin.random_actions()
        changed = {name: change(values) for name, values in actions.items()}
        assert_same_dense(env.act(changed), twin.act(actions))


def test_rows_with_no_actor_are_ignored_and_idle_actions_may_be_left_out(device):
    env, twin = mines(device), mines(device)
    batch, _ = env.reset(), twin.reset()
    moves = twin.random_actions()["Move"]
    assert not batch.actors["Fire Orbital Cannon"].any()
    junk = torch.full((6,), -99, device=device)
    assert_same_dense(
        env.act({"Move": moves, "Fire Orbital Cannon": junk}), twin.act({"Move": moves})
    )


def test_actions_of_the_wrong_form_are_refused_at_once(device):
    env = mines(device)
    before, good = env.reset().clone(), torch.zeros(6, 2, dtype=torch.int64, device=device)
    for actions, message in [
        ([good], "must map names to tensors"),
        ({"Fly": good}, 'unknown action "Fly"'),
        ({"Move": good[:5]}, r"needs shape \(6, 2\), got \(5, 2\)"),
        ({"Move": good[:, 0]}, r"needs shape \(6, 2\), got \(6,\)"),
        ({"Move": good.float()}, "needs integers, got torch.float32"),
        ({"Move": good.bool()}, "needs integers, got torch.bool"),
        ({"Move": np.zeros((6, 2), int)}, f"needs a tensor on {device}.*got ndarray"),
        ({"Move": good.to("meta")}, "got one on meta"),
    ]:
        with pytest.raises(InvalidAction, match=message):
            env.act(actions)
    assert_same_dense(env.set_state({}), before)


def test_random_actions_are_uniform_over_the_legal_ones(device):
    env = mines(device, 20000)
    batch = env.reset()
    moves, legal = env.random_actions()["Move"], batch.masks["Move"]
    chosen = torch.nn.functional.one_hot(moves, 5)
    assert (chosen <= legal).all()
    expected = (legal / legal.sum(2, keepdim=True)).mean((0, 1))
    torch.testing.assert_close(chosen.float().mean((0, 1)), expected, atol=0.01, rtol=0)
    assert not torch.equal(moves, env.random_actions()["Move"])


def test_random_values_keep_to_their_bounds(write_game, device):
    bounds = '{"a", 2, 3}, {"b", 1, INFINITY}, {"c", -INFINITY, -1}, {"d", -INFINITY, INFINITY}'
    source = write_game(
        setup=f'EG_GLOBAL_CONTINUOUS(setup, 0, "set", {bounds});', value="0); eg_ask(obs, 0"
    )
    env = DeviceEnv(source, 20000, device=device, seed=0)
    env.reset()
    a, b, c, d = env.random_actions()["set"][:, 0].T
    assert (a.min() >= 2, a.max() <= 3, b.min() >= 1, c.max() <= -1) == (True,) * 4
    found = [float(each) for each in (a.mean(), b.mean(), c.mean(), d.mean(), d.std())]
    assert found == pytest.approx([2.5, 1.8, -1.8, 0, 1], abs=0.03)


def test_a_partial_reset_takes_the_batchs_own_flags_or_a_list(device):
    env, twin = (mines(device, 64, autoreset=False) for _ in range(2))
    env.reset(), twin.reset()
    for _ in range(15):
        batch, _ = env.act(env.random_actions()), twin.act(twin.random_actions())
    slots = batch.done.nonzero()[:, 0]
    assert 0 < len(slots) < 64
    assert_same_dense(env.reset_where(batch.done), twin.reset_where(slots.tolist()))
    assert not batch.done.any()
    assert_same_dense(env.reset_where(slots), twin.reset_where(slots.cpu().numpy()))


def test_a_partial_reset_needs_whole_games(device):
    env = drones(device)
    before = env.reset().features["Drone"].clone()
    for chosen in [3], torch.arange(8, device=device) == 3:
        with pytest.raises(InvalidArgument, match="give all of slots 2 to 3, or none"):
            env.reset_where(chosen), env.check()
    with pytest.raises(InvalidArgument, match=r"needs shape \(8,\), got \(4,\)"):
        env.reset_where(torch.ones(4, dtype=torch.bool, device=device))
    assert torch.equal(env.reset_where([]).features["Drone"], before)


def test_calls_at_the_wrong_time(device):
    env = mines(device)
    for call in (lambda: env.act({}), env.random_actions, lambda: env.get_state(0)):
        with pytest.raises(InvalidState, match="call reset first"):
            call()
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        copy.copy(env)
    vec = env.on_host()
    vec.reset()
    env.act(env.random_actions())
    with pytest.raises(InvalidState, match="its DeviceEnv has moved"):
        vec.act({})
    vec.close()
    env.close()
    for call in (env.reset, env.render, env.check, env.on_host):
        with pytest.raises(InvalidState, match="closed"):
            call()


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.names.add(function.overloadpacket.__name__)
        return function(*args, **kwargs or {})


def test_a_step_neither_waits_nor_copies(device, monkeypatch):
    env = drones(device)
    batch = env.reset()
    actions = env.random_actions()
    monkeypatch.setattr(env._games.processor, "wait", None)
    with Operations() as in_a_step:
        env.act(actions)
    assert in_a_step.names == set()
    with Operations() as in_the_rest:
        env.random_actions(), env.reset_where(batch.done), env.reset()
    assert in_the_rest.names == {"empty", "permute", "clone", "full"}


@pytest.mark.gpu
def test_steps_on_a_side_stream_and_in_a_cuda_graph_are_ordinary_steps():
    env, twin = drones("cuda", 1000), drones("cuda", 1000)
    batch, expected = env.reset(), twin.reset()
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        env.act(env.random_actions())
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        env.act(env.random_actions())
    for _ in range(24):
        graph.replay()
    for _ in range(25):
        twin.act(twin.random_actions())
    env.check()
    assert batch.truncated.any()
    assert_same_dense(batch, expected)
