import io
import re

import numpy as np
import pytest

from entity_gym.env import (
    CategoricalAction,
    CategoricalActionMask,
    ContinuousActionMask,
    Entity,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionMask,
    ObsSpace,
    SelectEntityAction,
    SelectEntityActionMask,
    action_index_to_actions,
)
from entity_gym.errors import InvalidArgument
from entity_gym.rendering import render_observation
from entity_gym.runner import Agent, CliRunner, print_obs
from tests.support.batches import choices
from tests.support.games import (
    MOVE,
    PICK,
    PUSH,
    SPACE,
    TILT,
    Relay,
    Scripted,
    events,
    obs,
)


@pytest.fixture
def session(monkeypatch, capsys, tmp_path):
    """Play with typed text. Gives the screen and what the environment received."""

    def run(shown, typed, actions=MOVE, agent=None, space=SPACE, **options):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        script = [shown, obs(done=True, reward=1.5, global_features=shown.global_features)] * 2
        script.append(shown)
        CliRunner(Scripted([script], space, actions, tmp_path), agent).run(**options)
        return capsys.readouterr().out, events(tmp_path, 0)

    return run


MASKED = obs(1, actions={"Move": CategoricalActionMask(mask=[[1, 0, 1]])})
PROMPT = "Choose Move for A 0\n  [0] a  [2] c\n"


@pytest.mark.parametrize(
    ("typed", "reason"),
    [(word, "is not a choice") for word in ("abc", "99", "-1", "", "1.0")]
    + [(word, "is masked") for word in ("1", "B")],
)
def test_a_bad_answer_gets_the_reason_and_the_same_prompt(session, typed, reason):
    screen, [actions] = session(MASKED, f"{typed}\n2\n")
    assert (screen.count(PROMPT), reason in screen, actions["Move"].labels) == (2, True, ["c"])


@pytest.mark.parametrize("typed", ["2\n", "c", "  C \r\n", "\ufeff2\r\n"])
def test_numbers_and_labels(session, typed):
    screen, [actions] = session(MASKED, typed)
    assert actions["Move"].labels == ["c"]
    assert "Step 0" in screen
    assert "Step 1\nReward: 1.5\nTotal: 1.5" in screen


WORDS = {"Go": GlobalCategoricalActionSpace(["Down", "Defuse", "up", "upper", "quiet", "gate 12"])}


@pytest.mark.parametrize(
    ("typed", "chosen", "reason"),
    [
        ("DE", ["Defuse"], ""),
        ("up", ["up"], ""),
        ("qu", ["quiet"], ""),
        ("q", [], ""),
        ("u", [], "fits several"),
        ("d", [], "fits several"),
        ("do", [], '"Down" is masked'),
        ("gate 1", [], "is not a choice"),
        ("()", [], "is not a choice"),
        ("\x1b[A", [], r"'\x1b[A' is not a choice"),
    ],
)
def test_the_first_letters_of_one_label_are_enough(session, typed, chosen, reason):
    shown = obs(actions={"Go": GlobalCategoricalActionMask([0, 1, 1, 1, 1, 1])})
    screen, given = session(shown, f"{typed}\n", WORDS)
    assert [actions["Go"].label for actions in given] == chosen
    assert reason in screen


def test_enter_takes_the_only_legal_choice(session):
    shown = obs(1, actions={"Move": CategoricalActionMask(mask=[[0, 0, 1]])})
    screen, [actions] = session(shown, "\n")
    assert ("(Enter: c) > " in screen, actions["Move"].labels) == (True, ["c"])


def test_labels_that_are_numbers_are_not_mistaken_for_indices(session):
    space = {"Vote": GlobalCategoricalActionSpace(["1", "2", "q"])}
    shown = obs(actions={"Vote": GlobalCategoricalActionMask()})
    screen, given = session(shown, "1\nq\n", space, restart=True)
    assert "[1]  [2]  [q]" in screen
    assert [actions["Vote"].label for actions in given] == ["1", "q"]


