"""A policy as a function from the inputs of an exported file to its outputs."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from entity_gym.env import SelectEntityActionSpace
from entity_gym.env._internal import CATEGORICAL_SPACES, GLOBAL_SPACES, entity_types
from entity_gym.learn._agent import has_value
from entity_gym.learn._frames import Frames
from entity_gym.learn._policy import Policy
from entity_gym.learn._rows import Rows
from entity_gym.learn._rows_traced import TracedRows

#: The type of a tensor and its axes. An axis with a name may have any length.
Signature = tuple[torch.dtype, list[int | str]]


class Decision(nn.Module):
    """One observation in; the distributions, the value and the memory out."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.inputs = _inputs(policy)
        self._has_value = has_value(policy)

    def forward(self, *tensors: Tensor) -> dict[str, Tensor]:
        inputs = dict(zip(self.inputs, tensors, strict=True))
        frame, state = _frame(self.policy, inputs), inputs.get("memory", torch.zeros(0))[None]
        distributions, values, state = self.policy._run(frame, state, with_value=self._has_value)
        outputs = {}
        for name, each in distributions.items():
            if isinstance(each, Categorical):
                outputs[f"probs/{name}"] = each.probs
            else:
                outputs[f"mean/{name}"], outputs[f"deviation/{name}"] = each.mean, each.stddev
        outputs["value"] = values
        if "memory" in inputs:
            outputs["next_memory"] = state[0]
        return outputs


class _OneFrame(Frames):
    """With one frame, a reference can hold an entity's number in place of its index."""

    def numbers_of(self, references: Rows) -> Tensor:
        return references.values[:, 1]


def _inputs(policy: Policy) -> dict[str, Signature]:
    space = policy.obs_space
    inputs: dict[str, Signature] = {
        "global_features": (torch.float32, [len(space.global_features)])
    }
    for number, (name, entity) in enumerate(entity_types(space).items()):
        inputs[f"features/{name}"] = torch.float32, [f"entities_{number}", len(entity.features)]
        inputs[f"visible/{name}"] = torch.bool, [f"entities_{number}"]
    for name, grid in space.grids.items():
        inputs[f"grids/{name}"] = torch.float32, [*grid.shape]
    for number, (name, action) in enumerate(policy.action_space.items()):
        actors: int | str = 1
        if not isinstance(action, GLOBAL_SPACES):
            inputs[f"actors/{name}"] = torch.int64, [actors := f"actors_{number}"]
        if isinstance(action, SelectEntityActionSpace):
            inputs[f"actees/{name}"] = torch.int64, [actees := f"actees_{number}"]
            inputs[f"mask/{name}"] = torch.bool, [actors, actees]
        elif isinstance(action, CATEGORICAL_SPACES):
            inputs[f"mask/{name}"] = torch.bool, [actors, len(action)]
    if policy.config.memory:
        inputs["memory"] = torch.float32, [policy.config.memory]
    return inputs


def _frame(policy: Policy, inputs: dict[str, Tensor]) -> Frames:
    """What `RaggedReader` makes of one observation, but the summary is always a viewer.

    That changes no result, since the summary's view counts only where no entity has one.
    """
    entities: dict[str, Rows] = {}
    hidden: dict[str, Rows] = {}
    flags, types = [], []
    for number, name in enumerate(entity_types(policy.obs_space)):
        features, visible = inputs[f"features/{name}"], inputs[f"visible/{name}"]
        seen, unseen = _where(visible), _where(~visible)
        entities[name] = _rows(features.index_select(0, seen))
        secrets = [features.index_select(0, unseen), unseen[:, None].float()]
        hidden[name] = _rows(torch.cat(secrets, dim=1))
        flags.append(visible)
        types.append(torch.full(seen.shape, number))

    # The summary comes last. It also stands in for each hidden entity.
    shown = torch.cat([*flags, torch.ones(1, dtype=torch.bool)])
    numbers = shown.long().cumsum(0) - 1
    summary = numbers[-1:]
    numbers = torch.where(shown, numbers, summary)
    type_of = torch.cat([*types, torch.full((1,), len(types))])

    def references(chosen: Tensor) -> Rows:
        return _rows(torch.stack([type_of.index_select(0, chosen), chosen], dim=1))

    acting, actees, allowed = {}, {}, {}
    for name in policy.action_space:
        indices = inputs.get(f"actors/{name}")
        acting[name] = summary if indices is None else numbers.index_select(0, indices)
        if (indices := inputs.get(f"actees/{name}")) is not None:
            actees[name] = references(numbers.index_select(0, indices))
        if (mask := inputs.get(f"mask/{name}")) is not None:
            allowed[name] = _rows(mask.flatten() if name in actees else mask)
    views = torch.zeros_like(type_of).scatter(0, torch.cat([*acting.values(), summary]), 1)
    viewer_of = views.cumsum(0) - 1
    return _OneFrame(
        inputs["global_features"][None],
        {name: inputs[f"grids/{name}"][None] for name in policy.obs_space.grids},
        entities,
        hidden,
        references(_where(views)),
        {name: _rows(viewer_of.index_select(0, each)) for name, each in acting.items()},
        actees,
        allowed,
    )


def _rows(values: Tensor) -> Rows:
    return TracedRows(values, torch.full((1,), values.shape[0]), values.shape[0])


def _where(flags: Tensor) -> Tensor:
    return flags.nonzero().squeeze(1)
