/* Private: the helpers of `step`, and the loop over a chunk's games, with the reset rule. */
#ifndef ENTITY_GYM_STEP_H
#define ENTITY_GYM_STEP_H

#include "observe.h"

EG__HOT uint64_t eg_random_bits(eg_game *game) {
    return eg__mix(*((eg__chunk *)game)->random += 0x9E3779B97F4A7C15u);
}

EG__HOT int eg_random_below(eg_game *game, int count) {
    if (count < 1) eg_fail(game, "eg_random_below needs a count of at least 1, got %d", count);
    /* The top of a 64 x 32 bit product, so the bias is under 2^-32. */
    uint64_t bits = eg_random_bits(game), n = (uint64_t)count;
    return (int)(((bits >> 32) * n + ((bits & 0xFFFFFFFFu) * n >> 32)) >> 32);
}

EG__HOT double eg_uniform(eg_game *game, double low, double high) {
    return low + (high - low) * ((double)(int64_t)(eg_random_bits(game) >> 11) * 0x1p-53);
}

EG__HOT eg__chunk *eg__with_player(eg_game *game, int player) {
    if ((unsigned)player >= (unsigned)game->players)
        eg_fail(game, "there is no player %d; expected 0 to %d", player, game->players - 1);
    return (eg__chunk *)game;
}

EG__HOT eg__chunk *eg__in_step(eg_game *game, int player) {
    if (!((eg__chunk *)game)->stepping)
        eg_fail(game, "only step may read actions, pay rewards or end episodes");
    return eg__with_player(game, player);
}

EG__HOT int eg_num_actors(eg_game *game, int player, int action) {
    eg__chunk *chunk = eg__in_step(game, player);
    int declared = chunk->now.num_actions;
    if ((unsigned)action >= (unsigned)declared)
        eg_fail(game, "action %d is not declared; setup declared %d", action, declared);
    return (int)chunk->batch->requests[action].actor_lengths[chunk->slot + player];
}

/* The actor's row in the action's values. `kind` and `also` are those that `helper` reads. */
EG__HOT int64_t eg__answer(eg_game *game, int player, int action, int actor, eg_kind kind,
                           eg_kind also, const char *helper) {
    eg__chunk *chunk = (eg__chunk *)game;
    int count = eg_num_actors(game, player, action);
    const eg__declared *declared = &chunk->batch->setup.actions[action];
    if (declared->kind != kind && declared->kind != also)
        eg_fail(game, "action \"%s\" is not of the kind that %s reads", declared->name, helper);
    if ((unsigned)actor >= (unsigned)count)
        eg_fail(game, "action \"%s\" of player %d has %d actor%s, so there is no actor %d",
                declared->name, player, count, eg__plural(count), actor);
    int64_t row = chunk->actors_at[action] + actor;
    for (int earlier = 0; earlier < player; earlier++)
        row += chunk->batch->requests[action].actor_lengths[chunk->slot + earlier];
    return row;
}

EG__HOT int eg_choice(eg_game *game, int player, int action, int actor) {
    int64_t row = eg__answer(game, player, action, actor, EG_KIND_CATEGORICAL,
                             EG_KIND_GLOBAL_CATEGORICAL, "eg_choice");
    return (int)((const int64_t *)((eg__chunk *)game)->batch->requests[action].values)[row];
}

EG__HOT float eg_value(eg_game *game, int player, int action, int actor, int dimension) {
    int64_t row = eg__answer(game, player, action, actor, EG_KIND_CONTINUOUS,
                             EG_KIND_GLOBAL_CONTINUOUS, "eg_value");
    const eg__batch *batch = ((eg__chunk *)game)->batch;
    const eg__declared *declared = &batch->setup.actions[action];
    if ((unsigned)dimension >= (unsigned)declared->width)
        eg_fail(game, "action \"%s\" has no dimension %d; expected 0 to %d", declared->name,
                dimension, declared->width - 1);
    const float *values = batch->requests[action].values;
    float value = values[row * declared->width + dimension];
    float low = declared->bounds[2 * dimension], high = declared->bounds[2 * dimension + 1];
    return value < low ? low : value > high ? high : value;
}