@pytest.mark.parametrize(("typed", "actee"), [("0", ("A", 7)), ("2", "boss"), (" BOSS", "boss")])
def test_a_menu_of_actees(session, typed, actee):
    mask = SelectEntityActionMask(["boss"], mask=[[1, 0, 1]])
    shown = obs(2, 1, ids={"A": [("A", 7), ("A", 8)], "B": ["boss"]}, actions={"Pick": mask})
    screen, [actions] = session(shown, f"1\n3\n{typed}\n", PICK)
    assert screen.count("  [0] ('A', 7) x=0, y=10\n  [2] boss B z=20\n") == 3
    assert actions["Pick"] == SelectEntityAction(["boss"], [actee])


def test_continuous_answers(session):
    shown = obs(1, actions={"Push": ContinuousActionMask(), "Tilt": GlobalContinuousActionMask()})
    screen, [actions] = session(shown, "abc\n1\nnan 1\n9 1\n-0.5, 2\n1\n", PUSH | TILT)
    assert (screen.count("is not one number"), screen.count("dx must be from -1 to 1")) == (3, 1)
    assert (actions["Push"].values.tolist(), actions["Tilt"].values.tolist()) == ([[-0.5, 2]], [1])


@pytest.mark.parametrize("typed", ["", "q\n0\n", "QUIT\n0\n"])
def test_quitting(session, typed):
    screen, given = session(MASKED, typed, restart=True)
    assert (given, "Step 1" in screen) == ([], False)


def test_a_step_without_actors_waits_for_enter(session):
    screen, given = session(obs(1), "\n")
    assert ("Nobody acts" in screen, len(given)) == (True, 1)


def test_hidden_entities_are_not_shown(session):
    fields = {"features": {"A": [[1, 2], [777, 888]]}, "ids": {"A": ["open", "secret"]}}
    shown = obs(**fields, visible={"A": [1, 0]}, actions={"Pick": SelectEntityActionMask(["open"])})
    screen, [actions] = session(shown, "1\n", PICK)
    assert not any(word in screen for word in ("777", "888", "secret"))
    assert actions["Pick"].actees == ["secret"]
    alone = obs(features={"A": [[1, 2]]})
    assert np.array_equal(render_observation(shown, SPACE), render_observation(alone, SPACE))


def test_enter_accepts_the_agents_choice(session):
    class Advisor(Agent):
        def act(self, obs):
            probs = np.array([[0.25, 0, 0.75]])
            return {"Move": CategoricalAction([("A", 0)], np.array([2]), list("abc"), probs)}, 0.5

    screen, [actions] = session(MASKED, "\n", agent=Advisor())
    assert "Predicted return: 0.5" in screen
    assert "[0] a 25%  [2] c 75%\n(Enter: c)" in screen
    assert actions["Move"].labels == ["c"]


def test_the_table_and_the_board_have_y_up(session):
    space = ObsSpace(["x", "y"], {"A": Entity(["x", "y"])})
    shown = obs(features={"A": [[1, 1], [2, 0], [2, 0]]}, global_features=[0, 0])
    screen, _ = session(shown, "", space=space)
    assert "Global: x=0, y=0\nA  x  y\n0  1  1\n" in screen
    assert "   1  . . A . .\n   0  . @ . * .\n  -1  . . . . .\n        0   2\n" in screen


PLACED = ObsSpace(entities={"A": Entity(["x", "y"]), "B": Entity(["x", "y"])})


def test_the_board_numbers_the_entities_that_the_prompts_name(session):
    features = {"A": [[2, 1], [1, 1]], "B": [[1, 2], [2, 2]]}
    shown = obs(features=features, actions={"Move": CategoricalActionMask(actor_types=["A"])})
    screen, _ = session(shown, "", space=PLACED)
    assert "  2  .  B  B  .\n  1  .  A1 A0 .\n  0  .  .  .  .\n     0  1  2  3\n" in screen


def test_print_obs_takes_a_filter_without_the_actors(capsys):
    features = {"A": [[2, 1]], "B": [[1, 2]]}
    shown = obs(features=features, actions={"Move": CategoricalActionMask(actor_types=["A"])})
    print_obs(0, shown, 0, ObsSpace(entities={"B": Entity(["x", "y"])}))
    assert "  2  . B .\n" in capsys.readouterr().out


