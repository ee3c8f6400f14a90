"""The checkpoint file: named arrays and one JSON text in a NumPy archive. Nothing is pickled."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
import torch

from entity_gym.env import ActionSpace, ObsSpace
from entity_gym.env._internal import entity_types
from entity_gym.errors import CheckpointError, InvalidArgument
from entity_gym.learn._config import NETWORK_SETTINGS, Config
from entity_gym.learn._policy import Policy
from entity_gym.ragged._internal import Array
from entity_gym.serialization._internal import (
    Header,
    action_space_as_map,
    action_space_from_map,
    header_as_map,
    obs_space_from_map,
    plain_value,
)

CHECKPOINT = "checkpoint.npz"
FORMAT, VERSION = "entity-gym checkpoint", 1
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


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
    _moments: dict[str, Array] = field(default_factory=dict)
    _optimizer: torch.optim.Optimizer | None = None

    def make_optimizer(self) -> torch.optim.Optimizer:
        """Build Adam from the saved state. Call it once the policy is on its device.

        Later snapshots include the optimizer's state.
        """
        named = list(self.policy.named_parameters())
        fused = named[0][1].device.type in ("cpu", "cuda")
        optimizer = torch.optim.Adam(
            [p for _, p in named], self.policy.config.learning_rate, eps=1e-5, fused=fused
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
        config = config or self.policy.config
        for name in NETWORK_SETTINGS:
            old, new = getattr(self.policy.config, name), getattr(config, name)
            if old != new:
                raise InvalidArgument(f"the run has {name}={old!r}, which cannot become {new!r}")
        self.policy.config = config
        return self

    def snapshot(self) -> dict[str, Array]:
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
        arrays = {name: each.cpu().numpy().copy() for name, each in tensors.items()}
        return {"description": np.frombuffer(text.encode(), np.uint8)} | arrays

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Checkpoint:
        path = Path(folder, CHECKPOINT)
        if not path.is_file():
            raise InvalidArgument(f'there is no run in "{folder}": it has no {CHECKPOINT}')
        try:
            with path.open("rb") as file:
                if file.read(2) != b"PK":
                    raise ValueError("it is not a NumPy archive")
                file.seek(0)
                with np.load(file, allow_pickle=False) as archive:
                    # NumPy reads only as far as a header says, and may never reach the checksum.
                    if (name := archive.zip.testzip()) is not None:
                        raise ValueError(f'"{name}" is damaged')
                    return cls._from_arrays(dict(archive))
        except (BadZipFile, EOFError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise CheckpointError(f'cannot load "{path}": {error}') from None
        except (KeyError, AttributeError) as error:
            raise CheckpointError(f'cannot load "{path}": it lacks {error}') from None

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array]) -> Checkpoint:
        def under(prefix: str) -> dict[str, Array]:
            return {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}

        text = json.loads(arrays["description"].tobytes())
        if (text["format"], text["version"]) != (FORMAT, VERSION):
            raise ValueError(
                f'it is version {text["version"]} of "{text["format"]}", and this release reads '
                f'version {VERSION} of "{FORMAT}"'
            )
        action_space = {
            entry["name"]: action_space_from_map(entry) for entry in text["action_space"]
        }
        policy = Policy(
            obs_space_from_map(text["obs_space"]), action_space, Config(**text["config"])
        )
        policy.load_state_dict({name: torch.tensor(a) for name, a in under("policy/").items()})
        moments = under("adam/")
        # The fused optimizer trusts these shapes.
        for name, parameter in policy.named_parameters():
            if f"step/{name}" in moments:
                shapes = [moments[f"{key}/{name}"].shape for key in _MOMENTS]
                if shapes != [(), parameter.shape, parameter.shape]:
                    raise ValueError(f'the optimizer state of "{name}" has the shapes {shapes}')
        env = text["env_name"] and str(text["env_name"]), dict(text["env_kwargs"])
        return cls(
            policy, text["method"], *env, int(text["steps"]), float(text["seconds"]), moments
        )


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `path` once it is completely on the disk."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_same_spaces(
    policy: Policy, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]
) -> None:
    old, new = _parts(policy.obs_space, policy.action_space), _parts(obs_space, action_space)
    differences = [
        f"{part}: {old.get(part, 'absent')} in the policy, {new.get(part, 'absent')} here"
        for part in old | new
        if old.get(part) != new.get(part)
    ]
    if not differences and list(old) != list(new):
        differences = [f"the order: {', '.join(old)} in the policy; {', '.join(new)} here"]
    if differences:
        raise InvalidArgument("\n  ".join(["the policy was made for other spaces:", *differences]))


def _parts(obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> dict[str, Any]:
    parts: dict[str, Any] = {"global features": list(obs_space.global_features)}
    parts |= {f'type "{n}"': list(entity.features) for n, entity in entity_types(obs_space).items()}
    for name, space in sorted(action_space.items()):  # Only the order of the types matters.
        parts[f'action "{name}"'] = entry = action_space_as_map(name, space)
        del entry["name"]
    return parts


def usable_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise InvalidArgument(f'cannot use the device "{name}": {reason}') from None
    return device
