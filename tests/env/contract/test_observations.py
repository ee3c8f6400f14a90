import numpy as np
import pytest

from entity_gym.env import (
    CategoricalAction,
    CategoricalActionMask,
    ContinuousAction,
    ContinuousActionMask,
    EnvWrapper,
    GlobalCategoricalAction,
    GlobalCategoricalActionMask,
    GlobalContinuousActionMask,
    Metric,
    SelectEntityAction,
    SelectEntityActionMask,
    ValidatingEnv,
)
from entity_gym.errors import InvalidAction, InvalidObservation, InvalidState
from tests.support.bad_observations import ACTIONS, ALWAYS_REFUSED, REFUSED_BY_VALIDATION
from tests.support.batches import choices, column, floats, rows
from tests.support.games import (
    MOVE,
    PICK,
    PUSH,
    TILT,
    VOTE,
    Game,
    events,
    obs,
)


def move(**mask):
    return {"Move": CategoricalActionMask(**mask)}


def pick(**mask):
    return {"Pick": SelectEntityActionMask(**mask)}


def test_entities_without_ids_count_in_the_index(scripted, tmp_path):
    vec = scripted([obs(2, 1, ids={"B": ["b"]}, actions=move(actor_ids=["b"]))])
    assert column(vec.reset().action_masks["Move"].actors) == [[2]]
    vec.act({"Move": choices([1])})
    assert events(tmp_path, 0) == [{"Move": CategoricalAction(["b"], [1], ["a", "b", "c"])}]


def test_every_entity_acts_in_space_order(scripted, tmp_path):
    entities = {"B": ([[1]], ["b"]), "A": ([[2, 3], [4, 5]], ["a0", "a1"])}
    vec = scripted([obs(entities=entities, actions=move())])
    assert column(vec.reset().action_masks["Move"].actors) == [[0, 1, 2]]
    vec.act({"Move": choices([0, 1, 2])})
    [actions] = events(tmp_path, 0)
    assert actions["Move"].actors == ["a0", "a1", "b"]
    assert actions["Move"].labels == ["a", "b", "c"]


def test_types_tell_apart_entities_that_share_an_id(scripted):
    vec = scripted([obs(1, 1, ids={"A": [7], "B": [7]}, actions=move(actor_types=["A"]))])
    assert column(vec.reset().action_masks["Move"].actors) == [[0]]


def test_an_absent_type_has_no_actors_or_actees(scripted):
    actions = move(actor_types=["B"]) | pick(actor_types=["A"], actee_types=["B", "A"])
    vec = scripted([obs(features={"A": [[1, 2]]}, actions=actions)], actions=MOVE | PICK)
    batch = vec.reset()
    assert list(batch.features) == ["A", "B"]
    assert column(batch.action_masks["Move"].actors) == [[]]
    assert column(batch.action_masks["Pick"].actees) == [[0]]


def test_an_action_left_out_arrives_empty_or_absent(scripted, tmp_path):
    asking = obs(1, actions=move() | pick() | {"Vote": GlobalCategoricalActionMask()})
    vec = scripted([obs(1)], [asking], [obs(1)], actions=ACTIONS)
    batch = vec.reset()
    assert column(batch.action_masks["Vote"].actors) == [[], [1], []]
    vec.act({name: choices([], [0], []) for name in ACTIONS})
    empty = {"Move": CategoricalAction([], np.zeros(0, int), ["a", "b", "c"])}
    assert events(tmp_path, 2) == [empty | {"Pick": SelectEntityAction([], [])}]
    assert events(tmp_path, 1)[0]["Vote"] == GlobalCategoricalAction(0, "yes")


def test_actors_without_actees_do_not_act(scripted, tmp_path):
    wanted = pick(actor_types=["A"], actee_types=["B"])
    vec = scripted([obs(2, actions=wanted)], [obs(1, 2, actions=wanted)], actions=PICK)
    mask = vec.reset().action_masks["Pick"]
    assert (column(mask.actors), column(mask.actees)) == ([[], [0]], [[], [1, 2]])
    vec.act({"Pick": choices([], [1])})
    assert events(tmp_path, 0) == [{"Pick": SelectEntityAction([], [])}]
    assert events(tmp_path, 1) == [{"Pick": SelectEntityAction([("A", 0)], [("B", 1)])}]


def test_environments_without_a_mask_allow_everything(scripted):
    masked = obs(1, actions=move(mask=[[0, 1, 0]]) | pick(mask=[[True]]))
    unmasked = obs(2, actions=move() | pick())
    masks = scripted([unmasked], [unmasked], [masked], actions=MOVE | PICK).reset().action_masks
    assert rows(masks["Move"].mask) == [[[True] * 3] * 2] * 2 + [[[False, True, False]]]
    assert column(masks["Pick"].mask) == [[True] * 4, [True] * 4, [True]]


def test_visible_is_filled_in_for_the_rest(scripted):
    first, last = obs(2, visible={"A": [True, False]}), obs(1, visible={"A": np.array([0])})
    vec = scripted([first, obs(2)], [obs(3)], [last, obs(1, 1, visible={"B": [False]})])
    assert {k: column(v) for k, v in vec.reset().visible.items()} == {
        "A": [[True, False], [True] * 3, [False]]
    }
    assert {k: column(v) for k, v in vec.act({}).visible.items()} == {"B": [[], [], [False]]}