def test_the_board_only_grows_until_it_would_lose_its_cells(monkeypatch, capsys, tmp_path):
    steps = [[[1, 1], [4, 2]], [[1, 1]], [[1, 5]], [], [[101, 1]]]
    script = [obs(features={"A": cells}, done=cells is steps[-1]) for cells in steps]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 4))
    CliRunner(Scripted([script], PLACED, MOVE, tmp_path)).run()
    assert re.findall(r"x (\d+) to (\d+), y 0 to (\d+)", capsys.readouterr().out) == [
        ("0", "5", "3"),
        ("0", "5", "3"),
        ("0", "5", "6"),
        ("100", "102", "2"),
    ]


def test_entities_that_start_on_whole_numbers_are_not_kept_to_cells(monkeypatch, capsys, tmp_path):
    script = [
        obs(features={"A": [[0, 0], [1, 1]]}),
        obs(features={"A": [[0, 0], [0.4, 0]]}, done=True),
    ]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    CliRunner(Scripted([script], PLACED, MOVE, tmp_path)).run()
    assert ". A . A ." in capsys.readouterr().out.partition("Step 1")[2]


def test_the_picture_has_y_up():
    space = ObsSpace(entities={"A": Entity(["x", "y"])})
    empty, image = (
        render_observation(obs(features={"A": cells}), space, (0, 0, 1, 1), 64)
        for cells in ([], [[0, 1], [9, 9], [np.nan, 0]])
    )
    changed = np.argwhere((image != empty).any(axis=2))
    assert changed.mean(axis=0).tolist() == pytest.approx([15.5, 15.5])


def test_one_person_plays_against_an_agent(monkeypatch, capsys):
    class Steady(Agent):
        def act(self, obs):
            return action_index_to_actions(
                SPACE, MOVE, {"Move": choices([1] * len(obs.actions))}, obs
            ), 0

    class Watched(Relay):
        def act(self, actions):
            moves.append([each["Move"].labels for each in actions])
            return super().act(actions)

    moves = []
    monkeypatch.setattr("sys.stdin", io.StringIO("\n\nc\n\n"))
    CliRunner(Watched(), player=2, opponent=Steady()).run()
    assert moves == [[["b"], [], []], [[], ["b"], []], [[], [], ["c"]], [[], [], []]]
    assert "Total reward: 6" in capsys.readouterr().out
    with pytest.raises(InvalidArgument, match="player must be 0 to 2, got 3"):
        CliRunner(Relay(), player=3)


@pytest.mark.parametrize("hidden", [0, 1, 2, 3])
@pytest.mark.parametrize(
    ("ids", "typed", "chosen"), [([2, 7, 9], "2", 2), ([0, 1, 5], "5", 5), (list("xyz"), "1", "y")]
)
def test_a_key_means_the_same_whatever_is_hidden(session, hidden, ids, typed, chosen):
    flags = [False] * (hidden // 2) + [True] * 3 + [False] * (hidden - hidden // 2)
    visible, others = iter(ids), iter([11, 12, 13])
    shown = obs(
        len(flags),
        1,
        ids={"A": [next(visible if flag else others) for flag in flags]},
        visible={"A": flags},
        actions={"Pick": SelectEntityActionMask(None, ["B"], ["A"], mask=[flags])},
    )
    assert session(shown, f"{typed}\n", PICK)[1][0]["Pick"].actees == [chosen]


def test_hidden_entities_among_numbered_ones_have_keys_of_their_own(session):
    mask = SelectEntityActionMask(None, ["B"], ["A"])
    shown = obs(3, 1, ids={"A": [4, 2, 6]}, visible={"A": [0, 1, 0]}, actions={"Pick": mask})
    screen, [received, *_] = session(shown, "?1\n", PICK)
    assert re.findall(r"\[(\S+)\] ", screen) == ["2", "?0", "?1"]
    assert received["Pick"].actees == [6]


def test_ids_from_numpy(session):
    ids = {"A": list(np.array([7])), "B": list(np.array([3, 8]))}
    shown = obs(1, 2, ids=ids, actions={"Pick": SelectEntityActionMask(None, ["A"], ["B"])})
    screen, [received, *_] = session(shown, "8\n", PICK)
    assert ("Choose Pick for A 0 (id 7)" in screen, received["Pick"].actees) == (True, [8])
