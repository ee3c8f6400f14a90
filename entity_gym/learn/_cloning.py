"""Behaviour cloning: teach a policy the actions of a trace."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution

from entity_gym._util import at_least
from entity_gym.adapters.torch._internal import tensor
from entity_gym.env._internal import derive_seed
from entity_gym.errors import InvalidArgument
from entity_gym.learn._checkpoint import Checkpoint, usable_device
from entity_gym.learn._config import Config
from entity_gym.learn._frames import Frames
from entity_gym.learn._imitation import losses, scores
from entity_gym.learn._lessons import Lesson, Part, split
from entity_gym.learn._policy import Policy
from entity_gym.learn._ppo import descend, pieces, require_finite
from entity_gym.learn._run import Run
from entity_gym.registry._internal import absolute, is_native
from entity_gym.serialization import Sample, Trace

# Without `epochs`, a small trace is repeated and a large one is read once.
_UPDATES = 1500
_REPORTS = 20
# A run stops after this share of its budget passes without the held-out loss falling by this much.
_PATIENCE, _LEAST_GAIN = 0.2, 0.001
# The budget counts gradient steps, so a larger minibatch that suits PPO would only take longer.
_LARGEST_DEFAULT_MINIBATCH = 256
# With memory, gradients reach back through pieces of at least this many steps.
_LEAST_SPAN = 64

#: By episode, the memory that its last lesson left.
_Memories = dict[int, Tensor]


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
    player: int | None = None,
) -> tuple[Policy, dict[str, float]]:
    """Train a policy to act as a trace does. The trace is streamed from its file.

    The target is an actor's recorded logits if there are any, and otherwise its action. Returns the
    policy and its row of metrics, such as ``held_out_accuracy``.

    :param config: By default, ``Config.for_env`` of the trace's environment, with minibatches of at
        most 256. Of the training settings, the seed, ``minibatch_size``, ``learning_rate`` and
        ``max_grad_norm`` are used, and with memory ``rollout_steps``.
    :param out: As for :func:`train`.
    :param epochs: Make exactly this many passes over the trace, and keep the last policy. By
        default, make enough for 1,500 gradient steps, but stop when the held-out loss stops
        falling, and keep the policy with the lowest.
    :param held_out: The share of the episodes to test on instead of learning from.
    :param min_return: Use only the complete episodes with at least this return.
    :param player: Use only the episodes of this seat of a game of several players, from 0.
    """
    if not 0 <= held_out < 1:
        raise InvalidArgument(f"held_out must be at least 0 and below 1, got {held_out}")
    with Run(out, False, progress_bar) as run:
        trace = trace if isinstance(trace, Trace) else Trace.load(trace)
        if trace.obs_space is None or trace.action_space is None:
            raise InvalidArgument("the trace was recorded without its spaces, which a policy needs")
        config = config or cloning_config(trace)
        if config.memory and trace.subsample > 1:
            raise InvalidArgument(
                f"memory={config.memory} needs every frame of an episode, but the trace has one "
                f"in {trace.subsample}; record it without subsample, or set memory=0"
            )
        policy = Policy(trace.obs_space, trace.action_space, config).to(usable_device(device))

        rng = np.random.default_rng(derive_seed(config.seed, "cloning"))
        span = max(config.rollout_steps, _LEAST_SPAN) if config.memory else 0
        training, testing = split(trace, held_out, min_return, span, rng, player)
        for batch in training.observations():
            policy.update_normalization(batch)
        keeps_best = epochs is None and testing.frames > 0
        if epochs is None:
            epochs = -(-_UPDATES // -(-training.frames // config.minibatch_size))
        total = at_least(1, "epochs", epochs) * training.frames

        # The run saves a copy, so that whatever stops it leaves the policy that is to be kept.
        kept = deepcopy(policy)
        state = Checkpoint(kept, "cloning", _findable(trace.env_name), trace.env_kwargs or {})
        run.start(state, total)
        best: dict[str, float] = {}
        to_beat, gained_at = inf, 0
        for state.steps, loss in _learn(policy, training, epochs, keeps_best, rng):
            metrics = require_finite({"loss": loss}) | _test(policy, testing)
            if not (keeps_best and best) or metrics["held_out_loss"] < best["held_out_loss"]:
                kept.load_state_dict(policy.state_dict())
                best = metrics | ({"best_steps": state.steps} if keeps_best else {})
            run.record(state, best | metrics)
            if keeps_best and metrics["held_out_loss"] < to_beat:
                to_beat, gained_at = metrics["held_out_loss"] - _LEAST_GAIN, state.steps
            elif keeps_best and state.steps - gained_at >= _PATIENCE * total:
                break
    return kept, best


def cloning_config(trace: Trace) -> Config:
    """The default settings for a trace."""
    config = Config.for_env(trace.env_name or "")
    return replace(config, minibatch_size=min(config.minibatch_size, _LARGEST_DEFAULT_MINIBATCH))


def _learn(
    policy: Policy, part: Part, epochs: int, reports_early: bool, rng: np.random.Generator
) -> Iterator[tuple[int, float]]:
    """Train, and now and then yield the frames so far and the mean loss since the last yield.

    :param reports_early: Until the first regular report, also yield after passes 1, 2, 4 and so on.
        A small trace may be learned by heart before it.
    """
    config, optimizer = policy.config, Checkpoint(policy, "cloning").make_optimizer()
    total, done, reports = epochs * part.frames, 0, 0
    recent: list[Tensor] = []
    for epoch in range(1, epochs + 1):
        memories: _Memories = {}
        for lessons in part.minibatches(config.minibatch_size, rng):
            optimizer.param_groups[0]["lr"] = config.learning_rate * (1 - done / total)
            if (loss := _step(policy, optimizer, lessons, memories)) is not None:
                recent.append(loss)
            done += sum(int(lesson.counted.sum()) for lesson in lessons)
            if done * _REPORTS // total > reports and recent:
                reports = done * _REPORTS // total
                yield done, float(torch.stack(recent).mean())
                recent = []
        if reports_early and not reports and epoch.bit_count() == 1:
            yield done, float(torch.stack(recent).mean())
            recent = []


def _step(
    policy: Policy, optimizer: torch.optim.Optimizer, lessons: list[Lesson], memories: _Memories
) -> Tensor | None:
    """Learn from a minibatch. Returns its loss, or None if nobody acts in it."""
    choices, parts = sum(lesson.choices for lesson in lessons), []
    optimizer.zero_grad()
    for sample, distributions, counted in _predictions(policy, lessons, memories):
        sums = [losses(sample, n, each)[counted[n]].sum() for n, each in distributions.items()]
        loss = torch.stack(sums).sum() / choices
        loss.backward()  # type: ignore[no-untyped-call]
        parts.append(loss.detach())
    if not parts:
        return None
    descend(optimizer, policy.config.max_grad_norm)
    return torch.stack(parts).sum()


@torch.no_grad()
def _test(policy: Policy, part: Part) -> dict[str, float]:
    """The means of the scores over all actors."""
    sums: dict[str, float] = defaultdict(float)
    counts: dict[str, int] = defaultdict(int)
    lessons = (lesson for minibatch in part.minibatches() for lesson in minibatch)
    for sample, distributions, counted in _predictions(policy, lessons, {}):
        for name, distribution in distributions.items():
            for key, values in scores(sample, name, distribution).items():
                sums[key] += float(values[counted[name]].sum())
                counts[key] += int(counted[name].sum())
    means = {f"held_out_{key}": sums[key] / counts[key] for key in sums}
    return {"held_out_episodes": len(part.episodes)} | means


def _predictions(
    policy: Policy, lessons: Iterable[Lesson], memories: _Memories
) -> Iterator[tuple[Sample, dict[str, Distribution], dict[str, Tensor]]]:
    """Run the policy. Yields frames, and by action its distribution and the actors that count."""
    for lesson, frames in _bounded(policy, lessons):
        lanes = lesson.counted.shape[1]
        state, episodes = policy.new_memory(lanes).state, lesson.sample.episode
        for lane in np.flatnonzero(~lesson.starting[0]).tolist():
            state[lane] = memories.pop(episodes[lane])
        starting = tensor(lesson.starting.ravel(), state.device)
        distributions, _, state = policy._run(frames, state, starting, with_value=False)
        for lane in np.flatnonzero(lesson.goes_on[-1]).tolist():
            memories[episodes[lane]] = state[lane].detach().clone()

        is_real = tensor(lesson.counted.ravel(), state.device)
        counted = {name: is_real[frames.actors[name].slots] for name in distributions}
        if acted := {name: each for name, each in distributions.items() if counted[name].any()}:
            yield lesson.sample, acted, counted


def _bounded(policy: Policy, lessons: Iterable[Lesson]) -> Iterator[tuple[Lesson, Frames]]:
    """Split the lessons that would take too much memory in one pass."""
    for lesson in lessons:
        frames = policy._frames(lesson.sample.obs, with_hidden=False)
        work = policy._work(frames)
        table = torch.arange(len(frames), device=work.device).view(lesson.counted.shape)
        if len(tables := pieces(table, work)) == 1:
            yield lesson, frames
            continue
        for part in (lesson.part(each.cpu().numpy()) for each in tables):
            yield part, policy._frames(part.sample.obs, with_hidden=False)


def _findable(env_name: str | None) -> str | None:
    """`env_name` with an absolute path if it names a file. A trace stores the path as typed."""
    if env_name is None:
        return None
    file = env_name if is_native(env_name) else env_name.rpartition(":")[0]
    return absolute(env_name) if Path(file).is_file() else env_name
