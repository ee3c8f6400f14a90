"""The checkpoint file: named arrays and one JSON text in a NumPy archive. Nothing is pickled."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from entity_gym._play import CHECKPOINT, require_same_spaces
from entity_gym._util import patiently, replacing
from entity_gym.env import ActionSpace, ObsSpace
from entity_gym.env._internal import entity_types
from entity_gym.errors import CheckpointError, InvalidArgument
from entity_gym.learn._archive import MOST_ARRAYS, read_arrays, require_at_most
from entity_gym.learn._config import Config, resumed
from entity_gym.learn._policy import Policy, least_weights, sizes_of
from entity_gym.ragged._internal import Array
from entity_gym.serialization._internal import (
    Header,
    action_space_from_map,
    header_as_map,
    obs_space_from_map,
    plain_value,
)

FORMAT, VERSION = "entity-gym checkpoint", 1
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")
_MOST_DESCRIPTION_BYTES = 64 << 20
# The seconds to wait on Windows for another process that reads or saves the checkpoint.
_PATIENCE = 30


def load_policy(run: str | os.PathLike[str], env: Any = None, *, device: str = "cpu") -> Policy:
    """The policy that ``train`` or ``clone`` saved in a folder.

    :param env: An environment or a vectorizer. Its spaces must be the same as the policy's.
    """
    policy = Checkpoint.load(run).policy
    if env is not None:
        require_same_spaces(policy, env.obs_space(), env.action_space())
    return policy.to(usable_device(device))


@dataclass
class Checkpoint:
    """The state of a run: the policy, the optimizer, the progress and the environment's name."""

    policy: Policy
    #: "ppo" or "cloning".
    method: str
    env_name: str | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    steps: int = 0
    seconds: float = 0.0
    #: How the games were stepped, for a resumed run to do the same.
    env_backend: str | None = None
    env_processes: int = 0
    #: It began with a trained policy.
    is_tuning: bool = False
    #: The addresses of players, with None for an object.
    opponents: list[str | None] = field(default_factory=list)
    test_opponents: list[str | None] = field(default_factory=list)
    _moments: dict[str, Array] = field(default_factory=dict)
    _optimizer: torch.optim.Optimizer | None = None

    def make_optimizer(self) -> torch.optim.Optimizer:
        """Build Adam from the saved state. Call it once the policy is on its device.

        From then on, `arrays` includes the optimizer's state.
        """
        named = list(self.policy.named_parameters())
        device = named[0][1].device.type
        optimizer = torch.optim.Adam(
            [p for _, p in named],
            self.policy.config.learning_rate,
            betas=(0.9, 0.99),
            eps=1e-5,
            fused=device in ("cpu", "cuda"),
        )
        state = optimizer.state_dict()
        state["state"] = {
            number: {key: torch.tensor(self._moments[f"{key}/{name}"]) for key in _MOMENTS}
            for number, (name, _) in enumerate(named)
            if f"step/{name}" in self._moments
        }
        optimizer.load_state_dict(state)
        self._optimizer = optimizer
        return optimizer

    def continued(
        self, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace], config: Config | None
    ) -> Checkpoint:
        """Check that the run can resume with these spaces, adopt `config`, and return `self`."""
        if self.method != "ppo":
            raise InvalidArgument(f"only a PPO run can resume; this one is from {self.method}")
        require_same_spaces(self.policy, obs_space, action_space)
        self.policy.config = resumed(self.policy.config, config or self.policy.config)
        return self

    def arrays(self) -> dict[str, Array]:
        """The arrays of the checkpoint file, as copies that further training does not change."""
        policy = self.policy
        header = Header(policy.action_space, policy.obs_space)
        spaces = header_as_map(header)
        description = {
            "format": FORMAT,
            "version": VERSION,
            "method": self.method,
            "env_name": self.env_name,
            "env_kwargs": self.env_kwargs,
            "env_backend": self.env_backend,
            "env_processes": self.env_processes,
            "is_tuning": self.is_tuning,
            "opponents": self.opponents,
            "test_opponents": self.test_opponents,
            "steps": self.steps,
            "seconds": self.seconds,
            "config": asdict(policy.config),
            "obs_space": spaces["obs_space"],
            "action_space": spaces["action_space"],
        }
        try:
            text = json.dumps(description, default=plain_value)
        except TypeError as error:
            raise InvalidArgument(f"a checkpoint cannot hold this: {error}") from None
        tensors = {f"policy/{name}": each for name, each in policy.state_dict().items()}
        if self._optimizer is not None:
            for name, parameter in policy.named_parameters():
                moments = self._optimizer.state.get(parameter, {})
                tensors |= {f"adam/{key}/{name}": each for key, each in moments.items()}
        # What cannot be loaded is not saved. Adam will add three arrays for each parameter.
        if len(text) > _MOST_DESCRIPTION_BYTES or 4 * len(policy.state_dict()) >= MOST_ARRAYS:
            raise InvalidArgument(
                f"a checkpoint holds at most {MOST_ARRAYS:,} arrays, and "
                f"{_MOST_DESCRIPTION_BYTES:,} bytes of spaces and arguments"
            )
        arrays = {name: each.cpu().numpy().copy() for name, each in tensors.items()}
        return {"description": np.frombuffer(text.encode(), np.uint8)} | arrays

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Checkpoint:
        path = Path(folder, CHECKPOINT)
        if not path.is_file():
            raise InvalidArgument(f'there is no run in "{folder}": it has no {CHECKPOINT}')
        try:
            with patiently(lambda: path.open("rb"), _PATIENCE) as file:
                arrays = read_arrays(file)
            return cls._from_arrays(arrays)
        except (OSError, OverflowError, RuntimeError, TypeError, ValueError) as error:
            raise CheckpointError(f'cannot load "{path}": {error}') from None
        except (KeyError, AttributeError) as error:
            raise CheckpointError(f'cannot load "{path}": it lacks {error}') from None

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array]) -> Checkpoint:
        def under(prefix: str) -> dict[str, Array]:
            return {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}

        require_at_most(
            _MOST_DESCRIPTION_BYTES, arrays["description"].nbytes, "bytes of description"
        )
        text = json.loads(arrays["description"].tobytes())
        if (text["format"], text["version"]) != (FORMAT, VERSION):
            raise ValueError(
                f'it is version {text["version"]} of "{text["format"]}", and this release reads '
                f'version {VERSION} of "{FORMAT}"'
            )
        policy = _policy_for(text, under("policy/"))
        moments = under("adam/")
        # The fused optimizer trusts these shapes.
        for name, parameter in policy.named_parameters():
            if f"step/{name}" in moments:
                shapes = [moments[f"{key}/{name}"].shape for key in _MOMENTS]
                if shapes != [(), parameter.shape, parameter.shape]:
                    raise ValueError(f'the optimizer state of "{name}" has the shapes {shapes}')
        env = text["env_name"] and str(text["env_name"]), dict(text["env_kwargs"])
        progress = int(text["steps"]), float(text["seconds"])
        backend, processes = text.get("env_backend"), int(text.get("env_processes", 0))
        state = cls(policy, text["method"], *env, *progress, backend and str(backend), processes)
        state.is_tuning, state._moments = bool(text.get("is_tuning")), moments
        state.opponents, state.test_opponents = (
            [each and str(each) for each in text.get(key, [])]
            for key in ("opponents", "test_opponents")
        )
        return state


