"""The metrics of a run. Training does not depend on what people do to them."""

import re
import shutil
import sys
from dataclasses import replace

import pytest

pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from matplotlib.figure import Figure

from entity_gym.env import EnvList
from entity_gym.learn import Config, _log, _run, train
from entity_gym.learn._log import Log
from tests.learn.support import TINY, Hunt, metrics_of

CONFIG = Config(**TINY, steps=64)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    train(EnvList(Hunt, 8), CONFIG, folder := tmp_path_factory.mktemp("run"))
    return folder


@pytest.fixture
def table(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run") / "metrics.csv"


def resume(table):
    train(EnvList(Hunt, 8), replace(CONFIG, steps=96), table.parent, resume=True)
    return metrics_of(table.parent)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").replace("\n", "\r"),
        lambda text: "".join(f'"{line}"\n'.replace(",", '","') for line in text.splitlines()),
        lambda text: text.rstrip(),
        lambda text: text + ",,,\n\n",
        lambda text: text + "9",
        lambda text: text.replace(",", ", ") + "  \n",
    ],
    ids=["Excel", "German", "tabs", "quotes", "no last newline", "empty rows", "killed", "spaces"],
)
def test_a_table_that_a_spreadsheet_saved_keeps_its_rows(table, save):
    before = metrics_of(table.parent)
    table.write_bytes(save(table.read_text()).encode())
    *kept, new = resume(table)
    assert (kept, new["steps"]) == (before, 96)


@pytest.mark.parametrize(
    "text",
    [
        b"steps,a\n\xff\n",
        b"steps,a\n\0\0\n",
        b"other\n1\n",
        b"steps,note\n32,good run\n",
        b"steps,a\n32,1,2\n",
        b"steps,a\n64,1\n32,1\n",
        b"steps;a\n1.024;1\n",
        b"steps;a\n1.000;0,5\n2.000;1.250\n",
    ],
)
def test_any_other_table_is_set_aside(table, text):
    table.write_bytes(text)
    with pytest.warns(RuntimeWarning, match="now in .*metrics.csv.1"):
        assert [row["steps"] for row in resume(table)] == [96]
    assert table.with_suffix(".csv.1").read_bytes() == text


def test_a_table_that_cannot_be_written_catches_up_later(tmp_path):
    log, table = Log(tmp_path), tmp_path / "metrics.csv"
    table.mkdir()
    with pytest.warns(RuntimeWarning, match='cannot write ".*metrics.csv"'):
        log.append({"steps": 1})
    log.append({"steps": 2})
    table.rmdir()
    log.close()
    assert metrics_of(tmp_path) == [{"steps": 1}, {"steps": 2}]


def test_a_table_that_is_edited_during_training_is_set_aside(tmp_path):
    log, table = Log(tmp_path), tmp_path / "metrics.csv"
    log.append({"steps": 1})
    table.write_text("my own notes")
    with pytest.warns(RuntimeWarning, match="held data"):
        log.append({"steps": 2})
    assert metrics_of(tmp_path) == [{"steps": 1}, {"steps": 2}]
    assert table.with_suffix(".csv.1").read_text() == "my own notes"


def events_of(folder):
    """What TensorBoard's own reader finds: by name, the steps and the values."""
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    events = reader.EventAccumulator(str(folder)).Reload()
    return {
        name: [(each.step, each.value) for each in events.Scalars(name)]
        for name in events.Tags()["scalars"]
    }


def test_tensorboard_reads_what_the_table_holds(table):
    rows = resume(table)
    assert events_of(table.parent) == {
        name: [(row["steps"], pytest.approx(row[name])) for row in rows]
        for name in rows[0].keys() - {"steps"}
    }


@pytest.mark.parametrize(("saved", "kept"), [(0, []), (1, [(1, 1)])])
def test_tensorboard_forgets_the_updates_that_a_kill_lost(tmp_path, saved, kept):
    killed, resumed = Log(tmp_path), Log(tmp_path)
    for steps in (1, 2, 3):
        killed.append({"steps": steps, "loss": 1})
    assert events_of(tmp_path) == {"loss": [(1, 1), (2, 1), (3, 1)]}
    resumed.resume(saved)
    resumed.append({"steps": 2, "loss": 5})
    assert events_of(tmp_path) == {"loss": [*kept, (2, 5)]}


def test_without_tensorboard_there_are_no_events(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    Log(tmp_path).append({"steps": 1})
    assert [path.name for path in tmp_path.iterdir()] == ["metrics.csv"]


def test_a_broken_tensorboard_is_one_warning(tmp_path, monkeypatch):
    pytest.importorskip("tensorboard")
    monkeypatch.setitem(sys.modules, "entity_gym.learn._events", None)
    log = Log(tmp_path)
    with pytest.warns(RuntimeWarning, match="cannot write .*tfevents"):
        log.append({"steps": 1})
    log.append({"steps": 2})
    assert metrics_of(tmp_path) == [{"steps": 1}, {"steps": 2}]


def test_the_curve_is_redrawn_while_training(tmp_path, monkeypatch):
    def curve_at(seconds):
        monkeypatch.setattr(_log, "monotonic", lambda: seconds)
        log.append({"steps": seconds, "mean_return": seconds**2})
        return curve.read_bytes() if curve.exists() else None

    monkeypatch.setattr(_log, "monotonic", lambda: 0)
    log, curve = Log(tmp_path), tmp_path / "curve.png"
    assert curve_at(1) is None
    first = curve_at(11)
    assert first.startswith(b"\x89PNG")
    assert curve_at(12) == first
    assert curve_at(30) != first


def test_the_curve_shows_the_wins_against_fixed_opponents_alone(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    log = Log(tmp_path)
    log.append({"steps": 1, "mean_return": -2, "wins/$bot$": 0.25, "wins/past": 0.5})
    log.append({"steps": 2, "mean_return": 3, "wins/$bot$": 0.75, "wins/test random": 1})
    log.close()
    returns, wins = figures[-1].axes
    assert [line.get_xydata().tolist() for line in returns.lines] == [[[1, -2], [2, 3]]]
    assert [line.get_xydata().tolist() for line in wins.lines] == [[[1, 0.25], [2, 0.75]], [[2, 1]]]
    labels = [(text.get_text(), text.get_parse_math()) for text in wins.get_legend().get_texts()]
    assert labels == [("$bot$", False), ("test random", False)]


def test_the_rate_of_a_resumed_run_counts_only_its_own_samples(table, capsys, monkeypatch):
    before = metrics_of(table.parent)[-1]["seconds"]

    class Slow(Hunt):
        def act(self, actions):
            monkeypatch.setattr(_run, "monotonic", lambda: 2)
            return super().act(actions)

    monkeypatch.setattr(_run, "monotonic", lambda: 0)
    config = replace(CONFIG, steps=96)
    train(EnvList(Slow, 8), config, table.parent, resume=True, progress_bar=True)
    assert ", 16 samples/s" in capsys.readouterr().err
    assert metrics_of(table.parent)[-1]["seconds"] == pytest.approx(before + 2, abs=0.01)


def test_the_bar_in_a_terminal_shows_the_rate(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    train(EnvList(Hunt, 8), CONFIG, progress_bar=True)
    assert re.search(r"100%.*\dk? samples/s", capsys.readouterr().err)
