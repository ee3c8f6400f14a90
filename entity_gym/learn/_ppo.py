"""Proximal policy optimization. Without opponents, all players share the policy.

The same code runs for games on the host and on a GPU. For the latter, nothing in `_iteration` may
read a tensor's value or make a tensor from the host's data, so that it can be one CUDA graph.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from math import ceil, isfinite
from typing import Any

import numpy as np
import torch
from torch import Tensor

from entity_gym.device import DeviceEnv
from entity_gym.env import VecEnv
from entity_gym.env._internal import derive_seed
from entity_gym.errors import InvalidArgument, InvalidState
from entity_gym.learn._checkpoint import Checkpoint, usable_device
from entity_gym.learn._config import Config
from entity_gym.learn._device_games import DeviceGames
from entity_gym.learn._frames import Frames
from entity_gym.learn._graphs import Replayed
from entity_gym.learn._heads import draw
from entity_gym.learn._host_games import HostGames
from entity_gym.learn._layers import limit_for
from entity_gym.learn._opponents import Opponents, Players, WinTests
from entity_gym.learn._players import for_players
from entity_gym.learn._policy import Policy
from entity_gym.learn._run import Run
from entity_gym.learn._tuning import SpeedLimit, only_value_learning, started_from
from entity_gym.registry._internal import absolute

# The rows of a network's widest layers in one backward pass. This bounds its memory.
_ROWS_PER_PIECE = {"cpu": 150_000, "gpu": 4_000_000}
# If what the actors of a rollout see takes more than this, the update works it out again.
_KEPT_BYTES = {"cpu": 1 << 28, "gpu": 1 << 32}
# A minibatch is made of this many runs of neighbouring frames.
_RUNS_PER_MINIBATCH = 64
# The statistics of the features need no more of a rollout than this.
_FRAMES_TO_SCALE_BY = 2048


def train(
    vec: VecEnv | DeviceEnv,
    config: Config | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    resume: bool = False,
    device: str | None = None,
    progress_bar: bool = False,
    env_name: str | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    env_backend: str | None = None,
    env_processes: int = 0,
    callback: Callable[[Policy, dict[str, float]], object] | None = None,
    init: str | os.PathLike[str] | Policy | None = None,
    opponent: Players | None = None,
    test_vec: VecEnv | DeviceEnv | None = None,
    test_opponent: Players | None = None,
) -> Policy:
    """Train a policy with PPO. This reseeds and resets ``vec``, and leaves it open.

    :param config: By default ``Config()``, or with ``resume`` the run's own.
    :param out: A folder for the checkpoint, the metrics and the learning curve. Whatever stops the
        training, the last whole update is saved.
    :param resume: Continue the run in ``out``. Otherwise ``out`` must not hold a run.
    :param device: Where the policy learns: by default where a ``DeviceEnv`` is, or else the CPU.
    :param env_name: Saved with ``env_kwargs``, ``env_backend`` and ``env_processes``, so that the
        commands can build the environment.
    :param callback: Called after each update with the policy and the row of metrics. If it returns
        ``True``, the run is saved and ends.
    :param init: Start with the network and the weights of a run's folder, or of a policy.
    :param opponent: A player as for :func:`evaluate`, or ``"past"`` for the run's earlier policies,
        or a list of them. The policy then has one seat of each game. By default it has all, or with
        ``resume`` the run's own opponents.
    :param test_vec: Other games of several players. The policy's wins there go into the metrics.
    :param test_opponent: Whom it meets in ``test_vec``: a player or a list. By default a random
        one, unless the policy trains against a fixed opponent.
    """
    spaces = vec.obs_space(), vec.action_space()
    if resume and init is not None:
        raise InvalidArgument("init starts a new run; leave it out to resume one")
    if test_vec is vec:
        raise InvalidArgument("test_vec must be another vectorizer, since each test resets it")
    with Run(out, resume, progress_bar) as run:
        if resume:
            state = Checkpoint.load(run.folder).continued(*spaces, config)
        elif init is not None:
            state = started_from(init, *spaces, config, env_name)
        else:
            state = Checkpoint(Policy(*spaces, config), "ppo")
        if env_name is not None:
            state.env_name, state.env_kwargs = absolute(env_name), dict(env_kwargs or {})
            state.env_backend, state.env_processes = env_backend, env_processes
        place = _device_for(vec, device)
        policy = state.policy.to(place)
        if state.opponents if opponent is None else opponent:
            vec = for_players(vec)
        opponents = Opponents(opponent, vec, state, None if out is None else run.folder, resume)
        tests = WinTests(test_opponent, None if test_vec is None else for_players(test_vec), state)
        games = (
            DeviceGames(vec, policy.obs_space)
            if isinstance(vec, DeviceEnv)
            else HostGames(vec, policy.obs_space, place, opponents.rivals)
        )
        learner = Learner(state, games, len(vec) // (vec.num_players if opponents.rivals else 1))
        run.start(state, policy.config.steps)
        while state.steps < policy.config.steps:
            opponents.before_rollout()
            row = run.record(state, learner.learn() | tests.results_if_due())
            opponents.after_update()
            answer = None if callback is None else callback(policy, dict(row))
            if answer is True or answer is np.True_:
                break
    return policy


class Learner:
    """Takes a run from one update to the next. It resets `games`, which show it `slots` slots."""

    def __init__(self, state: Checkpoint, games: HostGames | DeviceGames, slots: int) -> None:
        self._state, self._games, self._optimizer = state, games, state.make_optimizer()
        policy, config = state.policy, state.policy.config
        self._memory = memory = policy.new_memory(slots).state
        # A resumed run must not replay the episodes that it began with.
        seed = derive_seed(config.seed, f"step {state.steps}")
        self._rng = rng = torch.Generator(memory.device).manual_seed(seed)
        games.reset(seed)
        if not (state.steps or state.is_tuning):
            # An extra rollout sets the scale of the features, which cannot change during a rollout.
            frames = collect(policy, games, memory, config, rng).frames
            games.report()
            _rescale(policy, frames, rng)
            games.reset(None)

        # Tensors, since a CUDA graph would keep a number as it was.
        self._learning_rate, self._entropy_weight = memory.new_zeros(()), memory.new_zeros(())
        self._optimizer.param_groups[0]["lr"] = self._learning_rate
        self._is_graph = isinstance(games, DeviceGames) and memory.device.type == "cuda"
        self._iterate = Replayed(self._iteration, rng) if self._is_graph else self._iteration
        self._limit = SpeedLimit(config)

    def learn(self) -> dict[str, float]:
        """Play a rollout and learn from it. Returns its metrics."""
        state, config = self._state, self._state.policy.config
        remaining = 1 - state.steps / config.steps
        rate = config.learning_rate * remaining
        self._entropy_weight.fill_(config.entropy_weight * remaining)
        is_warming_up = state.is_tuning and state.steps < config.value_warmup * config.steps
        if is_limited := state.is_tuning and not is_warming_up:
            rate = min(rate, self._limit.rate)
        self._learning_rate.fill_(rate)
        with only_value_learning(state.policy) if is_warming_up else nullcontext():
            losses = self._iteration() if is_warming_up else self._iterate()
        metrics = self._games.report() | require_finite({n: float(v) for n, v in losses.items()})
        if is_limited:
            self._limit.adapt(rate, metrics["kl"])
        state.steps += config.rollout_steps * len(self._memory)
        return metrics | ({"learning_rate": rate} if state.is_tuning else {})

    def _iteration(self) -> dict[str, Tensor]:
        policy, config, rng = self._state.policy, self._state.policy.config, self._rng
        if self._is_graph:  # Adam needs this flag in a capture, and warns of it anywhere else.
            self._optimizer.param_groups[0]["capturable"] = torch.cuda.is_current_stream_capturing()
        rollout = collect(policy, self._games, self._memory, config, rng)
        losses = update(policy, self._optimizer, rollout, config, self._entropy_weight, rng)
        # To a trained policy, other scales would be other observations.
        _rescale(policy, rollout.frames, rng, only_unseen=self._state.is_tuning)
        return losses


@dataclass
class Rollout:
    """The frames of one rollout, step by step, and what belongs to each of them."""

    frames: Frames
    #: By action, a row for each actor.
    actions: dict[str, Tensor]
    log_probs: dict[str, Tensor]
    starting: Tensor
    played: Tensor
    advantages: Tensor
    returns: Tensor
    #: The memory of each slot before the first step.
    memory: Tensor


@torch.no_grad()
def collect(
    policy: Policy,
    games: HostGames | DeviceGames,
    memory: Tensor,
    config: Config,
    rng: torch.Generator,
) -> Rollout:
    """Play `rollout_steps` steps in every slot. `memory` changes in place."""
    first_memory, seen, history = memory.clone(), [], []
    actions, log_probs = defaultdict(list), defaultdict(list)
    most_bytes = limit_for(memory, _KEPT_BYTES) // config.rollout_steps
    with _precision(config, memory):
        for _ in range(config.rollout_steps):
            frames, starting = games.observe()
            frames.sight = policy._encoder.look(frames)
            distributions, value, state = policy._run(frames, memory, starting)
            memory.copy_(state)
            chosen = {name: draw(each, rng) for name, each in distributions.items()}
            for name, each in distributions.items():
                actions[name].append(chosen[name])
                log_probs[name].append(each.log_prob(chosen[name]))

            step = games.step(chosen)
            # An episode that was cut off would have gone on from its last observation.
            final_value = torch.zeros_like(value)
            if step.final is not None:
                found = policy._run(step.final, memory[step.final_slots], with_actions=False).values
                final_value.index_copy_(0, step.final_slots, found).masked_fill_(~step.cut_off, 0)
            if frames.sight and frames.sight.nbytes > most_bytes:
                frames.sight = None
            seen.append(frames)
            history.append((starting, step.played, step.ended, step.reward, value, final_value))

        frames, starting = games.observe()
        last_value = policy._run(frames, memory, starting, with_actions=False).values

    by_step = map(torch.stack, zip(*history, strict=True))
    starts, played, ended, rewards, values, final_values = by_step
    # A slot that ended shows a new episode, whose value does not count.
    next_values = torch.where(ended, final_values, torch.cat([values[1:], last_value[None]]))
    advantages = gae(rewards, values, next_values, ended, config.gamma, config.gae_lambda)
    return Rollout(
        Frames.joined(seen),
        {name: torch.cat(parts) for name, parts in actions.items()},
        {name: torch.cat(parts) for name, parts in log_probs.items()},
        starts.flatten(),
        played.flatten(),
        advantages.flatten(),
        (advantages + values).flatten(),
        first_memory,
    )


def gae(
    rewards: Tensor, values: Tensor, next_values: Tensor, ended: Tensor, gamma: float, lam: float
) -> Tensor:
    """Generalized advantage estimates. All tensors are steps x slots."""
    advantages = rewards + gamma * next_values - values
    for t in reversed(range(len(rewards) - 1)):
        advantages[t].add_(advantages[t + 1].masked_fill(ended[t], 0), alpha=gamma * lam)
    return advantages


def update(
    policy: Policy,
    optimizer: torch.optim.Optimizer,
    rollout: Rollout,
    config: Config,
    entropy_weight: Tensor | float,
    rng: torch.Generator,
) -> dict[str, Tensor]:
    """Learn from a rollout. Returns the means of the terms of the loss."""
    frames, played = rollout.frames, rollout.played
    # A player who waits for its turn teaches only the value function; one who is out, nothing.
    choices = played * sum(actors.counts for actors in frames.actors.values())
    rollout.advantages = _standardized(rollout.advantages, choices > 0)
    policy._returns.update(rollout.returns[:, None], played)

    # The frames of a column stay together: just one, or with memory all the steps of one slot.
    table = torch.arange(len(frames), device=played.device)
    table = table.view(-1, len(rollout.memory) if config.memory else len(frames))
    minibatches = min(ceil(len(frames) / config.minibatch_size), table.shape[1])
    work = None if frames.is_dense else policy._work(frames)
    log: dict[str, Any] = defaultdict(float)
    for _ in range(config.epochs):
        order = _shuffled(table.shape[1], minibatches * _RUNS_PER_MINIBATCH, rng)
        for minibatch in table.index_select(1, order).tensor_split(minibatches, dim=1):
            optimizer.zero_grad()
            all_choices, all_played = (n[minibatch].sum().clamp(min=1) for n in (choices, played))
            for piece in pieces(minibatch, work):
                with _precision(config, played):
                    value_loss, sums = loss_terms(policy, rollout, piece, config.clip)
                terms = {name: each / all_choices for name, each in sums.items()}
                terms["value_loss"] = value_loss / all_played
                loss = (
                    terms["policy_loss"]
                    + config.value_weight * terms["value_loss"]
                    - entropy_weight * terms["entropy"]
                )
                loss.backward()  # type: ignore[no-untyped-call]
                for name, term in terms.items():
                    log[name] += term.detach()
            log["gradient_norm"] += descend(optimizer, config.max_grad_norm)
    return {name: total / (config.epochs * minibatches) for name, total in log.items()}


def loss_terms(
    policy: Policy, rollout: Rollout, table: Tensor, clip: float
) -> tuple[Tensor, dict[str, Tensor]]:
    """The value loss, summed over some frames, and the other terms, summed over their actors."""
    chosen = table.flatten()
    frames, played = rollout.frames.take(chosen), rollout.played[chosen]
    memory = rollout.memory[table[0] % len(rollout.memory)]
    distributions, values, _ = policy._run(frames, memory, rollout.starting[chosen])
    errors = played * (values - rollout.returns[chosen]) / policy._returns.deviation

    sums = dict.fromkeys(["policy_loss", "entropy", "kl", "clip_fraction"], values.new_zeros(()))
    for name, distribution in distributions.items():
        # Each actor's choice is clipped alone, with the advantage of its frame.
        actors = rollout.frames.actors[name].numbers(chosen)
        rows, counts = actors.values, actors.masked(played[actors.slots])
        advantages = rollout.advantages[chosen[actors.slots]]
        log_ratio = (
            distribution.log_prob(rollout.actions[name][rows]) - rollout.log_probs[name][rows]
        )
        ratio = log_ratio.clamp(max=20).exp()
        bounded = ratio.clamp(1 - clip, 1 + clip)
        terms = {
            "policy_loss": -torch.minimum(ratio * advantages, bounded * advantages),
            "entropy": distribution.entropy(),
            "kl": (ratio - 1 - log_ratio).detach(),
            "clip_fraction": ratio != bounded,
        }
        sums = {key: sums[key] + (each * counts).sum() for key, each in terms.items()}
    return errors.square().sum(), sums


def pieces(table: Tensor, work: Tensor | None) -> tuple[Tensor, ...]:
    """Split the columns of a table of frames into pieces, each with a bounded sum of `work`."""
    if work is None:
        return (table,)
    most = limit_for(table, _ROWS_PER_PIECE)
    so_far = work[table].sum(0).cumsum(0)
    count = ceil(int(so_far[-1]) / most)
    sizes = torch.bincount((so_far - 1) * count // so_far[-1]).tolist()
    return torch.split(table, [size for size in sizes if size], dim=1)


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


def _shuffled(count: int, runs: int, rng: torch.Generator) -> Tensor:
    """Shuffle runs of neighbours. They come from different games, and are quick to gather."""
    order = torch.rand(min(runs, count), generator=rng, device=rng.device)
    return order[torch.arange(count, device=rng.device) * len(order) // count].argsort(stable=True)


def _standardized(values: Tensor, counted: Tensor) -> Tensor:
    count = counted.sum()
    centred = values - values.masked_fill(~counted, 0).sum() / count
    deviation = (centred.masked_fill(~counted, 0).square().sum() / count).sqrt()
    return torch.where(count > 1, centred / (deviation + 1e-8), values)


def _rescale(
    policy: Policy, frames: Frames, rng: torch.Generator, only_unseen: bool = False
) -> None:
    if len(frames) > _FRAMES_TO_SCALE_BY:
        some = torch.randint(len(frames), (_FRAMES_TO_SCALE_BY,), generator=rng, device=rng.device)
        frames = frames.take(some)
    if not only_unseen:
        policy._encoder.update_normalization(frames)
    # Only the value function reads a type that was never visible, but it needs a scale too.
    if frames.hidden:
        policy._encoder.scale_unseen_types(frames)


def _precision(config: Config, like: Tensor) -> AbstractContextManager[Any]:
    if not config.bfloat16:
        return nullcontext()
    return torch.autocast(like.device.type, torch.bfloat16, cache_enabled=False)


def _device_for(vec: VecEnv | DeviceEnv, name: str | None) -> torch.device:
    if not isinstance(vec, DeviceEnv):
        return usable_device(name or "cpu")
    if name is not None and usable_device(name) != vec.device:
        raise InvalidArgument(
            f'the games are on "{vec.device}", so the policy cannot learn on "{name}"; leave out '
            "device, or train on the games' on_host()"
        )
    return vec.device
