"""Proximal policy optimization. All slots share the policy, so a multi-agent game is self-play."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
import torch
from torch import Tensor

from entity_gym.adapters.torch import ragged_actions
from entity_gym.adapters.torch._internal import tensor
from entity_gym.env import Metric, VecEnv, VecObs
from entity_gym.env._internal import (
    derive_seed,
    final_rows,
    join_batches,
    key_of,
    merge_metrics,
    metric_of,
)
from entity_gym.errors import InvalidObservation, InvalidState
from entity_gym.learn._checkpoint import Checkpoint, usable_device
from entity_gym.learn._config import Config
from entity_gym.learn._games import RunningGames
from entity_gym.learn._heads import draw
from entity_gym.learn._policy import Policy
from entity_gym.learn._run import Run
from entity_gym.ragged._internal import Array, Bools, Floats, Ints, lengths_of, ranges, starts_of
from entity_gym.registry._internal import absolute

# Bounds the memory of a backward pass.
_ENTITIES_PER_PIECE = 8192


def train(
    vec: VecEnv,
    config: Config | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    resume: bool = False,
    device: str = "cpu",
    progress_bar: bool = False,
    env_name: str | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    env_backend: str | None = None,
    env_processes: int = 0,
    callback: Callable[[Policy, dict[str, float]], object] | None = None,
) -> Policy:
    """Train a policy with PPO. This reseeds and resets ``vec``, and leaves it open.

    :param config: By default ``Config()``, or with ``resume`` the run's own.
    :param out: A folder for the checkpoint, the metrics and the learning curve. Whatever stops the
        training, the last whole update is saved.
    :param resume: Continue the run in ``out``. Otherwise ``out`` must not hold a run.
    :param env_name: Saved with ``env_kwargs``, ``env_backend`` and ``env_processes``, so that the
        commands can build the environment.
    :param callback: Called after each update with the policy and the row of metrics. If it returns
        ``True``, the run is saved and ends.
    """
    spaces = vec.obs_space(), vec.action_space()
    with Run(out, resume, progress_bar) as run:
        if resume:
            state = Checkpoint.load(run.folder).continued(*spaces, config)
        else:
            state = Checkpoint(Policy(*spaces, config), "ppo")
        if env_name is not None:
            state.env_name, state.env_kwargs = absolute(env_name), dict(env_kwargs or {})
            state.env_backend, state.env_processes = env_backend, env_processes
        policy = state.policy.to(usable_device(device))
        config, optimizer = policy.config, state.make_optimizer()

        # A resumed run must not replay the episodes that it began with.
        seed = derive_seed(config.seed, f"step {state.steps}")
        rng, games = np.random.default_rng(seed), RunningGames(vec, seed)
        if not state.steps:
            # An extra rollout sets the scale of the features, which cannot change during a rollout.
            _rescale(policy, collect(policy, games, config, rng).frames)
            games = RunningGames(vec, None)
        run.start(state, config.steps)

        while state.steps < config.steps:
            remaining = 1 - state.steps / config.steps
            optimizer.param_groups[0]["lr"] = config.learning_rate * remaining
            rollout = collect(policy, games, config, rng)
            losses = update(policy, optimizer, rollout, config, remaining, rng)
            _rescale(policy, rollout.frames)
            state.steps += len(rollout.frames)
            row = run.record(state, rollout.statistics | losses)
            if callback is not None and callback(policy, dict(row)) is True:
                break
    return policy


@dataclass
class Rollout:
    """The frames of one rollout, step by step. `actions` and `log_probs` have a row per actor."""

    frames: VecObs
    #: By action, the number of actors in each frame.
    actors: dict[str, Ints]
    actions: dict[str, Tensor]
    log_probs: dict[str, Tensor]
    played: Bools
    advantages: Floats
    returns: Floats
    statistics: dict[str, float]


@torch.no_grad()
def collect(
    policy: Policy, games: RunningGames, config: Config, rng: np.random.Generator
) -> Rollout:
    """Play `rollout_steps` steps in every slot."""
    shape = config.rollout_steps, len(games.batch)
    rewards, values, final_values = np.zeros((3, *shape), np.float32)
    played, ended = np.zeros((2, *shape), np.bool_)
    frames = []
    actions, log_probs = defaultdict(list), defaultdict(list)
    metrics: dict[str, Metric] = {}
    episode_returns, episode_lengths = [], []

    for t in range(config.rollout_steps):
        batch = games.batch
        observed = batch.features, batch.visible, batch.action_masks
        frames.append(VecObs(*observed, batch.reward, batch.done, {}, grids=batch.grids))
        distributions, value = policy(batch)
        chosen = {name: draw(each, rng) for name, each in distributions.items()}
        for name, each in distributions.items():
            actions[name].append(chosen[name])
            log_probs[name].append(each.log_prob(chosen[name]))

        result, progress = games.step(ragged_actions(batch, chosen))
        rewards[t], values[t] = result.reward, value.cpu().numpy()
        played[t], ended[t] = progress.played, progress.ended
        if (cut_off := progress.ended & result.truncated).any():
            final_values[t, cut_off] = policy.value(_finals(result, cut_off)).cpu().numpy()
        episode_returns += progress.returns[progress.ended].tolist()
        episode_lengths += progress.lengths[progress.ended].tolist()
        merge_metrics(metrics, result.metrics)

    next_values = np.vstack([values[1:], policy.value(games.batch).cpu().numpy()])
    # A slot that ended shows a new episode. Use 0, or the final observation's value if truncated.
    next_values[ended] = final_values[ended]
    advantages = gae(rewards, values, next_values, ended, config.gamma, config.gae_lambda)

    metrics = {key_of("env", name): metric for name, metric in metrics.items()}
    metrics |= {
        "mean_return": metric_of(episode_returns),
        "mean_length": metric_of(episode_lengths),
    }
    joined = join_batches(frames)
    return Rollout(
        joined,
        {name: lengths_of(mask.actors) for name, mask in joined.action_masks.items()},
        {name: torch.cat(parts) for name, parts in actions.items()},
        {name: torch.cat(parts) for name, parts in log_probs.items()},
        played.ravel(),
        advantages.ravel(),
        (advantages + values).ravel(),
        {"episodes": len(episode_returns)} | {n: m.mean for n, m in metrics.items() if m.count},
    )


def gae(
    rewards: Array, values: Array, next_values: Array, ended: Bools, gamma: float, lam: float
) -> Floats:
    """Generalized advantage estimates. All arrays are steps x slots."""
    advantages: Floats = (rewards + gamma * next_values - values).astype(np.float32)
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += gamma * lam * np.where(ended[t], 0, advantages[t + 1])
    return advantages


def update(
    policy: Policy,
    optimizer: torch.optim.Optimizer,
    rollout: Rollout,
    config: Config,
    remaining: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Learn from a rollout. Returns the means of the terms of the loss."""
    entities = sum(
        map(lengths_of, rollout.frames.features.values()), np.ones_like(rollout.played, int)
    )
    choices = sum(rollout.actors.values(), np.zeros_like(entities))

    # A player who waits for its turn teaches only the value function; one who is out, nothing.
    usable = np.flatnonzero(rollout.played)
    if len(acted := rollout.advantages[choices > 0]) > 1:
        rollout.advantages = (rollout.advantages - acted.mean()) / (acted.std() + 1e-8)
    policy._returns.update(rollout.returns[usable, None])

    minibatches = -(-len(usable) // config.minibatch_size)
    log: dict[str, Any] = defaultdict(float)
    for _ in range(config.epochs):
        for minibatch in np.array_split(rng.permutation(usable), minibatches):
            optimizer.zero_grad()
            all_choices = max(int(choices[minibatch].sum()), 1)
            for frames in _pieces(minibatch, entities):
                value_loss, sums = loss_terms(policy, rollout, frames, config.clip)
                terms = {name: each / all_choices for name, each in sums.items()}
                terms["value_loss"] = value_loss / len(minibatch)
                loss = (
                    terms["policy_loss"]
                    + config.value_weight * terms["value_loss"]
                    - config.entropy_weight * remaining * terms["entropy"]
                )
                loss.backward()  # type: ignore[no-untyped-call]
                for name, term in terms.items():
                    log[name] += term.detach()
            log["gradient_norm"] += descend(optimizer, config.max_grad_norm)
    return require_finite(
        {n: float(sum_) / (config.epochs * minibatches) for n, sum_ in log.items()}
    )


def loss_terms(
    policy: Policy, rollout: Rollout, frames: Ints, clip: float
) -> tuple[Tensor, dict[str, Tensor]]:
    """The value loss, summed over some frames, and the other terms, summed over their actors."""
    distributions, values = policy(rollout.frames[frames])
    device = values.device
    errors = (values - tensor(rollout.returns[frames], device)) / policy._returns.deviation

    policy_loss = entropy = kl = clipped = values.new_zeros(())
    for name, distribution in distributions.items():
        # Each actor's choice is clipped alone, with the advantage of its frame.
        actors = rollout.actors[name]
        rows = tensor(ranges(starts_of(actors)[frames], actors[frames]), device)
        advantages = tensor(rollout.advantages[frames].repeat(actors[frames]), device)
        log_ratio = (
            distribution.log_prob(rollout.actions[name][rows]) - rollout.log_probs[name][rows]
        )
        ratio = log_ratio.clamp(max=20).exp()
        bounded = ratio.clamp(1 - clip, 1 + clip)
        policy_loss = policy_loss - torch.minimum(ratio * advantages, bounded * advantages).sum()
        entropy = entropy + distribution.entropy().sum()
        with torch.no_grad():
            kl = kl + (ratio - 1 - log_ratio).sum()
            clipped = clipped + (ratio != bounded).sum()
    sums = {"policy_loss": policy_loss, "entropy": entropy, "kl": kl, "clip_fraction": clipped}
    return errors.square().sum(), sums


def _pieces(minibatch: Ints, entities: Ints) -> list[Ints]:
    """Split a minibatch into pieces of bounded size. Like-sized frames go together, to pad less."""
    count = min(-(-entities[minibatch].sum() // _ENTITIES_PER_PIECE), len(minibatch))
    return np.array_split(minibatch[entities[minibatch].argsort(kind="stable")], count)


def descend(optimizer: torch.optim.Optimizer, max_norm: float) -> Tensor:
    """Clip the gradient and take a step. Returns the gradient's norm before clipping."""
    parameters = optimizer.param_groups[0]["params"]
    norm = torch.nn.utils.clip_grad_norm_(parameters, max_norm)
    optimizer.step()
    return norm


def require_finite(losses: dict[str, float]) -> dict[str, float]:
    if not all(map(isfinite, losses.values())):
        raise InvalidState(f"training diverged, with {losses}; try a lower learning_rate")
    return losses


def _rescale(policy: Policy, frames: VecObs) -> None:
    policy.update_normalization(frames)
    policy._scale_unseen_types(frames)


def _finals(result: VecObs, slots: Bools) -> VecObs:
    """The last observations of some slots that just ended."""
    rows = final_rows(result)[slots]
    if result.final is None or (rows < 0).any():
        raise InvalidObservation(
            "an episode was truncated, but the batch's `final` lacks its last observation; "
            "a wrapper that builds its own batches must pass `final` on"
        )
    return result.final[rows]
