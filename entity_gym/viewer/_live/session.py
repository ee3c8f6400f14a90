"""The loop of a game in a browser: obey the page, step when it is time, and show the result."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty
from time import monotonic
from traceback import format_exception, format_exception_only
from typing import TYPE_CHECKING, Any

from entity_gym.env._internal import CONTINUOUS_SPACES, players_of
from entity_gym.viewer._describing import describe_game
from entity_gym.viewer._live.clock import FASTEST_RATE, Clock
from entity_gym.viewer._live.match import Match
from entity_gym.viewer._live.messages import Refused, Tab, parse_message
from entity_gym.viewer._live.person import Person
from entity_gym.viewer._live.picture import picture_of
from entity_gym.viewer._live.recent_turns import RecentTurns
from entity_gym.viewer._live.turn import Choice, Question, Turn

if TYPE_CHECKING:
    from entity_gym.viewer._live.server import Server

_REAL_TIME_RATE, _TURN_BASED_RATE = 30, 4
# On Windows, Ctrl-C does not interrupt a wait.
_LONGEST_WAIT_SECONDS = 0.2


class Session:
    """:param watching: The agent of `match` plays. Otherwise a person does.
    :param real_time: By default, whether the game has a continuous action.
    :param report: Shows the terminal an exception of the game or of an agent.
    """

    def __init__(
        self,
        match: Match,
        title: str,
        watching: bool,
        real_time: bool | None,
        rate: int | None,
        report: Callable[[Exception], None],
    ) -> None:
        if real_time is None:
            real_time = any(isinstance(s, CONTINUOUS_SPACES) for s in match.action_space.values())
        self._match, self._title, self._report = match, title, report
        self._person = None if watching else Person(match.action_space, real_time)
        self._clock = Clock(rate or (_REAL_TIME_RATE if real_time else _TURN_BASED_RATE))
        self._turns = RecentTurns()
        self._has_tab = self._paused = self._shows_picture = self._quitting = False
        self._picture: dict[str, Any] | None = None
        self._notice: str | None = None
        self._error: Exception | None = None

    def run(self, server: "Server") -> None:
        """Play until the page quits."""
        server.greeting = json.dumps(self._greeting(), allow_nan=False)
        with self._showing_errors():
            self._new_episode()
        with server:
            while not self._quitting:
                changed = self._obey_inbox(server)
                if self._is_running() and not self._clock.seconds_left(monotonic()):
                    self._clock.tick(monotonic())
                    with self._showing_errors():
                        self._step()
                    changed = True
                if changed:
                    server.publish(json.dumps(self._state(), allow_nan=False))

    def _obey_inbox(self, server: "Server") -> bool:
        """Wait for the clock or for the tab. Returns whether the tab did anything."""
        wait, obeyed = _LONGEST_WAIT_SECONDS, False
        if self._is_running():
            wait = min(wait, self._clock.seconds_left(monotonic()))
        with suppress(Empty):
            while not self._quitting:
                if not self._is_running():
                    self._clock.stop()
                event = server.inbox.get(timeout=0 if obeyed else wait)
                obeyed = True
                with self._showing_errors():
                    self._obey(event)
        return obeyed

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            self._notice = str(refusal)
        except Exception as error:
            self._report(error)
            self._error = error

    def _is_over(self) -> bool:
        turn = self._turns.current
        return self._error is not None or turn is None or bool(turn.obs.done)

    def _is_running(self) -> bool:
        return self._has_tab and not self._paused and not self._is_over() and self._is_on_clock()

    def _is_on_clock(self) -> bool:
        if self._person is None or self._person.real_time:
            return True
        # Nobody wants to press a key for each move of the other players.
        return players_of(self._match.env) is not None and not self._current_turn().questions

    def _wait_for_a_key(self) -> None:
        """A real-time game stands still until the person is ready."""
        if self._person is not None:
            self._person.let_go()
            self._paused = self._person.real_time

    def _new_episode(self) -> None:
        self._turns.clear()
        self._error, self._paused = None, False
        self._wait_for_a_key()
        if self._person is not None:
            self._person.start_episode()
        self._meet(self._match.start_episode())

    def _step(self) -> None:
        turn = self._current_turn()
        if self._person is None:
            self._meet(self._match.let_agent_play(turn))
        else:
            self._meet(self._match.play(turn, self._person.commit()))

    def _meet(self, turn: Turn) -> None:
        if self._person is not None:
            self._person.meet(turn)
        self._turns.add(turn)
        self._draw_picture()

    def _draw_picture(self) -> None:
        """A game that cannot draw itself can still be played."""
        try:
            self._picture = picture_of(self._match.env) if self._shows_picture else None
        except Exception as error:
            if not isinstance(error, NotImplementedError):
                self._report(error)
            self._shows_picture, self._picture = False, None
            self._notice = f"The game cannot draw itself. {_summary(error)}"

    def _obey(self, event: str | bytes | Tab) -> None:
        if isinstance(event, Tab):
            self._has_tab = event is Tab.OPENED
            self._notice = None
            self._wait_for_a_key()
            return
        kind, fields = parse_message(event)
        if kind not in ("release", "follow_adviser"):  # These follow a refused key at once.
            self._notice = None
        match kind:
            case "step":
                self._step()
            case "pause":
                self._paused = fields["on"]
            case "rate":
                if not 1 <= fields["rate"] <= FASTEST_RATE:
                    raise Refused(f"The rate must be from 1 to {FASTEST_RATE} steps a second.")
                self._clock = Clock(fields["rate"])
            case "picture":
                self._shows_picture = fields["on"]
                self._draw_picture()
            case "new_episode":
                self._new_episode()
            case "quit":
                self._quitting = True
            case _:
                if self._person is None:
                    raise Refused("An agent plays this game.")
                if self._obey_person(self._person, kind, fields):
                    self._step()

    def _obey_person(self, person: Person, kind: str, fields: dict[str, Any]) -> bool:
        """Returns whether the orders of a turn-based step are complete."""
        match kind:
            case "real_time":
                person.real_time = fields["on"]
                self._wait_for_a_key()
            case "release":
                person.release(fields["control"])
            case "follow_adviser":
                person.holds_adviser = fields["on"]
                self._paused &= not fields["on"]
            case "press" if not self._is_over():
                complete = person.press(fields["control"], fields["for_all"])
                self._paused = False
                return complete
            case "next_actor" if not self._is_over():
                person.orders.select_next_actor(fields["backwards"])
            case "click" if not self._is_over():
                entity = self._turns.entity_now(fields["turn"], fields["entity"], person.real_time)
                return person.click(entity)
            case "choose":
                actor = self._turns.entity_now(fields["turn"], fields["actor"], person.real_time)
                question = self._current_turn().question_of(fields["action"], actor)
                if question.actees and fields["turn"] != self._turns.number:
                    raise Refused("The list of targets has changed. Click the target itself.")
                return person.choose(question, fields["choice"])
        return False

    def _current_turn(self) -> Turn:
        if self._turns.current is None or self._is_over():
            raise Refused("The episode is over.")
        return self._turns.current

    def _greeting(self) -> dict[str, Any]:
        match, person = self._match, self._person
        return {
            "title": self._title,
            "game": describe_game(match.obs_space, match.action_space),
            "watching": person is None,
            "advised": person is not None and match.agent is not None,
            "controls": [] if person is None else list(map(vars, person.controls)),
            "fastestRate": FASTEST_RATE,
        }

    def _state(self) -> dict[str, Any]:
        match, person, error = self._match, self._person, self._error
        state = {
            "turn": self._turns.number,
            "episode": match.episodes,
            "steps": match.steps,
            "recorded": None if match.recording is None else match.recording.steps,
            "realTime": person is not None and person.real_time,
            "onClock": not self._is_over() and self._is_on_clock(),
            "paused": self._paused,
            "rate": self._clock.rate,
            "picture": self._picture,
            "notice": self._notice,
            "error": None if error is None else _describe_error(error),
            "step": None,
            "result": None,
            "orders": None,
        }
        if (turn := self._turns.current) is not None:
            choices: dict[Question, Choice] = person.choices() if person else turn.suggestions()
            state["step"] = match.describe(turn, choices)
            state["result"] = match.describe_result(turn)
            if person is not None and not self._is_over():
                state["orders"] = person.describe(choices)
        return state


def _summary(error: Exception) -> str:
    return "".join(format_exception_only(error)).strip()


def _describe_error(error: Exception) -> dict[str, str]:
    return {"summary": _summary(error), "traceback": "".join(format_exception(error))}
