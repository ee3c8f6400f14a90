"""Write a policy as an ONNX file."""

import os
from copy import deepcopy
from pathlib import Path

import torch

from entity_gym._util import needs_extra, replacing
from entity_gym.errors import InvalidArgument
from entity_gym.learn._checkpoint import Checkpoint
from entity_gym.learn._policy import Policy
from entity_gym.serialization._internal import Header


def export(source: Policy | str | os.PathLike[str], path: str | os.PathLike[str]) -> None:
    """Write a policy as an ONNX file. Needs the extra ``onnx``.

    :param source: The folder of a run, or a policy. Only a run names its game in the file.
    :param path: It must end in ``.onnx``. An old file is replaced once the new one is whole.
    """
    with needs_extra("onnx", "export"):
        from entity_gym.learn._export_onnx import as_onnx
    from entity_gym.deploy._internal import metadata_for, with_checksum
    from entity_gym.learn._export_check import require_same_decisions

    path = Path(path)
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise InvalidArgument(f'expected a file whose name ends in ".onnx", got "{path}"')
    run = Checkpoint(source, "") if isinstance(source, Policy) else Checkpoint.load(source)
    policy = deepcopy(run.policy).to("cpu", torch.float32)
    if not all(each.isfinite().all() for each in policy.parameters()):
        raise InvalidArgument("the policy has weights that are NaN or infinite")
    header = Header(policy.action_space, policy.obs_space, 1, run.env_name, run.env_kwargs)
    try:
        # The file is opened first, so that a wrong path is refused before the long wait.
        with replacing(path) as file:
            file.write(with_checksum(as_onnx(policy, metadata_for(header))))
            file.flush()
            require_same_decisions(policy, file.name)
    except OSError as error:
        raise InvalidArgument(f'cannot write "{path}": {error.strerror or error}') from None
