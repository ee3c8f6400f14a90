"""A BatchEnv that shows Python environments through the public API, for the contract suite."""

import numpy as np

from entity_gym.env import (
    Actors,
    BatchEnv,
    BatchObservation,
    BatchOutcome,
    CategoricalAction,
    ContinuousAction,
    DenseEntities,
    GlobalCategoricalAction,
    GlobalContinuousAction,
    RaggedEntities,
    SelectEntityAction,
    SelectEntityActionSpace,
)
from entity_gym.env._observation.indexing import select
from entity_gym.env._seeding import build_seeded, derive_seed
from entity_gym.env._spaces import CONTINUOUS_SPACES, GLOBAL_SPACES, entity_types
from entity_gym.env.wrappers import players_of, reseed_env


class BatchReplay(BatchEnv):
    """With `dense`, every other place is dead and holds values that must never show."""

    def __init__(self, create_env, num_envs, dense=False, seed=None, **options):
        self.create_env, self.dense, self.seed = create_env, dense, seed
        self.envs, self.shown, self.unseeded, self.automatic = [], {}, set(), False
        self.grow(num_envs)
        self.teams = players_of(self.envs[0]) is not None
        self.num_players = players_of(self.envs[0]) or 1
        self.space, self.actions = self.envs[0].obs_space(), self.action_space()
        self.types = {name: len(e.features) for name, e in entity_types(self.space).items()}
        super().__init__(num_envs, seed=seed, **options)

    def obs_space(self):
        return self.space

    def action_space(self):
        return self.envs[0].action_space()

    def seed_of(self, game):
        return None if self.seed is None else derive_seed(self.seed, game)

    def grow(self, num_envs):
        for game in range(len(self.envs), num_envs):
            self.envs.append(build_seeded(self.create_env, self.seed_of(game)))
            reseed_env(self.envs[game], self.seed_of(game))

    def reseed(self, seed):
        super().reseed(seed)
        self.seed, self.unseeded = seed, set(range(self.num_envs))

    def reset(self, obs_space=None):
        self.automatic = False
        return super().reset(obs_space)

    def reset_where(self, slots):
        self.automatic = False
        return super().reset_where(slots)

    def close_games(self, games):
        for game in games.tolist():
            self.envs[game].close()
        del self.envs[games[0] :]

    def render_game(self, game, **kwargs):
        return self.envs[game].render(**kwargs)

    def reset_games(self, games):
        self.grow(self.num_envs)
        for game in games.tolist():
            if game in self.unseeded and not self.automatic:
                reseed_env(self.envs[game], self.seed_of(game))
                self.unseeded.remove(game)
            self.show(game, self.envs[game].reset())
        return self.metrics_of(self.observations(games))

    def step_games(self, actions):
        self.automatic, players = True, self.num_players
        decoded = [self.decode(actions, slot) for slot in range(len(self))]
        for game in np.flatnonzero(self.playing).tolist():
            given = decoded[game * players : (game + 1) * players] if self.teams else decoded[game]
            self.show(game, self.envs[game].act(given))
        shown = self.observations(range(self.num_envs))
        return BatchOutcome(
            self.by_slot([obs.reward for obs in shown]),
            self.by_slot([bool(obs.done) for obs in shown]),
            truncated=self.by_slot([bool(obs.truncated) for obs in shown]),
            metrics=self.metrics_of(shown),
        )

    def observe_games(self, games):
        shown = self.observations(games)
        self.counts = {name: [obs.num_entities(name) for obs in shown] for name in self.types}
        self.roles = {}
        rows = [np.ravel(obs.global_features) for obs in shown]
        return BatchObservation(
            entities={name: self.entities(name, shown) for name in self.types},
            global_features=self.by_slot(rows),
            actions={name: self.actors(name, shown) for name in self.actions},
        )

    def show(self, game, shown):
        self.shown[game] = shown if self.teams else [shown]

    def observations(self, games):
        return [obs for game in games for obs in self.shown[game]]

    def by_slot(self, values):
        array = np.array(values)
        lead = (len(array) // self.num_players, self.num_players)[: 1 + (self.num_players > 1)]
        return array.reshape(*lead, *array.shape[1:])

    def metrics_of(self, shown):
        return {
            name: (
                self.by_slot([obs.metrics.get(name, -99) for obs in shown]),
                self.by_slot([name in obs.metrics for obs in shown]),
            )
            for name in {name for obs in shown for name in obs.metrics}
        }

    def lay_out(self, blocks, dead):
        """One array per slot, with a row per entity, in the layout of a type."""
        if not self.dense:
            return np.concatenate(blocks)
        places = 2 * max(map(len, blocks)) + 1
        table = np.full((len(blocks), places, *blocks[0].shape[1:]), dead, blocks[0].dtype)
        for row, block in zip(table, blocks, strict=True):
            row[1 : 2 * len(block) : 2] = block
        return self.by_slot(table)

    def cell(self, name, slot, row):
        return 2 * row + 1 if self.dense else sum(self.counts[name][:slot]) + row

    def entities(self, name, shown):
        pairs, width = list(zip(shown, self.counts[name], strict=True)), self.types[name]
        rows = [np.array(o.features[name] if n else (), float).reshape(n, width) for o, n in pairs]
        features, visible = self.lay_out(rows, np.nan), None
        if any(name in obs.visible for obs in shown):
            flags = [np.ravel(obs.visible.get(name, [1] * n)).astype(bool) for obs, n in pairs]
            visible = self.lay_out(flags, False)
        if not self.dense:
            return RaggedEntities(features, self.by_slot(self.counts[name]), visible=visible)
        alive = self.lay_out([np.ones(count, bool) for _, count in pairs], False)
        return DenseEntities(features, alive, visible=visible)

    def actors(self, action, shown):
        space, masks = self.actions[action], [obs.actions.get(action) for obs in shown]
        tables = [getattr(mask, "mask", None) for mask in masks]
        masked = any(table is not None for table in tables)
        if isinstance(space, GLOBAL_SPACES):
            self.roles[action] = asked = [mask is not None for mask in masks]
            rows = [np.ones(len(space)) if t is None else np.ravel(t) for t in tables]
            return Actors(when=self.by_slot(asked), mask=self.by_slot(rows) > 0 if masked else None)

        def role(side):
            pairs = zip(shown, masks, strict=True)
            return [[] if m is None else select(obs, self.types, m, side) for obs, m in pairs]

        selecting = isinstance(space, SelectEntityActionSpace)
        actors, actees = role("actor"), role("actee") if selecting else None
        self.roles[action] = actors, actees
        targets = {name: self.flags(name, actees) for name in self.types} if selecting else None
        entries = []
        for name in self.types:
            mask = None
            if masked and selecting:
                mask = {t: self.mask(name, actors, tables, actees, t) for t in self.types}
            elif masked:
                mask = self.mask(name, actors, tables, choices=len(space))
            entries.append(Actors(name, where=self.flags(name, actors), actees=targets, mask=mask))
        return entries

    def flags(self, name, refs):
        blocks = [np.zeros(count, bool) for count in self.counts[name]]
        for block, chosen in zip(blocks, refs, strict=True):
            block[[ref.row for ref in chosen if ref.type == name]] = True
        return self.lay_out(blocks, True)

    def mask(self, name, actors, tables, actees=None, target=None, choices=None):
        width = choices or (1 + self.dense) * max(self.counts[target]) + 1
        blocks = [np.ones((count, width), bool) for count in self.counts[name]]
        for slot, (block, table) in enumerate(zip(blocks, tables, strict=True)):
            for actor, row in zip(actors[slot], () if table is None else table, strict=False):
                if actor.type == name and choices:
                    block[actor.row] = row
                elif actor.type == name:
                    for actee, flag in zip(actees[slot], row, strict=True):
                        if actee.type == target:
                            block[actor.row, 2 * actee.row + 1 if self.dense else actee.row] = flag
        return self.lay_out(blocks, False)

    def decode(self, actions, slot):
        index = divmod(slot, self.num_players) if self.num_players > 1 else (slot,)

        def value(action, ref, target=None):
            given = actions[action][list(self.types).index(ref.type)]
            array = given if target is None else given[target]
            return (array[index] if self.dense else array)[self.cell(ref.type, slot, ref.row)]

        decoded = {}
        for name, space in self.actions.items():
            continuous = isinstance(space, CONTINUOUS_SPACES)
            if isinstance(space, GLOBAL_SPACES):
                given = actions[name][index]
                if self.roles[name][slot] and continuous:
                    decoded[name] = GlobalContinuousAction(given)
                elif self.roles[name][slot]:
                    decoded[name] = GlobalCategoricalAction(int(given), space.index_to_label[given])
                continue
            actors, actees = (side and side[slot] for side in self.roles[name])
            if continuous:
                values = np.array([value(name, ref) for ref in actors]).reshape(-1, len(space))
                decoded[name] = ContinuousAction([ref.id for ref in actors], values)
            elif actees is None:
                acted = [ref for ref in actors if value(name, ref) >= 0]
                indices = np.array([value(name, ref) for ref in acted], np.int64)
                decoded[name] = CategoricalAction(
                    [ref.id for ref in acted], indices, space.index_to_label
                )
            else:
                pairs = [
                    (actor.id, actee.id)
                    for actor in actors
                    for actee in actees
                    if value(name, actor, actee.type) == self.cell(actee.type, slot, actee.row)
                ]
                decoded[name] = SelectEntityAction([a for a, _ in pairs], [b for _, b in pairs])
        return decoded
