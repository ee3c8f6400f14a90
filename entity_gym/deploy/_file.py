"""An exported file: what its metadata holds, and how it is opened."""

import json
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import onnxruntime

from entity_gym.errors import CheckpointError, InvalidArgument
from entity_gym.ragged._internal import Array
from entity_gym.serialization._internal import (
    Header,
    action_space_from_map,
    header_as_map,
    obs_space_from_map,
    plain_value,
)

_FORMAT, _VERSION = "entity-gym policy", "1"
_DESCRIBED = ("obs_space", "action_space", "env_name", "env_kwargs")
# ONNX has no checksum of its own, so a damaged weight would only change the actions.
_BLANK_CHECKSUM = "SHA-256 of the file, with this text in place of the checksum".ljust(64, ".")


def metadata_for(header: Header) -> dict[str, str]:
    fields = header_as_map(header)
    described = {key: json.dumps(fields[key], default=plain_value) for key in _DESCRIBED}
    return {"format": _FORMAT, "version": _VERSION, "checksum": _BLANK_CHECKSUM} | described


def with_checksum(data: bytes) -> bytes:
    """Fill in the checksum of a model that has `metadata_for`."""
    return data.replace(_BLANK_CHECKSUM.encode(), sha256(data).hexdigest().encode())


class ExportedPolicy:
    """The bytes of a file, ready to run. It holds no state, so players can share it."""

    def __init__(self, data: bytes) -> None:
        self._data, self._session = data, _session_for(data)
        metadata = self._session.get_modelmeta().custom_metadata_map
        _require_readable(metadata, data)
        obs_space, actions, name, kwargs = (json.loads(metadata[key]) for key in _DESCRIBED)
        self.obs_space = obs_space_from_map(obs_space)
        self.action_space = {each["name"]: action_space_from_map(each) for each in actions}
        self.env_name: str | None = name and str(name)
        self.env_kwargs: dict[str, Any] = dict(kwargs)
        shapes = {each.name: each.shape for each in self._session.get_inputs()}
        self.memory_size: int = shapes.get("memory", [0])[0]
        self._outputs = [each.name for each in self._session.get_outputs()]

    @classmethod
    def load(cls, path: Path) -> "ExportedPolicy":
        if not path.is_file():
            raise InvalidArgument(f'there is no file "{path}"')
        try:
            return cls(path.read_bytes())
        except (OSError, TypeError, ValueError) as error:
            raise CheckpointError(f'cannot load "{path}": {error}') from None
        except KeyError as error:
            raise CheckpointError(f'cannot load "{path}": it lacks {error}') from None

    def run(self, inputs: dict[str, Array]) -> dict[str, Array]:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return ExportedPolicy, (self._data,)  # A session cannot be pickled.


def _session_for(data: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    # The steps of one decision are too small to share out.
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(
            data, options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # The errors of onnxruntime have no other base class.
        raise ValueError(f"it is damaged, or not a model that onnxruntime reads: {error}") from None


def _require_readable(metadata: Mapping[str, str], data: bytes) -> None:
    if metadata.get("format") != _FORMAT:
        raise ValueError("it is an ONNX model, but not one from `entity-gym export`")
    if metadata["version"] != _VERSION:
        raise ValueError(
            f'it is version {metadata["version"]} of "{_FORMAT}", and this release reads '
            f"version {_VERSION}"
        )
    if checksum := metadata.get("checksum"):
        blank = data.replace(checksum.encode(), _BLANK_CHECKSUM.encode())
        if sha256(blank).hexdigest() != checksum:
            raise ValueError(
                "it is damaged: its checksum is wrong. If you changed it on purpose, remove "
                '"checksum" from its metadata'
            )
