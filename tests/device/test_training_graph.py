"""An iteration of PPO on a device keeps to what a CUDA graph needs. No GPU is needed to tell."""

from collections import Counter
from contextlib import contextmanager

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from entity_gym.device import DeviceEnv
from entity_gym.learn import Config, _ppo, train
from entity_gym.learn._device_games import DeviceGames
from entity_gym.learn._pairs import _Lookup
from tests.device.support import MOTLEY

#: Each gives the host a value, has a shape that depends on values, or takes data from the host.
WAITING = {
    *("_local_scalar_dense", "item", "is_nonzero", "equal", "allclose", "_assert_async"),
    *("nonzero", "masked_select", "bincount", "histc", "one_hot", "multinomial"),
    *("_unique", "_unique2", "unique_dim", "unique_consecutive", "_embedding_bag"),
    *("_embedding_bag_forward_only", "lift_fresh", "lift_fresh_copy"),
}
#: These reach a tensor's memory without an operation.
DIRECT = {"numpy", "tolist", "__array__", "__dlpack__", "cpu", "tensor", "as_tensor", "asarray"}


class Operations(TorchDispatchMode):
    """Records each operation with all its arguments but the values in tensors."""

    def __init__(self):
        super().__init__()
        self.queued, self.waits = [], []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.overloadpacket.__name__, kwargs or {}
        indices = args[1] if name.strip("_") in ("index", "index_put", "index_put_impl") else ()
        if (
            name in WAITING
            or any(each is not None and each.dtype in (torch.bool, torch.uint8) for each in indices)
            or (name == "repeat_interleave" and kwargs.get("output_size") is None)
        ):
            self.waits.append(name)
        if function.namespace == "aten":
            self.queued.append((function, form_of([args, list(kwargs.items())])))
        return function(*args, **kwargs)


def form_of(value):
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.stride()
    if isinstance(value, list | tuple):
        return [form_of(each) for each in value]
    return "a generator" if isinstance(value, torch.Generator) else repr(value)


class Reads(TorchFunctionMode):
    def __init__(self, waits):
        super().__init__()
        self.waits = waits

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in DIRECT:
            self.waits.append(function.__name__)
        return function(*args, **kwargs or {})


@contextmanager
def recording():
    with Operations() as operations, Reads(operations.waits):
        yield operations


@pytest.fixture
def iterations(monkeypatch):
    """Trains, and gives the records of the two iterations that follow the first."""

    def gpu_lookup(context, gradient):
        return gradient.new_zeros(context.shape).index_add_(0, context.cells, gradient), None

    # The CPU has a way of its own. Another test holds the real one to this on other devices.
    monkeypatch.setattr(_Lookup, "backward", staticmethod(gpu_lookup))

    def run(autoreset=True, **settings):
        collect, report, records, places = _ppo.collect, DeviceGames.report, [], []
        running = []

        def start(policy, games, *rest):
            running.append(recording())
            records.append(running[-1].__enter__())
            return collect(policy, games, *rest)

        def stop(games):
            running.pop().__exit__(None, None, None)
            return report(games)

        def note_places(policy, row):
            places.append([each.data_ptr() for each in policy.state_dict().values()])

        monkeypatch.setattr(_ppo, "collect", start)
        monkeypatch.setattr(DeviceGames, "report", stop)
        sizes = {"width": 8, "hidden": 8, "neighbors": 2, "rollout_steps": 2, "epochs": 1}
        with DeviceEnv(MOTLEY, 4, device="cpu", autoreset=autoreset) as env:
            config = Config(**sizes, minibatch_size=len(env), steps=6 * len(env), **settings)
            try:
                train(env, config, callback=note_places)
            finally:
                for each in running:
                    each.__exit__(None, None, None)
        assert places[1] == places[2]
        return records[2:]

    return run


@pytest.mark.parametrize(
    "settings",
    [
        {"memory": 4, "bfloat16": True, "relative_to": "Unit", "autoreset": False},
        {"encoder": "attention", "memory": 4, "bfloat16": True, "relative_to": "Unit"},
    ],
    ids=str,
)
def test_it_never_waits_and_queues_the_same_work_each_time(iterations, settings):
    first, second = iterations(**settings)
    assert first.waits == second.waits == []
    counts = Counter(function.overloadpacket.__name__ for function, _ in first.queued)
    assert counts["_fused_adam_"] == 2
    assert counts["threshold_backward"] > 0
    assert first.queued == second.queued


def test_a_read_and_a_changing_number_that_are_planted_in_it_are_found(iterations, monkeypatch):
    descend = _ppo.descend
    monkeypatch.setattr(_ppo, "descend", lambda *given: (n := descend(*given)) / float(n))
    first, second = iterations()
    assert first.waits == ["_local_scalar_dense"] * 2
    assert first.queued != second.queued


@pytest.mark.parametrize(
    "read",
    [
        lambda x: bool(x[0]),
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        lambda x: x[x > 0],
        lambda x: x.index_put_([x > 0], x[0]),
        lambda x: x[[0, 1]],
        lambda x: x.nonzero(),
        lambda x: x.unique(),
        lambda x: x.bincount(),
        lambda x: x.repeat_interleave(x),
        lambda x: torch.tensor([1]),
        lambda x: x.new_tensor([1]),
    ],
)
def test_every_kind_of_wait_is_found(read):
    values = torch.arange(3)
    with recording() as operations:
        read(values)
    assert operations.waits


def test_the_gradient_of_a_lookup_does_not_wait_on_another_device():
    table = torch.empty(5, 2, device="meta", requires_grad=True)
    rows = _Lookup.apply(table, torch.empty(3, dtype=torch.int64, device="meta"))
    gradient = torch.empty_like(rows)
    with recording() as operations:
        (found,) = torch.autograd.grad(rows, table, gradient)
    names = [function.overloadpacket.__name__ for function, _ in operations.queued]
    assert (names, found.shape) == (["new_zeros", "index_add_"], table.shape)


def test_the_games_keep_all_that_lasts_in_the_same_tensors():
    with DeviceEnv(MOTLEY, 4, device="cpu", autoreset=False) as env:
        games = DeviceGames(env, env.obs_space())
        games.reset(0)
        before = {name: each for name, each in vars(games).items() if torch.is_tensor(each)}
        games.observe()
        games.step({name: each.flatten(0, 1) for name, each in env.random_actions().items()})
        games.report()
    assert len(before) >= 6
    assert all(getattr(games, name) is each for name, each in before.items())
