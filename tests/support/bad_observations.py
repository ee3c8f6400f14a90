"""Observations that must be refused, each with what its error has to say."""

import numpy as np

from entity_gym.env import (
    CategoricalActionMask,
    GlobalCategoricalActionMask,
    SelectEntityActionMask,
)
from tests.support.games import MOVE, PICK, VOTE, obs

ACTIONS = MOVE | PICK | VOTE


def move(a=2, ids=None, **mask):
    return obs(a, ids=ids, actions={"Move": CategoricalActionMask(**mask)})


def pick(**mask):
    return obs(2, 1, ids={"B": ["b"]}, actions={"Pick": SelectEntityActionMask(**mask)})


def vote(mask):
    return obs(actions={"Vote": GlobalCategoricalActionMask(mask)})


ALWAYS_REFUSED = {
    "long row": (obs(features={"A": [[1, 2, 3]]}), '"A", row 0 has 3 values for 2 features'),
    "right total": (obs(features={"A": [[1], [2, 3, 4]]}), "row 0 has 1 value for 2 features"),
    "wide array": (obs(features={"A": np.zeros((2, 3))}), "3 values for 2 features"),
    "flat array": (obs(features={"B": np.zeros(2)}), '"B", row 0 must be a list'),
    "deep array": (obs(features={"A": np.zeros((1, 2, 2))}), '"x" must be a number'),
    "text feature": (obs(features={"B": [["1"]]}), "\"z\" must be a number, got '1'"),
    "None feature": (obs(features={"B": [[None]]}), '"z" must be a number, got None'),
    "undeclared type": (obs(features={"C": [[1]]}), r"\"C\" is not declared.*\['A', 'B'\]"),
    "ids of undeclared type": (obs(ids={"C": [1]}), 'ids: type "C" is not declared'),
    "undeclared globals": (obs(global_features=[1]), "global_features has 1 value for 0"),
    "undeclared action": (obs(actions={"Fly": CategoricalActionMask()}), '"Fly" is not declared'),
    "wrong mask class": (
        obs(actions={"Move": SelectEntityActionMask()}),
        "needs a CategoricalActionMask, got SelectEntityActionMask",
    ),
    "undeclared actor type": (move(actor_types=["C"]), 'undeclared type "C" in actor_types'),
    "types as a string": (move(actor_types="Robot"), "give a list of names"),
    "unknown actor": (move(ids={"A": [1, 2]}, actor_ids=[3]), r"unknown id 3.*\[1, 2\]"),
    "row out of range": (move(actor_ids=[("A", 2)]), "unknown id"),
    "too few ids": (move(ids={"A": [1]}, actor_ids=[1]), "has 2 rows but 1 id"),
    "too few ids by type": (move(ids={"A": [1]}, actor_types=["A"]), "has 2 rows but 1 id"),
    "one mask row": (move(mask=[[1, 1, 1]]), '"Move" has 2 actors but the mask has 1 row'),
    "narrow mask": (move(mask=np.ones((2, 2))), "has 3 choices but mask row 0 has 2 values"),
    "uneven mask": (move(mask=[[1, 1], [1, 1, 1, 1]]), "has 3 choices but mask row 0 has 2"),
    "wide global mask": (vote([1, 1, 1]), '"Vote" has 2 choices but mask row 0 has 3 values'),
    "unknown actee": (pick(actee_ids=["c"]), "unknown id 'c' in actee_ids"),
    "undeclared actee type": (pick(actor_ids=[], actee_types=["C"]), 'undeclared type "C"'),
    "transposed pairs": (
        pick(actor_types=["A"], mask=np.ones((3, 2))),
        "has 2 actors but the mask has 3 rows",
    ),
    "narrow pairs": (pick(actor_ids=["b"], mask=[[1, 1]]), "has 3 actees but mask row 0 has 2"),
    "short visible": (obs(2, visible={"A": [True]}), 'visible: type "A" has 2 rows but 1 flag'),
    "no reward": (obs(reward=None), "reward must be a number, got None"),
    "text metric": (obs(metrics={"score": "1"}), 'metric "score" must be a number'),
    "truncated alone": (obs(truncated=True), "truncated=True needs done=True"),
    "no observation": (None, "expected an Observation, got NoneType"),
}

REFUSED_BY_VALIDATION = {
    "NaN feature": (obs(features={"A": [[0, 1], [2, np.nan]]}), 'row 1: feature "y" is NaN'),
    "NaN in array": (obs(features={"B": np.array([[np.nan]])}), 'feature "z" is NaN'),
    "NaN reward": (obs(reward=np.nan), "reward is NaN"),
    "all-false row": (move(mask=[[1, 0, 0], [0, 0, 0]]), '"Move" has an all-false mask row 1'),
    "all-false global": (vote(np.zeros(2, bool)), '"Vote" has an all-false mask row 0'),
    "all-false pairs": (pick(actor_ids=["b"], mask=[[0, 0, 0]]), "all-false mask row 0"),
    "ids without rows": (obs(ids={"A": [1]}), "has 0 rows but 1 id"),
    "duplicate id": (obs(1, 1, ids={"A": [7], "B": [7]}), r"duplicate id 7 in \['A', 'B'\]"),
    "duplicate in a type": (obs(2, ids={"A": [7, 7]}), "duplicate id 7"),
    "unhashable id": (obs(1, ids={"A": [[1]]}), "ids must be hashable"),
    "idle unknown actee": (pick(actor_ids=[], actee_ids=["c"]), "unknown id 'c'"),
}
