"""Games on the host send all of a step to another device in one copy."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from torch.utils._python_dispatch import TorchDispatchMode

from entity_gym.env import EnvList
from entity_gym.learn._frames import Frames, to_device
from entity_gym.learn._host_games import HostGames
from entity_gym.learn._reading import RaggedReader
from entity_gym.learn._rows import Rows
from tests.adapters.games import Countdown, Jumble

CPU, META = torch.device("cpu"), torch.device("meta")


class Transfers(TorchDispatchMode):
    """Counts the operations that take a tensor from the CPU to "meta"."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if function.overloadpacket.__name__ in ("copy_", "_to_copy"):
            self.count += result.is_meta
        return result


class MetaWithValues(TorchDispatchMode):
    """What is asked for on "meta" is made on the CPU, so that it can be read."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = {k: CPU if v == META else v for k, v in (kwargs or {}).items()}
        return function(*args, **kwargs)


def plain(value):
    if isinstance(value, Frames | Rows):
        return plain(vars(value))
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, tuple):
        return [plain(each) for each in value]
    return (value.dtype, value.shape, value.tolist()) if torch.is_tensor(value) else value


def test_arrays_of_any_type_and_layout_arrive_as_they_were():
    vec = EnvList(Jumble, 5, seed=0)
    frames = RaggedReader(vec.obs_space(), vec.action_space()).read(vec.reset(), with_hidden=True)
    odd = {
        "bytes": np.arange(3, dtype=np.uint8),
        "strided": np.arange(12.0).reshape(3, 4).T[::2],
        "repeated": np.broadcast_to(np.float32(2), (2, 3)),
        "no rows": np.empty((0, 2), np.int64),
        "no columns": np.empty((2, 0), np.float32),
        "flags": np.array([True, False, True]),
    }
    with MetaWithValues():
        sent = to_device((frames, (odd, None)), META)
    assert plain(sent) == plain(to_device((frames, (odd, None)), CPU))
    together = [*sent[1][0].values(), sent[0].global_features, sent[0].viewers.lengths]
    assert len({each.untyped_storage().data_ptr() for each in together}) == 1


def test_a_step_takes_one_copy_even_when_it_cuts_episodes_off():
    vec = EnvList(lambda: Countdown(1), 3)
    games = HostGames(vec, vec.obs_space(), META)
    games.reset(0)
    with Transfers() as transfers:
        step = games.step({"go": torch.zeros(3, dtype=torch.int64)})
        frames, starting = games.observe()
    assert transfers.count == 1
    ticks = step.final.entities["Tick"].values
    assert all(each.is_meta for each in (step.reward, ticks, frames.global_features, starting))