EG__API eg_entity eg_target(eg_game *game, int player, int action, int actor) {
    int64_t row = eg__answer(game, player, action, actor, EG_KIND_SELECT_ENTITY,
                             EG_KIND_SELECT_ENTITY, "eg_target");
    const eg__chunk *chunk = (eg__chunk *)game;
    const eg__batch *batch = chunk->batch;
    const eg__request *request = &batch->requests[action];
    int64_t place = chunk->actees_at[action] + ((const int64_t *)request->values)[row];
    for (int earlier = 0; earlier < player; earlier++)
        place += request->actee_lengths[chunk->slot + earlier];
    int64_t index = request->actees[place];
    for (int i = 0; i < batch->shown_order.count; i++) {
        int type = batch->shown_order.types[i];
        int64_t count = batch->shown_lengths[type][chunk->slot + player];
        if (index < count) return (eg_entity){type, (int)index};
        index -= count;
    }
    eg_fail(game, "the buffers of the last batch were overwritten");
}

EG__HOT void eg_reward(eg_game *game, int player, double reward) {
    eg__in_step(game, player)->rewards[player] += (float)reward;
}

EG__HOT void eg_terminate(eg_game *game, int player) {
    eg__in_step(game, player)->ends[player] = EG__TERMINATED;
}

EG__HOT void eg_truncate(eg_game *game, int player) {
    uint8_t *end = &eg__in_step(game, player)->ends[player];
    if (!*end) *end = EG__TRUNCATED;
}

EG__API void eg_report(eg_game *game, int player, int metric, double value) {
    eg__chunk *chunk = eg__with_player(game, player);
    if (!chunk->stepping && !chunk->resetting) eg_fail(game, "only reset and step may report");
    int declared = chunk->batch->setup.num_metrics;
    if ((unsigned)metric >= (unsigned)declared)
        eg_fail(game, "metric %d is not declared; setup declared %d", metric, declared);
    eg__merge(&chunk->reports[player * declared + metric], &(eg__summary){1, value, value, value});
    chunk->reported = true;
}

/* Moves the game's reports to the totals, or with no `out` flags drops them. */
EG__APART void eg__take_reports(eg__chunk *chunk, const uint8_t *out) {
    int metrics = chunk->batch->setup.num_metrics, players = chunk->game.players;
    for (int player = 0; out && player < players; player++) {
        for (int metric = 0; !out[player] && metric < metrics; metric++) {
            const eg__summary *report = &chunk->reports[player * metrics + metric];
            eg__merge(&chunk->now.metrics[metric], report);
            if (chunk->ends[player]) eg__merge(&chunk->final.metrics[metric], report);
        }
    }
    memset(chunk->reports, 0, sizeof(eg__summary) * (size_t)(players * metrics));
    chunk->reported = false;
}

EG__HOT eg_game *eg__take_game(eg__chunk *chunk, int64_t game) {
    eg__batch *batch = chunk->batch;
    chunk->game.state = batch->states + (size_t)game * batch->stride;
    chunk->game.id = batch->first_id + game;
    chunk->random = batch->random + game;
    chunk->slot = game * chunk->game.players;
    return &chunk->game;
}

EG__API void eg__seed_game(eg__chunk *chunk, uint64_t seed) {
    *chunk->random = eg__mix(seed + eg__mix((uint64_t)chunk->game.id));
}

EG__HOT void eg__set_outcome(eg_obs *obs, int64_t row, int64_t id, float reward, int end) {
    ((int64_t *)obs->ids.data)[row] = id;
    ((float *)obs->reward.data)[row] = reward;
    ((bool *)obs->done.data)[row] = end != EG__PLAYING;
    ((bool *)obs->truncated.data)[row] = end == EG__TRUNCATED;
}

/* One copy of the game's `observe` serves all but the commonest case. */
EG__APART void eg__observe_seldom(eg_obs *obs, int player, bool idle, bool ended) {
    eg__observe(obs, player, idle, ended);
}

EG__APART void eg__restart(eg__chunk *chunk, uint8_t *out) {
    memset(out, EG__PLAYING, (size_t)chunk->game.players);
    chunk->resetting = true;
    eg__game.reset(&chunk->game);
    chunk->resetting = false;
}

