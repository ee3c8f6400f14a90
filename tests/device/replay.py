"""The contract suite's games, replayed through the kernel and `on_host()`.

The kernel calls back into Python for each move, so this works with `device="cpu"` alone.
"""

from entity_gym.device import DeviceEnv
from entity_gym.device._game import Game
from entity_gym.device._host import HostView
from tests.native.support import AnyReplay

_ENOUGH_FOR_THE_EXAMPLES = 24


class _WithNoGameOnTheHost(DeviceEnv):
    """That game's `init` and `close` would show in the logs."""

    @staticmethod
    def _find_game(library, config):
        return Game("replay.c", library, config)


class _Hosted(HostView):
    def __init__(self, library, num_envs, **options):
        super().__init__(_WithNoGameOnTheHost(library, num_envs, device="cpu", **options))


class DeviceReplay(AnyReplay, _Hosted):
    def __init__(self, create_env, num_envs, **options):
        scripts = getattr(create_env(), "scripts", [])
        shown = [obs.num_entities("A") for s in scripts for obs in s if hasattr(obs, "features")]
        most = max([_ENOUGH_FOR_THE_EXAMPLES, *shown])
        super().__init__(create_env, num_envs, max_entities=most, **options)
