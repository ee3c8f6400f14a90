import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.env import EnvList
from entity_gym.learn import Config, load_policy, train
from entity_gym.learn._checkpoint import Checkpoint
from tests.learn.support import TINY, Hunt, metrics_of, same_weights

CONFIG = Config(**TINY, steps=96)


def test_the_callback_gets_the_policy_and_its_own_copy_of_each_row(tmp_path):
    policies, rows = [], []

    def callback(policy, row):
        policies.append(policy)
        rows.append(dict(row))
        row.clear()
        return "only True stops a run"

    policy = train(EnvList(Hunt, 8), CONFIG, tmp_path, callback=callback)
    assert policies == [policy] * 3
    assert metrics_of(tmp_path) == [pytest.approx(row) for row in rows]


def test_true_ends_a_run_that_can_be_resumed(tmp_path):
    policy = train(EnvList(Hunt, 8), CONFIG, tmp_path, callback=lambda _, row: row["steps"] == 64)
    assert Checkpoint.load(tmp_path).steps == 64
    assert same_weights(policy, load_policy(tmp_path))
    train(EnvList(Hunt, 8), out=tmp_path, resume=True)
    assert [row["steps"] for row in metrics_of(tmp_path)] == [32, 64, 96]


def test_a_comparison_in_numpy_also_ends_a_run(tmp_path):
    train(EnvList(Hunt, 8), CONFIG, tmp_path, callback=lambda _, row: np.mean([row["steps"]]) > 50)
    assert Checkpoint.load(tmp_path).steps == 64


def test_an_error_in_the_callback_keeps_the_update(tmp_path):
    with pytest.raises(KeyError, match="typo"):
        train(EnvList(Hunt, 8), CONFIG, tmp_path, callback=lambda _, row: row["typo"])
    assert Checkpoint.load(tmp_path).steps == 32
