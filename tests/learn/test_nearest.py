"""The choice of the entities that a viewer sees one by one."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.learn import _pairs
from entity_gym.learn._rows import Rows

# On both sides of each limit: none, the most that are seen, and the widths of the groups.
COUNTS = [0, 1, 4, 5, 33, 32, 70, 3, 0]
VIEWERS = [1, 2, 1, 3, 2, 0, 4, 1, 1]


@pytest.mark.parametrize("at_a_time", [1, 1 << 17])
@pytest.mark.parametrize("layout", ["ragged", "dense"])
@pytest.mark.parametrize("most", [1, 4, 40, 100])
def test_it_agrees_with_brute_force_and_ties_go_to_the_first(monkeypatch, most, layout, at_a_time):
    monkeypatch.setitem(_pairs._DISTANCES_AT_A_TIME, "cpu", at_a_time)
    rng = np.random.default_rng(0)
    if layout == "dense":
        filled = rng.permuted(np.arange(70) < np.array(COUNTS)[:, None], axis=1)
        entities = Rows.dense(torch.zeros(filled.shape), torch.tensor(filled))
        own = [70 * slot + np.flatnonzero(flags) for slot, flags in enumerate(filled)]
    else:
        entities = Rows(torch.zeros(sum(COUNTS)), torch.tensor(COUNTS))
        own = np.split(np.arange(sum(COUNTS)), np.cumsum(COUNTS)[:-1])
    viewers = Rows(torch.zeros(sum(VIEWERS)), torch.tensor(VIEWERS))
    # A small board, so that most distances are tied.
    position, extent = (
        rng.integers(7, size=(2, len(entities))),
        rng.random((2, len(entities))) < 0.2,
    )
    eyes = rng.integers(7, size=(2, len(viewers)))

    where = (torch.tensor(each, dtype=torch.float32) for each in (position, extent))
    pairs = _pairs.nearest(entities, *where, viewers, torch.tensor(eyes).float(), most)

    filled = torch.ones(len(pairs), dtype=torch.bool) if pairs.filled is None else pairs.filled
    for viewer, slot in enumerate(np.repeat(range(len(VIEWERS)), VIEWERS)):
        gaps = (abs(position - eyes[:, [viewer]]) - extent).clip(min=0)
        by_distance = own[slot][(gaps**2).sum(0)[own[slot]].argsort(kind="stable")]
        found = pairs.values[(pairs.slots == viewer) & filled]
        assert found.tolist() == sorted(by_distance[:most])
