import numpy as np
import pytest

from entity_gym.env import (
    CategoricalActionMask,
    Entity,
    Environment,
    EnvList,
    EnvWrapper,
    GlobalCategoricalActionMask,
    ObsSpace,
    SelectEntityAction,
    SelectEntityActionMask,
    TimeLimit,
    ValidatingEnv,
)
from entity_gym.errors import InvalidArgument, InvalidObservation, InvalidState
from tests.support.batches import choices, column, rows
from tests.support.games import (
    GLOBAL_SPACE,
    MOVE,
    PICK,
    VOTE,
    Game,
    Scripted,
    events,
    obs,
)

FULL = {"global_features": [7, 8], "ids": {"B": ["b"]}, "visible": {"A": [True, False]}}
ONLY_B = ObsSpace(entities={"B": Entity(["z"])})


class FiltersByDefaultMethods(EnvWrapper):
    """Makes the vectorizer call `act_filter`, so that each observation is filtered on its own."""

    def act_filter(self, actions, obs_filter):
        return Environment.act_filter(self, actions, obs_filter)


@pytest.fixture(params=[lambda env: env, ValidatingEnv, FiltersByDefaultMethods])
def filtered(request, scripted):
    def build(masks, actions):
        script = [obs(2, 1, actions=masks, **FULL)]
        return scripted(script, script, space=GLOBAL_SPACE, actions=actions, wrap=request.param)

    return build


def test_reordering_keeps_each_action_with_its_entity(filtered, tmp_path):
    vec = filtered({"Move": CategoricalActionMask(mask=np.eye(3))}, MOVE)
    batch = vec.reset(ObsSpace(["h"], {"B": Entity([]), "A": Entity(["y", "x"])}))
    assert [(name, rows(buffer)[1]) for name, buffer in batch.features.items()] == [
        ("B", [[]]),
        ("A", [[10, 0], [11, 1]]),
        ("__global__", [[8]]),
    ]
    assert column(batch.action_masks["Move"].actors) == [[1, 2, 0]] * 2
    assert rows(batch.action_masks["Move"].mask)[0] == np.eye(3).tolist()
    assert list(vec.act({"Move": choices([0, 1, 2], [0, 1, 2])}).features)[0:2] == ["B", "A"]
    assert events(tmp_path, 1)[0]["Move"].actors == [("A", 0), ("A", 1), "b"]


@pytest.mark.parametrize("actees", [{}, {"actee_ids": [("A", 0), ("A", 1), "b"]}])
def test_dropping_a_type_drops_its_actees(filtered, tmp_path, actees):
    vec = filtered({"Pick": SelectEntityActionMask(["b"], mask=[[0, 0, 1]], **actees)}, PICK)
    batch = vec.reset(ONLY_B)
    mask = batch.action_masks["Pick"]
    assert (list(batch.features), batch.visible) == (["B"], {})
    assert [column(b)[0] for b in (mask.actors, mask.actees, mask.mask)] == [[0], [0], [True]]
    vec.act({"Pick": choices([0], [0])}, ONLY_B)
    assert events(tmp_path, 0) == [{"Pick": SelectEntityAction(["b"], ["b"])}]


def test_dropping_an_actors_type_is_an_error(filtered):
    vec = filtered({"Move": CategoricalActionMask(actor_types=["A"])}, MOVE)
    with pytest.raises(InvalidObservation, match='env [01]: the filter drops the type "A".*"Move"'):
        vec.reset(ONLY_B)
    assert list(vec.reset().features) == ["A", "B", "__global__"]


def test_a_global_actor_follows_the_filter(filtered):
    batch = filtered({"Vote": GlobalCategoricalActionMask()}, VOTE).reset(ONLY_B)
    assert rows(batch.features["__global__"]) == [[[]], [[]]]
    assert column(batch.action_masks["Vote"].actors) == [[1], [1]]


def test_a_filter_may_change_between_steps_and_in_place(scripted):
    vec = scripted([obs(1, 1)])
    wanted = vec.obs_space()
    assert rows(vec.reset(wanted).features["A"]) == [[[0, 10]]]
    wanted.entities["A"].features.pop(0)
    assert rows(vec.act({}, wanted).features["A"]) == [[[10]]]
    wanted.entities["A"] = wanted.entities.pop("A")
    assert list(vec.act({}, wanted).features) == ["B", "A"]


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (ObsSpace(entities={"C": Entity([])}), 'the type "C"'),
        (ObsSpace(entities={"A": Entity(["w"])}), 'the feature "w"'),
        (ObsSpace(["g"]), 'the feature "g"'),
        ({"A": ["x"]}, "must be an ObsSpace"),
    ],
)
def test_a_bad_filter_is_refused_before_anything_steps(scripted, tmp_path, wanted, message):
    vec = scripted([obs(1)])
    vec.reset()
    with pytest.raises(InvalidArgument, match=message):
        vec.act({}, wanted)
    assert events(tmp_path, 0) == []
    assert rows(vec.act({}).features["A"]) == [[[0, 10]]]


