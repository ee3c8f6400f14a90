"""Names and values as people write them."""

import re

import pytest
from click.testing import CliRunner

from entity_gym.cli import main
from entity_gym.cli._values import parse_value
from entity_gym.env import AddMetricsWrapper, EnvList
from entity_gym.serialization import Trace
from tests.support.batches import rollout
from tests.support.names import ByEnum


def everything_shown(game, path):
    env = "--env", f"tests.support.names:{game}"
    commands = [
        ("play", *env, "--record", path),
        ("play", *env, "--random"),
        ("record", *env, "--steps", "4", "--append", path),
        ("inspect", path),
        ("replay", path),
        ("check", *env),
    ]
    # With colours, so that click removes no escapes.
    results = [CliRunner().invoke(main, each, "9\n0\n0\n", color=True) for each in commands]
    assert [result.exit_code for result in results] == [0] * len(commands)
    return [re.sub("\x1b\\[[0-9]+m", "", result.output) for result in results]


def test_control_characters_are_shown_escaped(tmp_path):
    *with_names, checked = everything_shown("Unruly", str(tmp_path / "a.trace"))
    assert "".join([*with_names, checked]).replace("\n", "").isprintable()
    assert ["u\\x1b[2J\\nv" in text for text in with_names] == [True, True, False, True, True]
    assert not any("\nv" in text for text in with_names)


def test_members_of_a_string_enum_are_their_values(tmp_path):
    shown = "".join(everything_shown("ByEnum", str(tmp_path / "a.trace")))
    assert ("Name." in shown, "Choose move for unit 0\n  [0] left" in shown) == (False, True)
    with Trace.load(tmp_path / "a.trace") as trace:
        assert {name for sample in trace.samples for name in sample.actions} == {"move"}
    batch = rollout(AddMetricsWrapper(EnvList(ByEnum, 1)), 1)[-1]
    names = {f"{name}" for name in [*batch.features, *batch.action_masks, *batch.metrics]}
    assert names >= {"unit", "move", "score", "entity_count/unit"}


def test_an_array_game_named_by_an_enum_passes_its_checks():
    result = CliRunner().invoke(main, ["check", "--env", "tests.support.names:ArraysByEnum"])
    assert "passed all checks" in result.output


def test_a_line_break_in_an_error_is_shown_escaped():
    result = CliRunner().invoke(main, ["play", "--env", "no\nsuch"])
    assert (result.exit_code, "no\\nsuch" in result.output) == (2, True)


@pytest.mark.parametrize(
    "typed",
    [
        '{"size": [8, -0.5], "hard": true, "map": null}',
        "{'size': (8, -.5), 'hard': True, 'map': None,}",
        " {size: [8, -5e-1], hard: true, map: null}",  # As Windows PowerShell passes the first.
    ],
)
def test_arguments_may_be_json_or_python(typed):
    assert parse_value(typed) == {"size": [8, -0.5], "hard": True, "map": None}


@pytest.mark.parametrize(
    "typed", ["{hard: flase}", "{1: 2}", "{a: {1}}", "{a: b'x'}", "{**a}", "{a: exit()}", "", "{"]
)
def test_other_arguments_are_refused(typed):
    with pytest.raises(ValueError, match="is not a number|must be text|syntax|never closed"):
        parse_value(typed)


@pytest.mark.parametrize("typed", ["Ship#2", "(Ship)", "\xb5"])
def test_a_word_stays_as_typed(typed):
    assert parse_value(typed, words_are_text=True) == typed
