"""Observation filters: keep and reorder some of a space's types, features, grids and channels."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from entity_gym.env._implied_ids import without_implied_ids
from entity_gym.env._observation.checks import ObservationChecker, check_spaces, single_row
from entity_gym.env._observation.grids import checked_grid, require_declared_grids
from entity_gym.env._observation.indexing import EntityRef, select
from entity_gym.env._observation.observation import Observation, replaced
from entity_gym.env._spaces import (
    GLOBAL_ENTITY,
    ActionSpace,
    Entity,
    Grid,
    ObsSpace,
    entity_types,
    layout_of,
    plain_obs_space,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.ragged._internal import Array


class Filter(NamedTuple):
    """The filter in force. It is never changed, only replaced by another."""

    #: A private copy of the space that the caller asked for.
    space: ObsSpace
    #: `layout_of(space)`, which tells quickly whether a call asks for the same again.
    layout: list[list[Any]]
    keeps_everything: bool


def filter_of(wanted: ObsSpace, declared: ObsSpace) -> Filter:
    check_spaces(wanted, {})
    layout = layout_of(wanted)
    return Filter(plain_obs_space(wanted, declared), layout, layout == layout_of(declared))


class ObsFilter:
    """A filter, compiled against the space that it narrows.

    It works in two stages: `keep_types` on each observation, and then a choice of `columns`,
    which a vectorizer can apply once to a whole batch.
    """

    #: The channels to keep, for each grid that does not keep them all. Old pickles lack it.
    channels: Mapping[str, list[int]] = {}
    _dropped_grids: Collection[str] = ()

    def __init__(
        self, space: ObsSpace, action_space: Mapping[str, ActionSpace], wanted: ObsSpace
    ) -> None:
        declared, kept = entity_types(space), entity_types(wanted)
        self._declared = list(declared)
        self._dropped = declared.keys() - kept.keys()
        self._checker = ObservationChecker(space, action_space, thorough=False)
        self._dropped_grids = space.grids.keys() - wanted.grids.keys()
        #: `keep_types` has work to do.
        self.changes_types = list(kept) != self._declared or bool(self._dropped_grids)
        self.channels = _channels_to_keep(space.grids, wanted.grids)
        #: The columns to keep, for each type (and `__global__`) that does not keep them all.
        self.columns: dict[str, list[int]] = {}
        for name, entity in kept.items():
            if name not in declared:
                raise InvalidArgument(
                    f'the filter has the type "{name}"; the types are {self._declared}'
                )
            self._choose(name, declared[name].features, entity.features)
        self._choose(GLOBAL_ENTITY, space.global_features, wanted.global_features)
        #: The space of the observations that `keep_types` returns.
        self.kept_types = ObsSpace(
            list(space.global_features),
            {name: Entity([*declared[name].features]) for name in kept},
            {name: space.grids[name] for name in wanted.grids},
        )
        self.kept_types = plain_obs_space(self.kept_types, space)

    def apply(self, obs: Observation) -> Observation:
        if self.changes_types:
            obs = self.keep_types(obs)
        if self.channels:
            grids = self.kept_types.grids
            require_declared_grids(obs.grids, grids)
            cells = {name: checked_grid(obs.grids[name], name, grids[name]) for name in grids}
            obs = replaced(obs, grids=self.keep_channels(cells))
        if not self.columns:
            return obs
        try:
            return self._keep_columns(obs)
        except (ValueError, TypeError, AttributeError):
            self._checker.check(obs)
            raise

    def keep_channels(self, grids: Mapping[str, Array]) -> dict[str, Array]:
        """The kept grids with their kept channels, from those of an observation or of a batch."""
        return {
            name: grids[name].take(self.channels[name], -1)
            if name in self.channels
            else grids[name]
            for name in self.kept_types.grids
        }

    def keep_types(self, obs: Observation) -> Observation:
        try:
            if self._dropped_grids:
                kept = {n: each for n, each in obs.grids.items() if n not in self._dropped_grids}
                obs = replaced(obs, grids=kept)
            return replaced(
                obs,
                features=self._without_dropped(obs.features),
                ids=self._without_dropped(obs.ids),
                visible=self._without_dropped(obs.visible),
                actions=self._retarget_all(obs),
            )
        except (ValueError, TypeError, AttributeError, InvalidObservation):
            self._checker.check(obs)
            raise

    def _choose(self, name: str, features: Sequence[str], wanted: Sequence[str]) -> None:
        if list(features) == list(wanted):
            return
        for feature in wanted:
            if feature not in features:
                owner = "the global features" if name == GLOBAL_ENTITY else f'type "{name}"'
                raise InvalidArgument(
                    f'the filter has the feature "{feature}"; those of {owner} are {features}'
                )
        self.columns[name] = [features.index(feature) for feature in wanted]

    def _keep_columns(self, obs: Observation) -> Observation:
        features, global_features = dict(obs.features), obs.global_features
        for name, columns in self.columns.items():
            if name == GLOBAL_ENTITY:
                if len(global_features):
                    width = len(self.kept_types.global_features)
                    global_features = _take([single_row(global_features)], width, columns)[0]
            elif obs.num_entities(name):
                width = len(self.kept_types.entities[name].features)
                features[name] = _take(features[name], width, columns)
        return replaced(obs, features=features, global_features=global_features)

    def _without_dropped(self, by_type: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in by_type.items() if name not in self._dropped}

    def _retarget_all(self, obs: Observation) -> dict[str, Any]:
        try:
            return {name: self._retarget(obs, name, mask) for name, mask in obs.actions.items()}
        except InvalidObservation:
            if obs.done:  # Nobody acts on a final observation, so its masks need not be valid.
                return {}
            raise

    def _retarget(self, obs: Observation, action: str, mask: Any) -> Any:
        """`mask` for the filtered observation: the same actors and the kept actees, in order."""
        if not hasattr(mask, "actor_types"):
            return mask
        original, mask = mask, without_implied_ids(mask)
        if self._dropped:
            actors = select(obs, self._declared, original, "actor")
            for actor in actors:
                if actor.type in self._dropped:
                    raise InvalidObservation(
                        f'the filter drops the type "{actor.type}", but its entities take the '
                        f'action "{action}"; keep the type, with no features if need be'
                    )
            if hasattr(mask, "actee_types") and actors:
                self._drop_actees(obs, mask, actors)
        for role in ("actor", "actee"):
            if getattr(mask, f"{role}_ids", ()) is None:
                types = getattr(mask, f"{role}_types")
                named = self._declared if types is None else types
                setattr(mask, f"{role}_types", [t for t in named if t not in self._dropped])
        return mask

    def _drop_actees(self, obs: Observation, mask: Any, actors: list[EntityRef]) -> None:
        actees = select(obs, self._declared, mask, "actee")
        kept = [i for i, actee in enumerate(actees) if actee.type not in self._dropped]
        if len(kept) < len(actees):
            if mask.actee_ids is not None:
                mask.actee_ids = [actees[i].id for i in kept]
            if mask.mask is not None:
                rows = _take(mask.mask, len(actees), kept).astype(bool)
                # An actor whose only choices are dropped does not act.
                acts = rows.any(axis=1) | ~np.asarray(mask.mask, bool).any(axis=1)
                if len(rows) == len(actors) and not acts.all():
                    self._keep_actors(obs, mask, list(compress(actors, acts)))
                    rows = rows[acts]
                mask.mask = rows

    def _keep_actors(self, obs: Observation, mask: Any, actors: list[EntityRef]) -> None:
        mask.actor_ids, mask.actor_types = [actor.id for actor in actors], None
        types = [name for name in self._declared if name not in self._dropped]
        if select(obs, types, mask, "actor") != actors:
            raise InvalidObservation(
                "the filter drops all that an actor may select, and the other actors share their "
                "ids with other entities; keep the type, or give each entity an id of its own"
            )


def as_self_filtered(space: ObsSpace, wanted: ObsSpace) -> ObsSpace:
    """The space that a self-filtering environment may show: `wanted`, then the dropped types."""
    types = entity_types(wanted)
    types |= {name: entity for name, entity in entity_types(space).items() if name not in types}
    return plain_obs_space(ObsSpace(wanted.global_features, types, wanted.grids), space)


def _channels_to_keep(
    declared: Mapping[str, Grid], wanted: Mapping[str, Grid]
) -> dict[str, list[int]]:
    channels = {}
    for name, grid in wanted.items():
        if name not in declared:
            raise InvalidArgument(
                f'the filter has the grid "{name}"; the grids are {list(declared)}'
            )
        whole = declared[name]
        if grid.shape[:2] != whole.shape[:2] or not set(grid.channels) <= set(whole.channels):
            raise InvalidArgument(
                f'the filter has the grid "{name}" as {grid}; it can only choose among the '
                f"channels of {whole}"
            )
        if grid.channels != whole.channels:
            channels[name] = list(map(whole.channels.index, grid.channels))
    return channels


def _take(rows: Any, width: int, columns: list[int]) -> Any:
    array = np.asarray(rows)
    if array.shape[1:] != (width,) or array.dtype.kind not in "biufO":
        raise ValueError(f"expected rows of {width} numbers, got {array.dtype} {array.shape}")
    return array[:, columns].astype(np.float32, copy=False)
