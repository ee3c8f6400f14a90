"""What the methods of a `BatchEnv` return.

Shapes start with `games`, the number of games asked for. With several players, a `players` axis
follows it. An axis of players or places may have length 1, and is then broadcast.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias

#: A NumPy array, a CPU tensor, or whatever else `np.asarray` reads.
_Array: TypeAlias = Any


@dataclass(eq=False, slots=True)
class DenseEntities:
    """The entities of one type, in a fixed number of places per game.

    :param features: ``(games, places, features)``, or a dict of one ``(games, places)`` array per
        feature name.
    :param alive: ``(games, places)`` flags: the places that hold an entity. By default, all.
    :param visible: ``(games, places)`` flags.
    """

    features: _Array | Mapping[str, _Array]
    alive: _Array | None = None
    _: KW_ONLY
    visible: _Array | None = None


@dataclass(eq=False, slots=True)
class RaggedEntities:
    """The entities of one type, as the rows of one game after another.

    :param features: ``(rows, features)``, or a dict of one ``(rows,)`` array per feature name.
    :param lengths: ``(games,)`` integers that add up to ``rows``.
    :param visible: ``(rows,)`` flags.
    """

    features: _Array | Mapping[str, _Array]
    lengths: _Array
    _: KW_ONLY
    visible: _Array | None = None


@dataclass(eq=False, slots=True)
class Actors:
    """Who takes an action. Below, *layout* is ``(games, places)`` for a dense type, ``(rows,)``
    for a ragged one and ``(games,)`` for a global action.

    :param type: The entity type that acts; none for a global action.
    :param when: ``(games,)`` flags: the games in which it acts. By default, all.
    :param where: Flags in the type's layout: the entities that act. By default, all.
    :param actees: For a select-entity action, the types to select from. A dict may give each type
        flags in its layout, for the entities that can be selected, or ``None`` for all.
    :param mask: ``(*layout, choices)`` flags; true is allowed. For a select-entity action, a dict
        of ``(*layout, places)`` flags by actee type, where the places of a ragged type are the
        positions within a game.
    """

    type: str | None = None
    _: KW_ONLY
    when: _Array | None = None
    where: _Array | None = None
    actees: Sequence[str] | Mapping[str, _Array | None] | None = None
    mask: _Array | Mapping[str, _Array] | None = None


@dataclass(eq=False, slots=True)
class BatchObservation:
    """What some games show.

    :param entities: By type. A type that is left out has no entities.
    :param actions: By name: the actors, or a list with one entry for each type that acts. An action
        that is left out has no actors.
    :param global_features: ``(games, features)``, or a dict of one ``(games,)`` array per name.
    :param grids: By name: ``(games, height, width, channels)``.
    """

    _: KW_ONLY
    entities: Mapping[str, DenseEntities | RaggedEntities] = field(default_factory=dict)
    actions: Mapping[str, Actors | Sequence[Actors]] = field(default_factory=dict)
    global_features: _Array | Mapping[str, _Array] | None = None
    grids: Mapping[str, _Array] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class BatchOutcome:
    """What a step gave. Each array has the shape ``(games,)``.

    :param reward: What the step paid.
    :param done: The episode ended.
    :param truncated: A limit cut the episode off; ``done`` must be true there too.
    :param metrics: By name: a value for every game, or a pair of values and flags for the games
        that report one.
    """

    reward: _Array
    done: _Array
    _: KW_ONLY
    truncated: _Array | None = None
    metrics: Mapping[str, _Array | tuple[_Array, _Array]] = field(default_factory=dict)
