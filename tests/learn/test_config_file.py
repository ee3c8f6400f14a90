import os
from dataclasses import replace
from pathlib import Path

import pytest

pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.learn import Config, load_policy
from entity_gym.learn._config_file import configured, write_config
from tests.learn.support import same_weights
from tests.learn.test_commands import SMALL, run

START = f"train --env FloorIsLava --out a --steps 32 {SMALL}"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def config_in(path):
    return configured(Config(), path, {})[0]


def test_the_file_of_a_run_repeats_it():
    # The example's own setting is not None.
    run(f"{START} --seed 3 --set relative_to=None")
    run("train --env FloorIsLava --out b --config a/config.toml")
    first, second = load_policy("a"), load_policy("b")
    assert first.config == second.config == config_in("b/config.toml")
    assert same_weights(first, second)


@pytest.mark.parametrize("name", ["false", 'a "b" \\ #', "\n\t\0\x7f", "é😀"])
def test_any_name_is_read_back(name):
    config = Config(relative_to=name, position_features=(name,), learning_rate=1e-7, steps=10**12)
    write_config(config, Path("config.toml"), None)
    assert config_in("config.toml") == config


def test_options_override_a_file_from_notepad_which_overrides_the_example():
    Path("my.toml").write_bytes(
        b"\xef\xbb\xbfgamma = 0.5 # Short.\r\nclip = 0.3\r\nsteps = 1e6\r\n"
    )
    run(f"{START} --config my.toml --set clip=0.1")
    config = load_policy("a").config
    assert (config.gamma, config.clip, config.steps) == (0.5, 0.1, 32)
    assert config.minibatch_size == Config.for_env("FloorIsLava").minibatch_size


def test_clone_reads_and_writes_the_file():
    Path("my.toml").write_text("width = 8\nseed = 1")
    run("record --env Xor --steps 8 trace")
    run("clone trace --out a --epochs 1 --config my.toml --seed 2")
    assert config_in("a/config.toml") == load_policy("a").config
    assert config_in("a/config.toml") == Config.for_env("Xor", width=8, seed=2)


def test_a_resumed_run_updates_its_own_file_and_keeps_an_edited_one():
    path = Path("a/config.toml")
    run(START)
    run("train --out a --resume --steps 64")
    assert config_in(path).steps == 64
    assert not Path("a/config.toml.1").exists()

    path.write_text(edited := path.read_text().replace("steps = 64", "steps = 96 # Longer."))
    run("train --out a --resume --config a/config.toml")
    assert (load_policy("a").config.steps, path.read_text()) == (96, edited)

    with pytest.warns(RuntimeWarning, match="now in .*config.toml.1"):
        write_config(longer := replace(config_in(path), steps=128), path, config_in(path))
    assert (config_in(path), Path("a/config.toml.1").read_text()) == (longer, edited)


@pytest.mark.filterwarnings("default:.*held data")
@pytest.mark.parametrize("text", [b"gamma = 0.5", b"[server]\nport = 1", b"\xff"])
def test_a_new_run_sets_aside_a_file_that_was_there(text):
    os.mkdir("a")
    Path("a/config.toml").write_bytes(text)
    assert "config.toml.1" in run(START)
    assert Path("a/config.toml.1").read_bytes() == text
    assert config_in("a/config.toml") == load_policy("a").config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, 'cannot read "my.toml"'),
        ("gamma = 0.9".encode("utf-16"), "save it as UTF-8"),
        (b"\nrelative_to = None", "not valid TOML: Invalid value (at line 2"),
        (b"[ppo]\ngamma = 0.9", "has a table [ppo]"),
        (b"gama = 0.9", 'in "my.toml": there is no setting "gama"; did you mean "gamma"'),
        (b"gamma = false", 'in "my.toml": gamma must be a number'),
        (b"gamma = nan", "gamma must be from 0 to 1"),
        (b"steps = 2020-01-01", "steps must be an integer"),
    ],
)
def test_a_bad_file_is_explained_and_writes_nothing(text, message):
    if text is not None:
        Path("my.toml").write_bytes(text)
    assert message in run("train --env Xor --out a --config my.toml", 2)
    assert not Path("a").exists()
