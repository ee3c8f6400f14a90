"""Ray for tests. It probes the network as it starts, so it runs only where there is none."""

import os
import socket
import sys
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent


def require_ray():
    if sys.platform != "linux" or [
        name for _, name in socket.if_nameindex() if not name.startswith(_TUNNELS)
    ] != ["lo"]:
        pytest.skip("needs a network namespace with only loopback; see .ci/without-network")
    os.environ["PYTHONPATH"] = str(ROOT)
    return pytest.importorskip("ray")


# Some kernels put these devices, down and without an address, into every namespace.
_TUNNELS = ("tunl", "sit", "ip6tnl", "gre", "erspan", "ip_vti", "ip6_vti", "ip6gre")


def ray_env_list(*arguments, **options):
    require_ray()
    from entity_gym.distributed import RayEnvList

    with warnings.catch_warnings():
        # Ray leaves files and processes for the end of the program.
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.simplefilter("ignore", FutureWarning)
        return RayEnvList(*arguments, **options)