class _CannotSave(CheckpointError, OSError):
    """Callers may also catch it as the `OSError` that it comes from."""


def write_checkpoint(arrays: dict[str, Any], folder: Path) -> None:
    path = folder / CHECKPOINT
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path, _PATIENCE) as file:
            np.savez(file, **arrays)
    except OSError as error:
        kept = "; the last one that was saved is still there" if path.is_file() else ""
        failure = _CannotSave(f'cannot save "{path}": {error.strerror or error}{kept}')
        failure.errno = error.errno
        raise failure from None


def _policy_for(description: dict[str, Any], weights: dict[str, Array]) -> Policy:
    """Building a network costs as much as it is large, so first see that the file holds one."""
    obs_space = obs_space_from_map(description["obs_space"])
    action_space = {
        each["name"]: action_space_from_map(each) for each in description["action_space"]
    }
    settings: dict[str, Any] = dict(description["config"].items())
    if "encoder" not in settings:  # Earlier releases knew only attention, and took true for 1.
        settings = {k: int(v) if isinstance(v, bool) else v for k, v in settings.items()}
        settings["encoder"] = "attention"
    config = Config(**settings)
    parts = config.layers + len(entity_types(obs_space)) + len(obs_space.grids) + len(action_space)
    needed, held = (
        least_weights(obs_space, action_space, config),
        sum(a.size for a in weights.values()),
    )
    if needed > held or parts > len(weights):
        raise ValueError(
            f"with {sizes_of(config)} and its spaces, it claims at least "
            f"{needed:,} weights in {parts:,} arrays, and holds {held:,} in {len(weights):,}"
        )
    policy = Policy(obs_space, action_space, config)
    policy.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return policy


def usable_device(name: str) -> torch.device:
    """Named as a tensor names it: "cuda" is not equal to "cuda:0"."""
    try:
        probe = torch.zeros(1, device=torch.device(name))
        probe.cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise InvalidArgument(f'cannot use the device "{name}": {reason}') from None
    return probe.device
