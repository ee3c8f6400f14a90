/* Private: read the host's actions, and take each of a chunk's games through a step or a reset. */
#ifndef ENTITY_GYM_CPU_STEP_H
#define ENTITY_GYM_CPU_STEP_H

#include "../game/episode.h"
#include "observe.h"

EG__HOT const eg__spaces *eg__played_spaces(const eg_game *game) {
    return &((const eg__chunk *)game)->now.spaces;
}

EG__HOT int eg__read_actors(eg_game *game, int player, int action) {
    const eg__chunk *chunk = (eg__chunk *)game;
    return (int)chunk->batch->requests[action].actor_lengths[chunk->slot + player];
}

/* The actor's row in the action's values. */
EG__HOT int64_t eg__answer_row(eg_game *game, int player, int action, int actor) {
    int64_t row = ((eg__chunk *)game)->actors_at[action] + actor;
    for (int earlier = 0; earlier < player; earlier++)
        row += eg__read_actors(game, earlier, action);
    return row;
}

EG__HOT int eg__read_choice(eg_game *game, int player, int action, int actor) {
    const int64_t *choices = ((eg__chunk *)game)->batch->requests[action].values;
    return (int)choices[eg__answer_row(game, player, action, actor)];
}

EG__HOT float eg__read_value(eg_game *game, int player, int action, int actor, int dimension) {
    const float *values = ((eg__chunk *)game)->batch->requests[action].values;
    int width = eg__played_spaces(game)->actions[action].width;
    return values[eg__answer_row(game, player, action, actor) * width + dimension];
}

EG__HOT eg_entity eg__read_target(eg_game *game, int player, int action, int actor) {
    const eg__chunk *chunk = (eg__chunk *)game;
    const eg__batch *batch = chunk->batch;
    const eg__request *request = &batch->requests[action];
    int64_t place = chunk->actees_at[action] + eg__read_choice(game, player, action, actor);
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

EG__HOT void eg__add_report(eg__play *play, int metric, const eg__summary *report, bool ended) {
    eg__chunk *chunk = (eg__chunk *)play;
    eg__merge(&chunk->now.metrics[metric], report);
    if (ended) eg__merge(&chunk->final.metrics[metric], report);
}

EG__HOT void eg__set_outcome(eg__part *part, int64_t row, int64_t id, float reward, int end) {
    ((int64_t *)part->ids.data)[row] = id;
    ((float *)part->reward.data)[row] = reward;
    ((bool *)part->done.data)[row] = end != EG__PLAYING;
    ((bool *)part->truncated.data)[row] = end == EG__TRUNCATED;
}

/* One copy of the game's `observe` serves all but the commonest case. */
EG__APART void eg__observe_seldom(eg__part *part, int player, bool idle, bool ended) {
    eg__observe(part, player, idle, ended);
}

EG__HOT void eg__show_outcome(eg__play *play, int player, float reward, int end, bool ended) {
    eg__part *now = &((eg__chunk *)play)->now, *final = &((eg__chunk *)play)->final;
    int64_t id = play->game.id * play->game.players + player;
    eg__set_outcome(now, now->slots + player, id, reward, end);
    if (!ended) return;
    eg__set_outcome(final, final->slots, id, reward, end);
    eg__observe_seldom(final, player, false, true);
}

EG__HOT void eg__show_player(eg__play *play, int player, bool out) {
    eg__part *now = &((eg__chunk *)play)->now;
    if (out) eg__observe_seldom(now, player, true, false);
    else eg__observe(now, player, false, false);
}

EG__HOT eg__play *eg__take_game(eg__chunk *chunk, int64_t game) {
    eg__batch *batch = chunk->batch;
    eg__play *play = &chunk->play;
    chunk->slot = game * play->game.players;
    play->game.state = batch->states + (size_t)game * batch->stride;
    play->game.id = batch->first_id + game;
    play->random = batch->random + game;
    play->out = batch->out + chunk->slot;
    return play;
}

EG__APART void eg__reset_games(eg__chunk *chunk) {
    eg__batch *batch = chunk->batch;
    for (int64_t game = chunk->first; game < chunk->end; game++)
        eg__reset_game(eg__take_game(chunk, game), batch->chosen[game], &batch->awaits_seed[game],
                       batch->seed);
}

/* Steps a game, and moves on to the next one's actions. */
EG__HOT void eg__advance(eg__chunk *chunk, int64_t game, int players) {
    eg__batch *batch = chunk->batch;
    eg__step_game(eg__take_game(chunk, game), players, batch->autoreset);
    for (int action = 0, all = chunk->now.spaces.num_actions; action < all; action++) {
        const eg__request *request = &batch->requests[action];
        if (!request->rows) continue;
        for (int64_t slot = game * players; slot < (game + 1) * players; slot++) {
            chunk->actors_at[action] += request->actor_lengths[slot];
            if (request->actees) chunk->actees_at[action] += request->actee_lengths[slot];
        }
    }
}

EG__APART void eg__step_games(eg__chunk *chunk) {
    int players = chunk->play.game.players;
    if (players == 1) /* The loops over players then compile to nothing. */
        for (int64_t game = chunk->first; game < chunk->end; game++) eg__advance(chunk, game, 1);
    else
        for (int64_t game = chunk->first; game < chunk->end; game++)
            eg__advance(chunk, game, players);
}

/* Whether the actions answer the last batch. The host finds out why not. */
EG__APART bool eg__accept(eg__batch *batch, const eg_abi_action *actions) {
    int64_t slots = batch->games * batch->setup.spaces.players;
    for (int action = 0; action < batch->setup.spaces.num_actions; action++) {
        const eg__declared *declared = &batch->setup.spaces.actions[action];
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
