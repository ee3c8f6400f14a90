"""A game for the browser, played without a page or a server."""

import pytest

from entity_gym._play import PlayerView
from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    Environment,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.viewer._live.match import Match
from entity_gym.viewer._live.messages import Refused
from entity_gym.viewer._live.person import Person

CAMP, FIRST, SECOND, NEAR_ELK, FAR_ELK = range(5)
REST, COOK, STAY, LEFT, RIGHT = range(5)


class Party(Environment):
    """Only the second of two archers can reach the far elk. Every observation pays 1."""

    def obs_space(self):
        return ObsSpace(entities={name: Entity([]) for name in ("Camp", "Archer", "Elk")})

    def action_space(self):
        return {
            "work": CategoricalActionSpace(["rest", "cook"]),
            "move": CategoricalActionSpace(["stay", "left", "right"]),
            "shoot": SelectEntityActionSpace(),
        }

    def reset(self):
        return self.act(None)

    def act(self, actions):
        self.actions = actions
        in_reach = [[True, False], [True, True]]
        return Observation(
            features={"Camp": [[]], "Archer": [[], []], "Elk": [[], []]},
            actions={
                "work": CategoricalActionMask(actor_types=["Camp"]),
                "move": CategoricalActionMask(actor_types=["Archer"]),
                "shoot": SelectEntityActionMask(None, ["Archer"], ["Elk"], mask=in_reach),
            },
            reward=1,
            done=False,
        )


class Table:
    def __init__(self, game):
        self.match = Match(game, PlayerView(game, 0, None), None, None)
        self.person = Person(game.action_space(), real_time=False)
        self.turn = self.match.start_episode()
        self.person.meet(self.turn)

    def end_turn(self):
        """The actions that the game gets."""
        self.turn = self.match.play(self.turn, self.person.commit())
        self.person.meet(self.turn)
        return self.match.env.actions


@pytest.mark.parametrize(("selected", "target"), [(CAMP, 0), (FIRST, 0), (SECOND, 1)])
def test_a_click_on_a_target_is_an_order_only_for_the_selected_actor(selected, target):
    table = Table(Party())
    table.person.click(selected)
    table.person.click(FAR_ELK)
    assert list(table.end_turn()["shoot"].actees) == [("Elk", 0), ("Elk", target)]


@pytest.mark.parametrize("for_all", [False, True])
def test_a_key_leaves_alone_the_order_of_a_unit_that_is_not_selected(for_all):
    table = Table(Party())
    table.person.press(LEFT, for_all=True)
    table.person.click(CAMP)
    with pytest.raises(Refused):
        table.person.press(RIGHT, for_all)
    table.person.click(SECOND)
    table.person.press(STAY, for_all)
    assert list(table.end_turn()["move"].labels) == ["left", "stay"]


def test_the_only_actor_of_an_action_need_not_be_selected():
    table = Table(Party())
    table.person.press(REST, for_all=False)
    table.person.click(FIRST)
    table.person.press(COOK, for_all=False)
    assert list(table.end_turn()["work"].labels) == ["cook"]


def test_the_return_leaves_out_the_reward_of_the_first_observation():
    table = Table(Party())
    table.end_turn()
    assert table.match.describe_result(table.turn)["total"] == 1


class Hiding(Party):
    def __init__(self, place):
        self.place = place

    def obs_space(self):
        return ObsSpace(entities={"Elk": Entity(["x", "y"])})

    def act(self, actions):
        features = {"Elk": [[0, 0], self.place]}
        return Observation(features=features, visible={"Elk": [False] * 2}, reward=0, done=False)


def test_the_board_does_not_tell_where_hidden_entities_are():
    tables = [Table(Hiding(place)) for place in ([1, 1], [9, 4])]
    near, far = (each.match.describe(each.turn, {})["boards"] for each in tables)
    assert near == far != []
