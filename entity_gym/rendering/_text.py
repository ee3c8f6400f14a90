"""Show spaces and observations as lines of text."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from entity_gym._util import printable
from entity_gym.env import ActionSpace, Entity, Grid, Observation, ObsSpace, SelectEntityActionSpace
from entity_gym.env._internal import CONTINUOUS_SPACES, GLOBAL_ENTITY, GLOBAL_SPACES, given_ids
from entity_gym.rendering._board_text import board_lines, listed
from entity_gym.rendering._places import shown_types
from entity_gym.rendering._scene import Sprite, number, scene_of
from entity_gym.rendering._view import Bounds


def named_numbers(values: Mapping[str, float]) -> str:
    return ", ".join(f"{printable(name)}={number(value)}" for name, value in values.items())


def named_features(sprite: Sprite) -> str:
    return printable(", ".join(f"{printable(key)}={text}" for key, text in sprite.texts.items()))


def describe_spaces(obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> list[str]:
    lines = []
    for name, entity in shown_types(obs_space).items():
        owner = "Global features" if name == GLOBAL_ENTITY else f"Entity {printable(name)}"
        lines.append(f"{owner}: {', '.join(entity.features) or '(no features)'}")
        lines += [*_describe_geometry(entity), *_describe_categories(entity)]
    for name, grid in obs_space.grids.items():
        size = f"{grid.width} wide, {grid.height} high"
        lines.append(f"Grid {printable(name)} ({size}): {', '.join(grid.channels)}")
        lines += _describe_categories(grid)
    if obs_space.bounds:
        left, bottom, right, top = map(number, obs_space.bounds)
        lines.append(f"Bounds: left {left}, bottom {bottom}, right {right}, top {top}")
    for action, space in action_space.items():
        name = printable(action)
        if isinstance(space, SelectEntityActionSpace):
            lines.append(f"Select entity {name}")
            continue
        if isinstance(space, CONTINUOUS_SPACES):
            kind, parts = "continuous", describe_dimensions(space.labels, space.low, space.high)
        else:
            kind, parts = "categorical", ", ".join(map(printable, space.index_to_label))
        kind = f"global {kind}" if isinstance(space, GLOBAL_SPACES) else kind
        lines.append(f"{kind.capitalize()} {name}: {parts}")
    return lines


def describe_dimensions(labels: list[str], lows: list[float], highs: list[float]) -> str:
    bounded = zip(map(printable, labels), map(number, lows), map(number, highs), strict=True)
    return ", ".join(f"{label} from {low} to {high}" for label, low, high in bounded)


def _describe_geometry(entity: Entity) -> list[str]:
    hints = {"position": entity.position, "heading": entity.heading, "extent": entity.extent}
    parts = {hint: f"{hint} {', '.join(names)}" for hint, names in hints.items() if names}
    if entity.anchor is not None:
        parts["position"] += f" from the anchor {entity.anchor}"
    return [f"  {'; '.join(parts.values())}"] if parts else []


def _describe_categories(owner: Entity | Grid) -> Iterator[str]:
    for name, labels in (owner.categories or {}).items():
        yield f"  {name} is one of {', '.join(labels)}"


def describe_entities(
    obs: Observation, space: ObsSpace, bounds: Bounds | None, actor_types: Collection[str]
) -> list[str]:
    """The global features, a table for each type that has visible entities, and the boards.

    On the board, entities of `actor_types` carry their row, by which prompts and actions name them.
    """
    scene = scene_of(obs, space, bounds)
    lines = [f"Global: {named_features(s)}" for s in scene.sprites if s.type == GLOBAL_ENTITY]
    for name, entity in shown_types(space).items():
        shown = [sprite for sprite in scene.sprites if sprite.type == name != GLOBAL_ENTITY]
        if shown:
            ids = given_ids(obs, name)
            rows = [[name, *entity.features, *([] if ids is None else ["id"])]]
            for sprite in shown:
                rows.append([str(sprite.row), *(sprite.texts[f] for f in entity.features)])
                rows[-1] += [] if ids is None else [printable(ids[sprite.row])]
            lines += table(rows)
    counts = Counter(sprite.type for sprite in scene.sprites if sprite.position)
    numbered = [name for name in actor_types if counts[name] > 1]
    groups = list(dict.fromkeys(group for each in scene.legends.values() for group in each))
    for board in scene.boards:
        if board.maps or board.sprites:
            names = ", ".join(each.name for each in board.maps)
            lines += ["", f"Grid {names}"] if len(scene.boards) > 1 else [""]
            lines += board_lines(board, numbered, groups)
    anchored = {name for name, entity in shown_types(space).items() if entity.anchor}
    if adrift := [
        f"{s.type} {s.row}" for s in scene.sprites if s.type in anchored and not s.position
    ]:
        lines.append(f"  no place without their anchor: {listed(adrift, ', ')}")
    return lines


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