def test_the_global_type_that_rogue_net_adds_to_a_space_is_harmless(scripted):
    vec = scripted([obs(1, actions={"Vote": GlobalCategoricalActionMask()})], actions=VOTE)
    plain = vec.reset()
    vec.obs_space().entities["__global__"] = Entity([])
    assert vec.reset(vec.obs_space()) == plain


class OwnFilter(Game):
    def reset(self):
        raise AssertionError("reset_filter should be called")

    def act(self, actions):
        raise AssertionError("act_filter should be called")

    def reset_filter(self, obs_filter):
        return obs(features={"A": [[len(name) for name in obs_filter.entities["A"].features]]})

    def act_filter(self, actions, obs_filter):
        return self.reset_filter(obs_filter)


@pytest.mark.parametrize("wrap", [lambda e: e, ValidatingEnv, lambda e: TimeLimit(e, 1)])
@pytest.mark.not_in("numpy", "c", reason="only a Python game can filter itself")
def test_overridden_filter_methods_are_called(vectorize, wrap):
    vec = vectorize(lambda: wrap(OwnFilter()), 2)
    assert rows(vec.reset().features["A"]) == [[[1, 1]]] * 2
    assert rows(vec.act({}, ObsSpace(entities={"A": Entity(["y"])})).features["A"]) == [[[1]]] * 2


@pytest.mark.not_in("numpy", "c", reason="only a Python game can filter itself")
def test_a_filter_that_one_environment_refuses_applies_to_none(scripted):
    scripts = [obs(1), obs(1, done=True)], [obs(1)]
    vec = scripted(*scripts, wrap=FiltersByDefaultMethods, autoreset=False)
    vec.reset(ObsSpace(entities={"A": Entity(["x"])}))
    vec.act({})
    with pytest.raises(InvalidState, match="call reset_where first"):
        vec.act({}, ObsSpace(entities={"A": Entity(["y"])}))
    assert column(vec.reset_where([1]).features["A"]) == [[0], [0]]


ONLY_A, FIRST_B, LAST_B = [1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 1]


def picking(*allowed):
    mask = SelectEntityActionMask(None, ["B"], ["A", "B"], mask=allowed)
    return [obs(1, 3, actions={"Pick": mask})]


@pytest.mark.parametrize("wrap", [lambda env: env, ValidatingEnv, FiltersByDefaultMethods])
def test_an_actor_whose_only_choices_are_dropped_does_not_act(scripted, tmp_path, wrap):
    scripts = picking(FIRST_B, LAST_B, ONLY_A), picking(*[ONLY_A] * 3), picking(*[LAST_B] * 3)
    vec = scripted(*scripts, actions=PICK, wrap=wrap, strict=True)
    mask = vec.reset(ONLY_B).action_masks["Pick"]
    assert column(mask.actors) == [[0, 1], [], [0, 1, 2]]
    assert column(mask.actees) == [[0, 1, 2], [], [0, 1, 2]]
    assert column(mask.mask) == [[1, 0, 0, 0, 0, 1], [], [0, 0, 1] * 3]
    vec.act({"Pick": choices([0, 2], [], [2, 2, 2])})
    acted, picked = [("B", 0), ("B", 1)], [("B", 0), ("B", 2)]
    assert events(tmp_path, 0) == [{"Pick": SelectEntityAction(acted, picked)}]
    assert events(tmp_path, 1) == [{"Pick": SelectEntityAction([], [])}]


def test_the_choice_of_a_later_actor_never_goes_to_one_that_does_not_act(
    scripted, tmp_path, language
):
    vec = scripted(picking(FIRST_B, ONLY_A, LAST_B), actions=PICK, strict=True)
    if language == "c":  # Such a game knows its actors by number alone.
        with pytest.raises(InvalidObservation, match='env 0: .*"Pick" may select.*keep the type'):
            vec.reset(ONLY_B)
        return
    assert column(vec.reset(ONLY_B).action_masks["Pick"].actors) == [[0, 2]]
    vec.act({"Pick": choices([0, 2])})
    acted = [("B", 0), ("B", 2)]
    assert events(tmp_path, 0) == [{"Pick": SelectEntityAction(acted, acted)}]


def test_a_shared_id_never_makes_another_entity_act():
    [shown] = picking(FIRST_B, ONLY_A, LAST_B)
    shown.ids = {"B": [7, 8, 7]}
    with pytest.raises(InvalidObservation, match="an id of its own"):
        EnvList(lambda: Scripted([[shown]], actions=PICK), 1).reset(ONLY_B)
