"""Whom a run trains against, and whom it is tested against."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from entity_gym._play import Player, Tournament, random_player, require_several_players
from entity_gym.env import VecEnv
from entity_gym.env._internal import derive_seed
from entity_gym.errors import InvalidArgument
from entity_gym.learn._agent import PolicyPlayer
from entity_gym.learn._checkpoint import Checkpoint
from entity_gym.learn._log import PAST, shares_of
from entity_gym.learn._players import PlayerLike, TrainedPlayer, as_player
from entity_gym.learn._snapshots import Snapshots
from entity_gym.learn._sparring import Rival

Players: TypeAlias = PlayerLike | Sequence[PlayerLike]
# A test stops an episode here, so that a game that never ends cannot hold up the training.
_MOST_TEST_STEPS = 1000


class Opponents:
    """Seats the opponents in `vec`, and notes them in `state`.

    :param given: None for those of `state`.
    """

    def __init__(
        self, given: Players | None, vec: Any, state: Checkpoint, run: Path | None, resume: bool
    ) -> None:
        sources = _listed(given, state.opponents, "opponent")
        if sources:
            require_several_players(vec)
        fixed = _loaded([each for each in sources if each != PAST], state)
        pasts = len(sources) - len(fixed)
        state.opponents = [player.address for player in fixed] + [PAST] * pasts
        seed = derive_seed(state.policy.config.seed, f"opponents {state.steps}")
        weights = Counter(map(id, fixed))
        self.rivals = [
            Rival(name, player.for_batch(vec, derive_seed(seed, name)), weights[id(player)])
            for name, player in _by_name(fixed).items()
        ]
        self._snapshots = Snapshots(state, run, bool(pasts), resume)
        self._rng = np.random.default_rng(seed)
        # One policy at a time, since each further one would cost a call of a network in each step.
        self._past = PolicyPlayer(state.policy, self._rng) if pasts else None
        if self._past is not None:
            self.rivals.append(Rival(PAST, self._past, pasts))

    def before_rollout(self) -> None:
        if self._past is not None:
            self._past.policy = self._snapshots.draw(self._rng)

    def after_update(self) -> None:
        self._snapshots.take_if_due()


class WinTests:
    """Now and then plays the policy against fixed players, in games that it does not learn from."""

    def __init__(self, given: Players | None, vec: VecEnv | None, state: Checkpoint) -> None:
        sources = _listed(given, state.test_opponents, "test_opponent") if vec or given else []
        if sources and vec is None:
            raise InvalidArgument("test_opponent needs test_vec, the games to test in")
        if PAST in sources:
            raise InvalidArgument(f'a test needs a fixed opponent, and "{PAST}" keeps changing')
        players = _loaded(sources, state)
        if vec is not None:
            state.test_opponents = [player.address for player in players]
            if not players and set(state.opponents) <= {PAST}:
                players = [random_player()]
            require_several_players(vec)
            for player in (TrainedPlayer("", state.policy), *players):
                player.for_batch(vec, 0)  # Refuses other spaces now, and not at the first test.
        self._players, self._vec, self._state = _by_name(players), vec, state
        self._tests = self._tests_due()

    def results_if_due(self) -> dict[str, float]:
        if self._vec is None or self._tests == self._tests_due():
            return {}
        self._tests, policy = self._tests_due(), self._state.policy
        # Each test plays the same games, so that the curve shows only how the policy changes.
        tournament = Tournament(
            self._vec, derive_seed(policy.config.seed, "test"), _MOST_TEST_STEPS
        )
        games, learner = 2 * len(self._vec) // self._vec.num_players, TrainedPlayer("", policy)
        results = {n: tournament.match(learner, each, games) for n, each in self._players.items()}
        return shares_of({f"test {name}": each.tolist() for name, each in results.items()})

    def _tests_due(self) -> int:
        config = self._state.policy.config
        return min(self._state.steps, config.steps) * config.win_tests // config.steps


def _listed(given: Players | None, stored: list[str | None], argument: str) -> list[Any]:
    if given is None and None in stored:
        raise InvalidArgument(
            f"the run had a Python object as its {argument}, which a checkpoint cannot hold; give "
            f"{argument} again"
        )
    if given is None:
        return list(stored)
    return list(given) if isinstance(given, list | tuple) else [given]


def _loaded(sources: list[Any], state: Checkpoint) -> list[Player]:
    """A source that is repeated gives the same player again."""
    device = str(state.policy._returns.mean.device)
    known: dict[str | int, Player] = {}
    players = []
    for source in sources:
        player = as_player(source, device=device)
        players.append(known.setdefault(player.address or id(source), player))
    return players


def _by_name(players: list[Player]) -> dict[str, Player]:
    """Each player once, by a short name that stays the same when the run resumes elsewhere."""
    named: dict[str, Player] = {}
    for player in {id(each): each for each in players}.values():
        name = Path(player.address or player.name).name.rpartition(":")[2]
        while name in named or name == PAST:
            name += "'"
        named[name] = player
    return named
