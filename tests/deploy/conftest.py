"""An export takes long, so all tests share two: one for each encoder."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from entity_gym.cli import main
from entity_gym.env import batch_obs
from tests.adapters.conftest import _one_torch_thread  # noqa: F401
from tests.deploy.support import Field, observations

#: The last release trained it on Jumble, with attention in two layers and no memory.
RELEASED_RUN = Path(__file__).parents[1] / "learn" / "data" / "version1"


@pytest.fixture(scope="session")
def views(tmp_path_factory):
    """A policy for Field with memory and a value function, and its file."""
    import torch

    from entity_gym.learn import export
    from tests.learn.support import scrambled

    env, path = Field(), tmp_path_factory.mktemp("views") / "agent.onnx"
    policy = scrambled(env, width=8, hidden=16, memory=4, neighbors=3, relative_to="Unit")
    policy.update_normalization(
        batch_obs(observations(env, 20), env.obs_space(), env.action_space())
    )
    policy._returns.update(torch.tensor([[1.0], [4.0]]))
    export(policy, path)
    return policy, path


@pytest.fixture(scope="session")
def attention(tmp_path_factory):
    """The released policy, and the file that the command makes of it over an older one."""
    from entity_gym.learn import load_policy

    path = tmp_path_factory.mktemp("attention") / "agent.onnx"
    path.write_text("an older file")
    result = CliRunner().invoke(main, ["export", str(RELEASED_RUN), str(path)])
    assert (result.exit_code, result.output) == (0, f"Wrote {path}\n")
    return load_policy(RELEASED_RUN), path
