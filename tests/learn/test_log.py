"""Training does not depend on what people do to its metrics."""

import shutil
from dataclasses import replace

import pytest

pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.env import EnvList
from entity_gym.learn import Config, train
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
