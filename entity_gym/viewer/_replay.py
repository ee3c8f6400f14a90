"""The episodes of a trace as one page, for a file or a notebook."""

import operator
import os
from html import escape
from pathlib import Path

from entity_gym._util import set_aside
from entity_gym.errors import InvalidArgument
from entity_gym.rendering._internal import require_spaces
from entity_gym.serialization import Episode, Trace
from entity_gym.serialization._internal import Chunks, episodes_to_show, file_status, progress
from entity_gym.viewer._choosing import choose_games, game_of
from entity_gym.viewer._describing import describe_game
from entity_gym.viewer._episodes import NoRoom, describe_episode, size_in_page
from entity_gym.viewer._json import Json
from entity_gym.viewer._page import replay_page

#: As an attachment, a file grows by a third, and many mail servers stop at 25 MB or at 20.
MEGABYTES = 14.0
_SUMMARY_BYTES = 500
_FRAME_STYLE = "width: 100%; height: 720px; border: 0; border-radius: 8px"


class Replay:
    """Episodes of a trace as one web page, which needs no network. A notebook shows it inline.

    :param episode: The number of an episode. The other players of its game come with it. Without
        it, the page has up to 100 games and 5,000 steps, spread from the best return to the worst.
    :param megabytes: The most that the page may take. It ends before the first episode that does
        not fit. If it is then empty, :class:`~entity_gym.errors.InvalidArgument` is raised.
    """

    def __init__(
        self,
        trace: Trace,
        episode: int | None = None,
        *,
        megabytes: float = MEGABYTES,
        progress_bar: bool = False,
    ) -> None:
        if not isinstance(trace, Trace):
            raise InvalidArgument(f"expected a Trace, as from Trace.load(path), got {trace!r}")
        if not megabytes > 0:
            raise InvalidArgument(f"megabytes must be more than 0, got {megabytes}")
        episode = None if episode is None else operator.index(episode)
        require_spaces(trace, "the trace")
        self._trace_file = file_status(trace.samples)
        games, in_trace = _read_games(trace, episode, Chunks(trace.samples, progress_bar))
        recording = {
            "title": trace.env_name or "Replay",
            "game": describe_game(trace.obs_space, trace.action_space),
            "subsample": trace.subsample,
            "players": trace.num_players,
            "first": episode,
        }
        room = megabytes * 1e6 - len(replay_page(recording)) - _SUMMARY_BYTES
        try:
            described = _describe_games(trace, games, room, progress_bar)
        except NoRoom as error:
            raise InvalidArgument(
                f"{error} in a page of {megabytes:g} MB; allow more megabytes, or choose a "
                "shorter episode"
            ) from None
        #: What the page holds, in words.
        self.summary = _summary(described, in_trace)
        #: The whole page.
        self.html = replay_page(recording | {"summary": self.summary, "games": described})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. A file there that holds data moves to ``PATH.1``, with a warning."""
        name = os.fspath(path)
        if (
            self._trace_file
            and os.path.exists(name)
            and os.path.samestat(self._trace_file, os.stat(name))
        ):
            raise InvalidArgument(f"{name} is the trace itself; give the page another name")
        set_aside(name)
        try:
            Path(name).write_bytes(self.html.encode())
        except OSError as error:
            # A failed write, unlike a failed open, does not name its file.
            raise OSError(error.errno, error.strerror, name) from error

    def __repr__(self) -> str:
        return f"<Replay of {self.summary}>"

    def _repr_html_(self) -> str:
        # The sandbox keeps the page's styles, keys and scripts apart from those of the notebook.
        attributes = f'title="Replay" sandbox="allow-scripts" style="{_FRAME_STYLE}"'
        return f'<iframe {attributes} srcdoc="{escape(self.html)}"></iframe>'


def _read_games(
    trace: Trace, wanted: int | None, chunks: Chunks
) -> tuple[list[list[Episode]], int | None]:
    """The episodes of each game and, if the whole trace was read, how many episodes it has."""
    in_trace = None
    if wanted is None:
        games, in_trace = choose_games(trace, chunks)
    else:
        games = [game_of(wanted, trace.num_players)]
    if not games:
        raise InvalidArgument("the trace has no frame to show")
    numbers = [number for game in games for number in game]
    found = episodes_to_show(chunks, trace.subsample, numbers, with_select_masks=True)
    shown = {n: each for n, each in found.items() if each.steps or each.final is not None}
    if wanted is not None and wanted not in shown:
        raise InvalidArgument(f"subsampling kept no frame of episode {wanted}")
    return [[shown[number] for number in game if number in shown] for game in games], in_trace


def _describe_games(
    trace: Trace, games: list[list[Episode]], room: float, progress_bar: bool
) -> list[list[Json]]:
    """As many episodes as fit in `room` bytes, game by game. At least the first must fit."""
    episodes = [episode for game in games for episode in game]
    described: dict[int, Json] = {}
    with progress(progress_bar, "Drawing", len(episodes), " episodes") as bar:
        for episode in episodes:
            try:
                described[episode.number] = describe_episode(trace, episode, room)
            except NoRoom:
                if not described:
                    raise
                break
            room -= size_in_page(described[episode.number])
            bar.update(1)
    kept = [sorted(each.number for each in game if each.number in described) for game in games]
    return [[described[number] for number in game] for game in kept if game]


def _summary(games: list[list[Json]], in_trace: int | None) -> str:
    numbers = [str(episode["number"]) for game in games for episode in game]
    if in_trace in (None, 1):
        return f"episode{'s' * (len(numbers) > 1)} {', '.join(numbers)}"
    if len(numbers) == in_trace:
        return f"all {in_trace:,} episodes"
    how = "from the best game" if len(games) == 1 else "spread from the best return to the worst"
    return f"{len(numbers):,} of {in_trace:,} episodes, {how}"
