"""Behaviour cloning: teach a policy the actions of a trace."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Categorical, Distribution

from entity_gym._util import at_least
from entity_gym.adapters.torch._internal import tensor
from entity_gym.env import VecSelectEntityActionMask
from entity_gym.env._internal import derive_seed
from entity_gym.errors import InvalidArgument
from entity_gym.learn._checkpoint import Checkpoint, usable_device
from entity_gym.learn._config import Config
from entity_gym.learn._heads import FORBIDDEN, WIDEST_RANGE
from entity_gym.learn._policy import Policy
from entity_gym.learn._ppo import descend, require_finite
from entity_gym.learn._run import Run
from entity_gym.ragged._internal import Ints, lengths_of, ranges, starts_of, values_of
from entity_gym.registry._internal import absolute, is_native
from entity_gym.serialization import Sample, Trace

# Without `epochs`, a small trace is repeated and a large one is read once.
_UPDATES = 1500
_MOST_REPORTS = 20


def clone(
    trace: Trace | str | os.PathLike[str],
    config: Config | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    epochs: int | None = None,
    held_out: float = 0.1,
    min_return: float | None = None,
    device: str = "cpu",
    progress_bar: bool = False,
) -> tuple[Policy, dict[str, float]]:
    """Train a policy to act as a trace does. The trace is streamed from its file.

    The target is an actor's recorded logits if there are any, and otherwise its action. Returns the
    policy and the last row of metrics, such as ``held_out_accuracy``.

    :param config: By default, ``Config.for_env`` of the trace's environment. Of the training
        settings, the seed, ``minibatch_size``, ``learning_rate`` and ``max_grad_norm`` are used.
    :param out: As for :func:`train`.
    :param epochs: The passes over the trace; by default, enough for 1,500 gradient steps.
    :param held_out: The share of the episodes to test on instead of learning from.
    :param min_return: Use only the complete episodes with at least this return.
    """
    if not 0 <= held_out < 1:
        raise InvalidArgument(f"held_out must be at least 0 and below 1, got {held_out}")
    with Run(out, False, progress_bar) as run:
        trace = trace if isinstance(trace, Trace) else Trace.load(trace)
        if trace.obs_space is None or trace.action_space is None:
            raise InvalidArgument("the trace was recorded without its spaces, which a policy needs")
        config = config or Config.for_env(trace.env_name or "")
        policy = Policy(trace.obs_space, trace.action_space, config).to(usable_device(device))
        state = Checkpoint(policy, "cloning", _findable(trace.env_name), trace.env_kwargs or {})
        optimizer = state.make_optimizer()

        rng = np.random.default_rng(derive_seed(config.seed, "cloning"))
        training, testing = split(trace, held_out, min_return, rng)
        for sample in training.batches(4096):
            policy.update_normalization(sample.obs)
        if epochs is None:
            epochs = -(-_UPDATES // -(-training.frames // config.minibatch_size))
        total = at_least(1, "epochs", epochs) * training.frames
        run.start(state, total)

        reports = 0
        losses = []
        for _ in range(epochs):
            for sample in training.batches(config.minibatch_size, rng):
                optimizer.param_groups[0]["lr"] = config.learning_rate * (1 - state.steps / total)
                distributions, _ = policy(sample.obs, with_value=False)
                loss = torch.cat([_losses(sample, *each) for each in distributions.items()])
                optimizer.zero_grad()
                loss.mean().backward()  # type: ignore[no-untyped-call]
                descend(optimizer, config.max_grad_norm)
                losses.append(loss.detach().mean())
                state.steps += len(sample.obs)
                if state.steps * _MOST_REPORTS // total > reports:
                    reports = state.steps * _MOST_REPORTS // total
                    metrics = require_finite({"loss": float(torch.stack(losses).mean())})
                    metrics |= _test(policy, testing)
                    run.record(state, metrics)
                    losses = []
    return policy, metrics


@dataclass
class Part:
    """One side of the split: the frames of `episodes` that have at least one actor."""

    trace: Trace
    min_return: float | None
    episodes: Ints
    frames: int

    def batches(self, size: int, rng: np.random.Generator | None = None) -> Iterator[Sample]:
        """Yield the frames in samples of up to `size`, shuffled if `rng` is given."""
        if not self.frames:
            return
        seed = None if rng is None else int(rng.integers(2**62))
        for sample in self.trace.batches(size, rng is not None, seed, min_return=self.min_return):
            rows = np.flatnonzero(np.isin(sample.episode, self.episodes) & _somebody_acts(sample))
            if len(rows):
                actions = {name: buffer[rows] for name, buffer in sample.actions.items()}
                logits = {name: buffer[rows] for name, buffer in (sample.logits or {}).items()}
                steps, episodes = (np.take(a, rows).tolist() for a in (sample.step, sample.episode))
                yield Sample(sample.obs[rows], steps, episodes, actions, {}, logits)


def split(
    trace: Trace, held_out: float, min_return: float | None, rng: np.random.Generator
) -> tuple[Part, Part]:
    """Split the episodes into `(training, testing)`. Each side gets at least one if possible."""
    frames: Counter[int] = Counter()
    for sample in trace.batches(4096, shuffle=False, min_return=min_return):
        frames.update(np.array(sample.episode)[_somebody_acts(sample)].tolist())
    if not frames:
        among = "" if min_return is None else f" of episodes with a return of {min_return} or more"
        raise InvalidArgument(f"the trace has no actions{among} to learn from")
    episodes = rng.permutation(sorted(frames))
    tested = min(max(round(held_out * len(episodes)), held_out > 0), len(episodes) - 1)
    training, testing = (
        Part(trace, min_return, side, sum(map(frames.__getitem__, side.tolist())))
        for side in (episodes[tested:], episodes[:tested])
    )
    return training, testing


def _somebody_acts(sample: Sample) -> np.typing.NDArray[np.bool_]:
    acts = np.zeros(len(sample.obs), np.bool_)
    for mask in sample.obs.action_masks.values():
        acts |= lengths_of(mask.actors) > 0
    return acts


def _taken(sample: Sample, name: str, distribution: Distribution) -> Tensor:
    """The recorded action of each actor."""
    actors = lengths_of(sample.obs.action_masks[name].actors)
    if name not in sample.actions or not np.array_equal(lengths_of(sample.actions[name]), actors):
        raise InvalidArgument(f'the trace lacks a value of "{name}" for some of its actors')
    values = values_of(sample.actions[name])
    if isinstance(distribution, Categorical):
        choices = distribution.logits.shape[1]
        if not 0 <= values.min() <= values.max() < choices:
            raise InvalidArgument(f'the trace has a value of "{name}" outside 0 to {choices - 1}')
        return tensor(values.ravel(), distribution.logits.device)
    if not (largest := np.abs(values).max()) < WIDEST_RANGE:
        raise InvalidArgument(
            f'the trace has a value of "{name}" of size {largest:.3g}, too large to learn from; if '
            "its bounds stand for infinity, declare them as infinite and record again"
        )
    return tensor(values, distribution.mean.device)


def _losses(sample: Sample, name: str, distribution: Distribution) -> Tensor:
    """The cross-entropy for each actor. A choice that its mask forbids counts for nothing."""
    taken = _taken(sample, name, distribution)
    if not isinstance(distribution, Categorical):
        return -distribution.log_prob(taken)
    log_probs = distribution.logits
    allowed = log_probs > FORBIDDEN / 2
    targets = torch.zeros_like(log_probs).scatter_(1, taken[:, None], 1)
    if sample.logits and name in sample.logits and sample.logits[name].items():
        # A trace that was appended to may have logits for some frames only.
        actors, given = lengths_of(sample.actions[name]), lengths_of(sample.logits[name])
        if ((given > 0) & (given != actors)).any():
            raise InvalidArgument(f'the trace\'s logits of "{name}" are not one row per actor')
        rows = tensor(ranges(starts_of(actors), given), taken.device)
        logits = tensor(values_of(sample.logits[name]), taken.device)
        columns, missing = logits.shape[1], log_probs.shape[1] - logits.shape[1]
        # The logits of a select-entity action may be padded to any width.
        selects = isinstance(sample.obs.action_masks[name], VecSelectEntityActionMask)
        if allowed[rows, columns:].any() if selects else missing:
            raise InvalidArgument(
                f'the trace has {columns} logits for "{name}", which has '
                f"{log_probs.shape[1]} choices"
            )
        logits = torch.nn.functional.pad(logits, (0, missing), value=-torch.inf)
        taught = logits.masked_fill(~allowed[rows], -torch.inf).softmax(dim=1)
        targets[rows] = torch.where(taught.isnan(), targets[rows], taught)
    return -(targets * log_probs.masked_fill(~allowed, 0)).sum(dim=1)


@torch.no_grad()
def _test(policy: Policy, part: Part) -> dict[str, float]:
    """Compares the likeliest actions with the recorded ones."""
    values: dict[str, list[Tensor]] = {}
    for sample in part.batches(4096):
        for name, distribution in policy(sample.obs, with_value=False)[0].items():
            taken, likeliest = _taken(sample, name, distribution), distribution.mode
            found = {"held_out_loss": _losses(sample, name, distribution)}
            if isinstance(distribution, Categorical):
                right = (likeliest == taken).float()
                found |= {"held_out_accuracy": right, f"held_out_accuracy/{name}": right}
            else:
                found[f"held_out_error/{name}"] = (likeliest - taken).abs().mean(dim=1)
            for key, each in found.items():
                values.setdefault(key, []).append(each)
    means = {key: float(torch.cat(parts).mean()) for key, parts in values.items()}
    return {"held_out_episodes": len(part.episodes)} | means


def _findable(env_name: str | None) -> str | None:
    """`env_name` with an absolute path if it names a file. A trace stores the path as typed."""
    if env_name is None:
        return None
    file = env_name if is_native(env_name) else env_name.rpartition(":")[0]
    return absolute(env_name) if Path(file).is_file() else env_name
