"""Batching and decoding agree with a plain, slow model on arbitrary valid observations."""

import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from entity_gym.env import (
    CategoricalActionMask,
    Entity,
    EnvList,
    GlobalCategoricalActionMask,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    ValidatingEnv,
    batch_obs,
)
from entity_gym.env._convert.batching import Batcher
from tests.support.batches import choices, column, rows
from tests.support.games import MOVE, PICK, VOTE, Scripted

WIDTHS = {"A": 2, "B": 0, "C": 1}
SPACE = ObsSpace(["g"], {name: Entity(list("xy"[:width])) for name, width in WIDTHS.items()})
ACTIONS = MOVE | PICK | VOTE


class World:
    """One observation, and what a batch must show for it, worked out entity by entity.

    Decisions of form come from `style`, so that a batch can be uniform, as real ones mostly are.
    """

    def __init__(self, rng, style):
        self.rng, self.style = rng, style
        self.features, self.ids, self.visible, self.entities = {}, {}, {}, []
        for name, width in WIDTHS.items():
            count = style.choice([1, rng.randrange(4)])
            self.features[name] = [[rng.randrange(9) for _ in range(width)] for _ in range(count)]
            numbers = style.choice([list(range(count)), rng.sample(range(9), count)])
            if style.random() < 0.7:
                self.ids[name] = [100 * ord(name) + number for number in numbers]
            if style.random() < 0.3:
                self.visible[name] = [rng.random() < 0.5 for _ in range(count)]
            ids = self.ids.get(name, [(name, row) for row in range(count)])
            self.entities += [(name, entity_id) for entity_id in ids]
        self.masks, self.actors, self.allowed = {}, dict.fromkeys(ACTIONS, ()), {}
        self.actees = []
        self.add_move()
        self.add_pick()
        self.add_vote()

    def choose(self, role):
        """The arguments of a mask, and the indices of the entities that they name."""
        form = self.style.choice(["all", "types", "ids", "ids of a type"])
        types = self.style.sample(list(WIDTHS), self.style.randrange(4))
        if form != "types":
            types = types[:1] if form == "ids of a type" else list(WIDTHS)
        indices = [i for t in types for i, (name, _) in enumerate(self.entities) if name == t]
        if form == "ids":
            indices = self.rng.sample(indices, self.rng.randint(0, len(indices)))
        if form in ("all", "types"):
            return {} if form == "all" else {f"{role}_types": types}, indices
        return {f"{role}_ids": self.id_list([self.entities[i][1] for i in indices])}, indices

    def id_list(self, ids):
        as_array = self.style.random() < 0.3 and not any(isinstance(i, tuple) for i in ids)
        return np.array(ids) if as_array else ids

    def block(self, values, width):
        dtype = self.style.choice([None, None, np.float32, np.int64])
        return values if dtype is None else np.array(values, dtype).reshape(len(values), width)

    def flags(self, name, height, width):
        if self.style.random() < 0.5:
            return None
        allowed = [[self.rng.random() < 0.5 for _ in range(width)] for _ in range(height)]
        for row in filter(None, allowed):
            row[self.rng.randrange(width)] = True
        self.allowed[name] = allowed
        return self.block(allowed, width)

    def add_move(self):
        if self.style.random() < 0.8:
            who, self.actors["Move"] = self.choose("actor")
            mask = self.flags("Move", len(self.actors["Move"]), 3)
            self.masks["Move"] = CategoricalActionMask(**who, mask=mask)

    def add_pick(self):
        if self.style.random() < 0.8:
            (who, actors), (whom, actees) = self.choose("actor"), self.choose("actee")
            mask = self.flags("Pick", len(actors), len(actees))
            self.masks["Pick"] = SelectEntityActionMask(**who, **whom, mask=mask)
            if actors and actees:
                self.actors["Pick"], self.actees = actors, actees

    def add_vote(self):
        if self.style.random() < 0.8:
            mask, flat = self.flags("Vote", 1, 2), self.style.random() < 0.5
            self.masks["Vote"] = GlobalCategoricalActionMask(
                mask[0] if flat and mask is not None else mask
            )
            self.actors["Vote"] = [len(self.entities)]

    def observation(self):
        features = {
            name: self.block(values, WIDTHS[name]) for name, values in self.features.items()
        }
        if self.style.random() < 0.5:
            features = {name: block for name, block in reversed(features.items()) if len(block)}
        ids = {name: self.id_list(ids) for name, ids in self.ids.items()}
        return Observation(
            features=features,
            ids=ids,
            visible=self.visible,
            global_features=[len(self.entities)],
            actions=self.masks,
            reward=0,
            done=False,
        )

    def allowed_rows(self, name, width):
        actors = len(self.actors[name])
        return self.allowed.get(name, [[True] * width] * actors)[:actors]

    def ids_at(self, indices):
        return [self.entities[index][1] for index in indices]


