"""Summarize a trace in one pass, as JSON values."""

from collections import Counter, defaultdict
from math import isfinite
from typing import Any

import numpy as np

from entity_gym.env import Metric
from entity_gym.env._internal import GLOBAL_ENTITY, Flat
from entity_gym.errors import TraceFormatError
from entity_gym.ragged._internal import Array, Ints, starts_of
from entity_gym.serialization._internal import (
    Chunks,
    Ledger,
    Reader,
    StoredSamples,
    count_frames,
    follow_episodes,
    header_as_map,
)


def _metric(values: Array) -> Metric:
    if not len(values):
        return Metric()
    with np.errstate(all="ignore"):
        total = float(values.sum(dtype=np.float64))
    return Metric(len(values), total, values.min().item(), values.max().item())


def _spread(metric: Metric) -> dict[str, float] | None:
    return {"mean": metric.mean, "min": metric.min, "max": metric.max} if metric.count else None


def _finite(value: Any) -> Any:
    """`value` with None for each NaN and infinity, which JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not isfinite(value) else value


def _named(frames: Flat, field: str) -> dict[str, Array]:
    return {key[len(field) + 1 :]: a for key, a in frames.items() if key.startswith(f"{field}/")}


class _Statistics:
    def __init__(self, action_space: dict[str, Any]) -> None:
        self._spaces = action_space
        self.frames = 0
        self.episodes = {"complete": 0, "truncated": 0, "incomplete": 0}
        self.returns, self.lengths = Metric(), Metric()
        self.entities: dict[str, Metric] = defaultdict(Metric)
        self.choices: dict[str, Counter[str]] = defaultdict(Counter)
        self.values: dict[str, dict[str, Metric]] = defaultdict(lambda: defaultdict(Metric))

    def add_episodes(self, ledger: Ledger) -> None:
        self.episodes["complete"] += int(ledger.complete.sum())
        self.episodes["truncated"] += int(ledger.truncated.sum())
        self.episodes["incomplete"] += int((~ledger.complete).sum())
        self.returns += _metric(ledger.total[ledger.complete])
        self.lengths += _metric(ledger.length[ledger.complete])

    def add_frames(self, frames: Flat) -> None:
        self.frames += count_frames(frames)
        for name, counts in _named(frames, "features.lengths").items():
            if name != GLOBAL_ENTITY:
                self.entities[name] += _metric(counts)
        for name, values in _named(frames, "actions").items():
            space = self._spaces.get(name)
            if values.dtype.kind == "f":
                for label, column in zip(getattr(space, "labels", []), values.T, strict=False):
                    self.values[name][str(label)] += _metric(column)
                continue
            labels, picks = getattr(space, "index_to_label", []), values.ravel().astype(np.int64)
            if f"select.actees/{name}" in frames:
                labels, picks = list(_named(frames, "features")), _selected_types(frames, name)
            counted = self.choices[name]
            counted.update(dict.fromkeys(map(str, getattr(space, "index_to_label", [])), 0))
            for index, times in zip(*np.unique(picks, return_counts=True), strict=True):
                counted[str(labels[index] if 0 <= index < len(labels) else index)] += int(times)


def _selected_types(frames: Flat, name: str) -> Ints:
    """For each choice of a select-entity action, the position of its actee's type."""
    picks, choosers = frames[f"actions/{name}"], frames[f"actions.lengths/{name}"]
    actees, offered = frames[f"select.actees/{name}"], frames[f"select.actees.lengths/{name}"]
    if not len(picks):
        return np.empty(0, np.int64)
    forms = {(array.shape[1], array.dtype.kind) for array in (picks, actees)}
    if forms != {(1, "i")} or ((picks[:, 0] < 0) | (picks[:, 0] >= offered.repeat(choosers))).any():
        raise TraceFormatError(f'the action "{name}" selects an entity that was not offered')
    entities = actees[starts_of(offered).repeat(choosers) + picks[:, 0], 0]
    types, end = np.zeros(len(picks), np.int64), np.zeros(len(picks), np.int64)
    for counts in _named(frames, "features.lengths").values():
        end += counts.repeat(choosers)
        types += entities >= end
    return types


def summarize(reader: Reader, progress_bar: bool) -> dict[str, Any]:
    header = reader.headers[0]
    statistics = _Statistics(header.action_space or {})
    chunks = Chunks(StoredSamples(reader), progress_bar)
    for parts, _, over in follow_episodes(chunks, header.subsample, "Reading"):
        statistics.add_episodes(over)
        for frames in parts:
            statistics.add_frames(frames)
    continuous = {
        name: {label: _spread(metric) for label, metric in columns.items()}
        for name, columns in statistics.values.items()
    }
    runs = [
        {"env_name": h.env_name, "env_kwargs": h.env_kwargs, "seed": h.seed} for h in reader.headers
    ]
    summary = {
        "version": reader.version,
        "bytes": reader.source.size,
        **header_as_map(header),
        "appended_runs": runs[1:],
        "samples": reader.starts[-1],
        "frames": statistics.frames,
        "episodes": statistics.episodes,
        "returns": _spread(statistics.returns),
        "lengths": _spread(statistics.lengths),
        "entity_counts": {name: _spread(metric) for name, metric in statistics.entities.items()},
        "action_frequencies": dict(statistics.choices),
        "continuous_actions": continuous,
        "damage": None if reader.damage is None else reader.damage._asdict(),
    }
    return dict(_finite(summary))
