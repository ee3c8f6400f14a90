"""Take the hidden entities out of an observation."""

from copy import copy
from itertools import compress
from typing import Any

import numpy as np

from entity_gym._util import counted
from entity_gym.env._implied_ids import ImpliedIds, are_given, ids_or_default
from entity_gym.env.common import EntityID
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Bools

#: By type, the id of each entity and whether it is visible.
_Entities = dict[str, list[tuple[EntityID, bool]]]


def visible_part(obs: Any) -> dict[str, Any]:
    """The attributes of an observation that mention entities, for the visible ones alone."""
    features, actions = _editable(obs.features), _editable(obs.actions)
    ids, visible = dict(obs.ids), dict(obs.visible)
    entities: _Entities = {}
    for name, rows in obs.features.items():
        if rows is not None:
            keep = _flags(name, obs.visible.get(name), len(rows))
            ids[name], visible[name] = ids_or_default(ids.get(name), name, len(rows)), keep[keep]
            entities[name] = list(zip(ids[name], keep.tolist(), strict=False))
            if not keep.all():
                features[name], ids[name] = _kept(rows, keep), _kept(ids[name], keep)
    for name, mask in obs.actions.items():
        if hasattr(mask, "actor_ids"):
            actions[name] = _visible_mask(name, mask, entities)
    return {"features": features, "ids": ids, "visible": visible, "actions": actions}


def _editable(by_name: Any) -> Any:
    """A copy, of the same class if it is a kind of dict."""
    return copy(by_name) if isinstance(by_name, dict) else dict(by_name)


def _flags(name: str, given: Any, rows: int) -> Bools:
    flags = np.ones(rows, np.bool_) if given is None else np.asarray(given, np.bool_).ravel()
    if len(flags) != rows:
        raise InvalidObservation(
            f'visible: type "{name}" has {counted(rows, "row")} but {counted(len(flags), "flag")}'
        )
    return flags


def _kept(values: Any, keep: Any) -> Any:
    return values[keep] if isinstance(values, np.ndarray) else list(compress(values, keep))


def _visible_mask(name: str, mask: Any, entities: _Entities) -> Any:
    mask = copy(mask)
    actors, acts = _named(name, mask, "actor", entities)
    if not hasattr(mask, "actee_ids"):
        if not acts.all():
            _keep(mask, "actor", acts)
            if getattr(mask, "mask", None) is not None:
                mask.mask = _kept(mask.mask, acts)
        return mask
    _, seen = _named(name, mask, "actee", entities)
    if not (len(acts) and len(seen)) or (acts.all() and seen.all()):
        _keep(mask, "actor", acts)
        _keep(mask, "actee", seen)
        return mask
    given = mask.mask
    allowed = np.ones((len(acts), len(seen)), np.bool_) if given is None else np.array(given, bool)
    # An actor that may select only hidden entities has no choice left.
    has_choice = acts & allowed[:, seen].any(axis=1)
    if np.array_equal(has_choice, acts):
        _keep(mask, "actor", acts)
    else:
        mask.actor_ids, mask.actor_types = _kept(actors, has_choice), None
    _keep(mask, "actee", seen)
    mask.mask = None if given is None else allowed[has_choice][:, seen]
    return mask


def _named(name: str, mask: Any, role: str, entities: _Entities) -> tuple[list[EntityID], Bools]:
    """The ids of a mask's actors or actees (`role`), and whether each is visible."""
    ids, types = getattr(mask, f"{role}_ids"), getattr(mask, f"{role}_types")
    if are_given(ids):
        hidden = {each for pairs in entities.values() for each, flag in pairs if not flag}
        return list(ids), np.array([each not in hidden for each in ids], np.bool_)
    if types is None:
        types = [each for each, pairs in entities.items() if pairs]
        if len(types) > 1 and getattr(mask, "mask", None) is not None:
            raise InvalidObservation(
                f'action "{name}" has a mask for all entities, whose order only the space knows; '
                f"give it {role}_types"
            )
    pairs = [pair for each in types for pair in entities.get(each, ())]
    return [each for each, _ in pairs], np.array([flag for _, flag in pairs], np.bool_)


def _keep(mask: Any, role: str, keep: Bools) -> None:
    """Types need no change: they name whichever entities are left."""
    ids = getattr(mask, f"{role}_ids")
    if ids is not None and not keep.all():
        kept = _kept(ids, keep)
        setattr(mask, f"{role}_ids", kept if are_given(ids) else ImpliedIds(kept))