@st.composite
def batches(draw):
    rng = random.Random(draw(st.integers(0, 2**32)))
    styles = [rng.random() for _ in range(draw(st.sampled_from([1, 1, 2, 20])))]
    size = draw(st.sampled_from([1, 2, 5, 20]))
    return [World(rng, random.Random(rng.choice(styles))) for _ in range(size)]


@settings(max_examples=300)
@given(batches(), st.booleans())
def test_batching_matches_the_model(worlds, thorough):
    observations = [world.observation() for world in worlds]
    batch = Batcher(SPACE, ACTIONS, thorough=thorough).batch(observations)
    assert batch == batch_obs(observations, SPACE, ACTIONS)
    assert list(batch.features) == [*WIDTHS, "__global__"]
    assert column(batch.features["__global__"]) == [[len(w.entities)] for w in worlds]
    for name in WIDTHS:
        assert rows(batch.features[name]) == [w.features[name] for w in worlds]
        assert (name in batch.visible) == any(name in w.visible for w in worlds)
        if name in batch.visible:
            flags = [w.visible.get(name, [True] * len(w.features[name])) for w in worlds]
            assert column(batch.visible[name]) == flags
    for name, mask in batch.action_masks.items():
        assert column(mask.actors) == [list(w.actors[name]) for w in worlds]
        assert (mask.mask is not None) == any(name in w.allowed for w in worlds)
        if mask.mask is not None and name == "Pick":
            pairs = [w.allowed_rows(name, len(w.actees)) for w in worlds]
            assert column(mask.mask) == [[flag for row in each for flag in row] for each in pairs]
        elif mask.mask is not None:
            assert rows(mask.mask) == [w.allowed_rows(name, len(ACTIONS[name])) for w in worlds]
    assert column(batch.action_masks["Pick"].actees) == [w.actees for w in worlds]


class Listener(Scripted):
    def act(self, actions):
        self.given = actions
        return self.reset()


@settings(max_examples=300)
@given(batches(), st.permutations(list(WIDTHS)), st.booleans())
def test_decoding_matches_the_model_in_any_order_of_types(worlds, order, validate):
    scripts = [[world.observation()] for world in worlds]
    games = [Listener(scripts, SPACE, ACTIONS) for _ in worlds]
    unused = iter(games)
    vec = EnvList(lambda: ValidatingEnv(next(unused)) if validate else next(unused), len(games), 0)
    batch = vec.reset(ObsSpace(["g"], {name: SPACE.entities[name] for name in order}))
    picks = [
        {
            name: [w.rng.randrange(limit) for _ in w.actors[name]]
            for name, limit in (("Move", 3), ("Pick", len(w.actees)), ("Vote", 2))
        }
        for w in worlds
    ]
    vec.act({name: choices(*[each[name] for each in picks]) for name in ACTIONS})
    shown_actors = column(batch.action_masks["Move"].actors)
    for world, game, picked, shown in zip(worlds, games, picks, shown_actors, strict=True):
        reordered = [i for t in order for name, i in world.entities if name == t]
        assert [reordered[index] for index in shown] == world.ids_at(world.actors["Move"])
        move, pick = game.given["Move"], game.given["Pick"]
        assert move.actors == world.ids_at(world.actors["Move"])
        assert move.indices.tolist() == picked["Move"]
        assert pick.actors == world.ids_at(world.actors["Pick"])
        assert pick.actees == world.ids_at(world.actees[index] for index in picked["Pick"])
        votes = [action.index for name, action in game.given.items() if name == "Vote"]
        assert votes == picked["Vote"]