EG__APART void eg__reset_games(eg__chunk *chunk) {
    eg__batch *batch = chunk->batch;
    for (int64_t game = chunk->first; game < chunk->end; game++) {
        eg__take_game(chunk, game);
        uint8_t *out = batch->out + chunk->slot;
        if (batch->chosen[game]) {
            if (batch->awaits_seed[game]) eg__seed_game(chunk, batch->seed);
            batch->awaits_seed[game] = false;
            eg__restart(chunk, out);
            if (chunk->reported) eg__take_reports(chunk, out);
        }
        for (int player = 0; player < chunk->game.players; player++) {
            int64_t id = chunk->game.id * chunk->game.players + player;
            eg__set_outcome(&chunk->now, chunk->now.slots, id, 0, out[player]);
            eg__observe_seldom(&chunk->now, player, out[player], false);
        }
    }
}

EG__HOT void eg__step_game(eg__chunk *chunk, int64_t game, int players) {
    eg__batch *batch = chunk->batch;
    eg_obs *now = &chunk->now, *final = &chunk->final;
    eg__take_game(chunk, game);
    int64_t slot = game * players;
    uint8_t *out = batch->out + slot;
    int playing = 0;
    for (int player = 0; player < players; player++) playing += !out[player];
    if (playing) {
        chunk->stepping = true;
        eg__game.step(&chunk->game);
        chunk->stepping = false;
        if (chunk->reported) eg__take_reports(chunk, out);
    }
    for (int action = 0, all = now->num_actions; action < all; action++) {
        const eg__request *request = &batch->requests[action];
        if (!request->rows) continue;
        for (int player = 0; player < players; player++) {
            chunk->actors_at[action] += request->actor_lengths[slot + player];
            if (request->actees) chunk->actees_at[action] += request->actee_lengths[slot + player];
        }
    }
    for (int player = 0; player < players; player++) {
        float reward = out[player] ? 0 : chunk->rewards[player];
        int end = out[player] ? out[player] : chunk->ends[player];
        chunk->rewards[player] = 0;
        chunk->ends[player] = EG__PLAYING;
        int64_t id = chunk->game.id * players + player;
        eg__set_outcome(now, now->slots + player, id, reward, end);
        if (end == out[player]) continue;
        eg__set_outcome(final, final->slots, id, reward, end);
        eg__observe_seldom(final, player, false, true);
        out[player] = (uint8_t)end;
        playing--;
    }
    if (!playing && batch->autoreset) {
        eg__restart(chunk, out);
        if (chunk->reported) eg__take_reports(chunk, NULL);
    }
    for (int player = 0; player < players; player++) {
        if (out[player]) eg__observe_seldom(now, player, true, false);
        else eg__observe(now, player, false, false);
    }
}

EG__APART void eg__step_games(eg__chunk *chunk) {
    int players = chunk->game.players;
    if (players == 1) /* The loops over players then compile to nothing. */
        for (int64_t game = chunk->first; game < chunk->end; game++) eg__step_game(chunk, game, 1);
    else
        for (int64_t game = chunk->first; game < chunk->end; game++)
            eg__step_game(chunk, game, players);
}

/* Whether the actions answer the last batch. The host finds out why not. */
EG__APART bool eg__accept(eg__batch *batch, const eg_abi_action *actions) {
    int64_t slots = batch->games * batch->setup.players;
    for (int action = 0; action < batch->setup.num_actions; action++) {
        const eg__declared *declared = &batch->setup.actions[action];
        const eg_abi_action *given = &actions[action];
        eg__request *request = &batch->requests[action];
        if (given->rows != request->rows) return false;
        if (!given->rows) continue;
        if (given->lengths && memcmp(given->lengths, request->actor_lengths, 8 * (size_t)slots))
            return false;
        request->values = given->values;
        const uint64_t *indices = given->values;
        uint64_t outside = 0; /* Its top bit, in a form that vectorizes without AVX. */
        if (eg__is_continuous(declared->kind)) {
            const float *values = given->values;
            int nan = 0;
            for (int64_t i = 0; i < given->rows * declared->width; i++)
                nan |= eg__is_nan(values[i]);
            if (nan) return false;
        } else if (declared->kind == EG_KIND_SELECT_ENTITY) {
            for (int64_t slot = 0; slot < slots; slot++)
                for (int64_t i = 0; i < request->actor_lengths[slot]; i++, indices++)
                    outside |= *indices | ((uint64_t)request->actee_lengths[slot] - 1 - *indices);
        } else {
            uint64_t last = (uint64_t)declared->width - 1;
            for (int64_t i = 0; i < given->rows; i++) outside |= indices[i] | (last - indices[i]);
        }
        if (outside >> 63) return false;
    }
    return true;
}

#endif