def test_global_masks_of_either_shape(scripted):
    masks = [[True, False], np.array([[0, 1]]), None, np.array([1.0, 0.0]), [[False, True]]]
    scripts = [[obs(1, actions={"Vote": GlobalCategoricalActionMask(m)})] for m in masks]
    batch = scripted(*scripts, actions=VOTE).reset()
    assert rows(batch.action_masks["Vote"].mask) == [
        [[1, 0]],
        [[0, 1]],
        [[1, 1]],
        [[1, 0]],
        [[0, 1]],
    ]
    assert rows(batch.features["__global__"]) == [[[]]] * 5


def test_features_of_any_numeric_form_become_float32(scripted):
    forms = [np.array([[1, 0]], dtype) for dtype in (np.float64, np.int8, bool, object)]
    forms += [[(True, np.float32(0))], [np.array([1, 0])], np.array([[1, 5], [0, 5]]).T[:1]]
    batch = scripted(*[[obs(features={"A": form, "B": None})] for form in forms]).reset()
    assert batch.features["A"].as_array().dtype == np.float32
    assert rows(batch.features["A"]) == [[[1.0, 0.0]]] * len(forms)


def test_continuous_values_are_clipped(scripted, tmp_path):
    actions = {"Push": ContinuousActionMask(), "Tilt": GlobalContinuousActionMask()}
    vec = scripted([obs(2, actions=actions)], [obs()], actions=PUSH | TILT)
    assert column(vec.reset().action_masks["Tilt"].actors) == [[2], []]
    push = floats([[-3, 0.5], [0.25, np.inf]], [], width=2)
    with pytest.raises(InvalidAction, match='env 0: action "Tilt": actor 0 gave NaN for "angle"'):
        vec.act({"Push": push, "Tilt": floats([[np.nan]], [])})
    vec.act({"Push": push, "Tilt": floats([[9]], [])})
    [given] = events(tmp_path, 0)
    assert given["Push"] == ContinuousAction([("A", 0), ("A", 1)], [[-1, 0.5], [0.25, 5]])
    assert given["Tilt"].values.tolist() == [2]
    assert list(events(tmp_path, 1)[0]) == ["Push"]
    assert push.as_array()[0, 0] == -3


def test_metrics_are_aggregated(scripted):
    ending = obs(done=True, metrics={"score": 5, "laps": 1})
    vec = scripted(
        [obs(), ending, obs(metrics={"score": 99})], [obs()], [obs(metrics={"score": 2})]
    )
    assert vec.reset().metrics == {"score": Metric(1, 2, 2, 2)}
    batch = vec.act({})
    assert batch.metrics == {"score": Metric(2, 7, 2, 5), "laps": Metric(1, 1, 1, 1)}
    assert batch.final.metrics["score"] == Metric(1, 5, 5, 5)


def each_refusal(vec, cases):
    """Environment 2 shows each bad observation in turn. Each time, a reset recovers."""
    for _, message in cases.values():
        assert len(vec.reset()) == 3
        with pytest.raises(InvalidObservation, match=f"(?s)^env 2: .*{message}"):
            vec.act({})
        with pytest.raises(InvalidState, match="call reset"):
            vec.act({})
        yield message


def script_of(cases):
    return [each for bad, _ in cases.values() for each in (obs(1), bad)]


@pytest.mark.not_in("numpy", "c", reason="wrong Python objects; see each test_mistakes.py")
def test_bad_observations_are_refused(scripted):
    vec = scripted([obs(1)], [obs(1)], script_of(ALWAYS_REFUSED), actions=ACTIONS)
    assert len(list(each_refusal(vec, ALWAYS_REFUSED))) == len(ALWAYS_REFUSED)


@pytest.mark.parametrize("wrap", [ValidatingEnv, lambda env: EnvWrapper(ValidatingEnv(env))])
@pytest.mark.not_in("numpy", "c", reason="wrong Python objects; see each test_mistakes.py")
def test_validation_refuses_more(scripted, wrap):
    cases = ALWAYS_REFUSED | REFUSED_BY_VALIDATION
    vec = scripted([obs(1)], [obs(1)], script_of(cases), actions=ACTIONS, wrap=wrap)
    assert len(list(each_refusal(vec, cases))) == len(cases)


class Meddler(Game):
    """Changes what it has returned, even while it loops over the actors."""

    def __init__(self):
        self.ids, self.rows, self.metrics = [], [], {}

    def reset(self):
        self.ids[:], self.rows[:] = [1, 2, 3], [[1, 1], [2, 2], [3, 3]]
        self.metrics.clear()
        return self.observe(False, 0)

    def act(self, actions):
        visited = 0
        for actor in actions["Move"].actors:
            visited = 10 * visited + actor
            self.ids.remove(actor)
            self.rows.pop()
        actions["Move"].indices[:] = 2
        self.metrics["visited"] = visited
        return self.observe(True, visited)

    def observe(self, done, reward):
        fields = {"features": {"A": self.rows}, "ids": {"A": self.ids}, "metrics": self.metrics}
        return obs(**fields, actions=move(actor_ids=self.ids), done=done, reward=reward)


def test_an_environment_may_change_what_it_returned(vectorize):
    vec = vectorize(Meddler, 2)
    first, actions = vec.reset(), choices([0, 0, 0], [0, 0, 0])
    batch = vec.act({"Move": actions})
    assert batch.reward.tolist() == [123, 123]
    assert batch.metrics == {"visited": Metric(2, 246, 123, 123)}
    assert rows(batch.final.features["A"]) == [[], []]
    assert rows(first.features["A"]) == [[[1, 1], [2, 2], [3, 3]]] * 2
    assert column(actions) == [[0, 0, 0]] * 2
