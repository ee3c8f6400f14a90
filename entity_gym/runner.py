"""Play an environment in the terminal."""

from contextlib import suppress
from itertools import count
from math import isnan
from typing import Any

import click

from entity_gym._moved import renaming_attributes
from entity_gym._play import Agent, PlayerView, Quit, ask_for_actions, start_episode
from entity_gym._util import printable
from entity_gym.env import ActionName, Environment, Observation, ObsSpace, ValidatingEnv
from entity_gym.env._internal import (
    are_given,
    completed,
    entity_types,
    innermost,
    name_of,
    replaced,
    select,
    whole_answer,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.rendering import Bounds
from entity_gym.rendering._internal import (
    describe_entities,
    describe_spaces,
    named_numbers,
    number,
    points_of,
    say,
    widened,
)

__all__ = ["Agent", "CliRunner"]


class CliRunner:
    """Shows each step and asks for each action. Observations are validated.

    :param agent: Its choices and probabilities are shown, and Enter accepts them.
    :param interactive: If false, the agent plays and nothing is asked.
    :param player: In a multi-agent game, the player to show and to ask for.
    :param opponent: Plays the other players; by default they act at random.
    """

    def __init__(
        self,
        env: Environment,
        agent: Agent | None = None,
        interactive: bool = True,
        player: int = 0,
        opponent: Agent | None = None,
    ) -> None:
        if agent is None and not interactive:
            raise InvalidArgument("interactive=False needs an agent")
        self.env = ValidatingEnv(env)
        self.agent = agent
        self._player_view = PlayerView(self.env, player, opponent)
        self._interactive = interactive

    __setstate__ = renaming_attributes(_seat="_player_view")

    def run(self, restart: bool = False) -> None:
        """Play one episode, or with ``restart`` one after another. ``q`` or Ctrl-C stops."""
        print_env(self.env)
        if self._interactive:
            click.echo("Answer with a number, a label or its first letters; q quits.\n")
        try:
            with suppress(Quit):
                self._play_episode()
                while restart:
                    self._play_episode()
        except KeyboardInterrupt:
            click.echo()

    def _play_episode(self) -> None:
        obs_space, action_space = self.env.obs_space(), self.env.action_space()
        game = innermost(self.env)
        obs = self._player_view.reset(obs_space)
        if self.agent is not None:
            start_episode(self.agent)
        total, seen = 0.0, None
        for step in count():
            total += float(obs.reward)
            advice: dict[ActionName, Any] = {}
            predicted = None
            if self.agent and not obs.done:
                advice, predicted = self.agent.act(completed(obs, obs_space, action_space))
            bounds = game.board_bounds() if hasattr(game, "board_bounds") else None
            seen = widened(seen, obs_space, points_of(obs, obs_space))
            print_obs(step, obs, total, obs_space, predicted, seen if bounds is None else bounds)
            if obs.done:
                ending = "cut off by a limit" if obs.truncated else "over"
                click.secho(f"The episode is {ending}. Total reward: {number(total)}\n", bold=True)
                return
            if self._interactive:
                advice = advice and whole_answer(advice, obs, obs_space, action_space)
                actions = ask_for_actions(obs, obs_space, action_space, advice)
            else:
                actions = advice
                _print_actions(actions)
            click.echo()
            obs = self._player_view.act(actions, obs_space)


def print_env(env: Environment) -> None:
    """Print an environment's name and spaces."""
    say(f"Environment: {name_of(env)}", bold=True)
    say(*describe_spaces(env.obs_space(), env.action_space()), "")


def print_obs(
    step: int,
    obs: Observation,
    total_reward: float,
    obs_filter: ObsSpace,
    predicted_return: float | None = None,
    bounds: Bounds | None = None,
) -> None:
    """Print one step: the reward, visible entities, and a board if there are positions or maps."""
    click.secho(f"Step {step}", bold=True)
    lines = [f"Reward: {number(float(obs.reward))}", f"Total: {number(total_reward)}"]
    if predicted_return is not None and not isnan(predicted_return):
        lines.append(f"Predicted return: {number(predicted_return)}")
    if obs.metrics:
        lines.append(f"Metrics: {named_numbers(obs.metrics)}")
    obs = replaced(obs, ids={name: ids for name, ids in obs.ids.items() if are_given(ids)})
    lines += describe_entities(obs, obs_filter, bounds, _actor_types(obs, obs_filter))
    say(*lines, "")


def _actor_types(obs: Observation, space: ObsSpace) -> set[str]:
    types: set[str] = set()
    for mask in obs.actions.values():
        if hasattr(mask, "actor_types"):
            # The space may be a filter that lacks the actors, and the board then lacks them too.
            with suppress(InvalidObservation):
                actors = select(obs, entity_types(space), mask, "actor")
                types.update(actor.type for actor in actors)
    return types


def _print_actions(actions: dict[ActionName, Any]) -> None:
    for name, action in actions.items():
        if not hasattr(action, "actors"):
            choice = action.label if hasattr(action, "label") else action.values
            say(f"{printable(name)}: {printable(choice)}")
            continue
        field = next(field for field in ("labels", "actees", "values") if hasattr(action, field))
        for actor, choice in zip(action.actors, getattr(action, field), strict=True):
            say(f"{printable(name)} for {printable(actor)}: {printable(choice)}")
