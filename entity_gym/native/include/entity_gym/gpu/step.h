/* Private: a thread takes up its game, reads the caller's actions and shows the results. */
#ifndef ENTITY_GYM_GPU_STEP_H
#define ENTITY_GYM_GPU_STEP_H

#include "metrics.h"
#include "observe.h"

#include "../game/episode.h"

typedef struct eg__thread {
    eg__play play; /* First, so that helpers get from a game to its thread. */
    const eg__launch *launch;
    int64_t game; /* Its place among the games of the batch. */
} eg__thread;

EG__HOT eg__slot eg__player_slot(const eg_game *game, int player) {
    const eg__thread *thread = (const eg__thread *)game;
    return eg__slot_of(thread->launch, thread->game, player);
}

EG__HOT const eg__spaces *eg__played_spaces(const eg_game *game) {
    (void)game;
    return &eg__kernel_spaces;
}

/* The batch still holds what it asked for: a thread writes its slots only after the game's step. */
EG__HOT int eg__read_actors(eg_game *game, int player, int action) {
    return eg__actor_count(eg__player_slot(game, player), action);
}

EG__HOT int eg__read_choice(eg_game *game, int player, int action, int actor) {
    const eg__answer *answer = &((eg__thread *)game)->launch->answers[action];
    eg__slot slot = eg__player_slot(game, player);
    return (int)*EG__ANSWER(int64_t, answer, slot, eg__actor_row(slot, action, actor), 0);
}

EG__HOT float eg__read_value(eg_game *game, int player, int action, int actor, int dimension) {
    const eg__answer *answer = &((eg__thread *)game)->launch->answers[action];
    eg__slot slot = eg__player_slot(game, player);
    return *EG__ANSWER(float, answer, slot, eg__actor_row(slot, action, actor), dimension);
}

EG__HOT eg_entity eg__read_target(eg_game *game, int player, int action, int actor) {
    eg_entity target = {0, eg__read_choice(game, player, action, actor)};
    while (target.type < EG__NUM_TYPES - 1 && target.row >= eg__types[target.type + 1].capacity)
        target.row -= eg__types[++target.type].capacity;
    return target;
}

EG__HOT void eg__add_report(eg__play *play, int metric, const eg__summary *report, bool ended) {
    const eg__thread *thread = (eg__thread *)play;
    eg__summary *tallies = eg__tallies_of(thread->launch, thread->game);
    eg__tally(&tallies[metric], *report);
    if (ended) eg__tally(&tallies[EG__NUM_METRICS + metric], *report);
}

EG__HOT void eg__show_outcome(eg__play *play, int player, float reward, int end, bool ended) {
    eg__slot slot = eg__player_slot(&play->game, player);
    EG__AT(float, slot, eg__batch_fields.reward, 0) = reward;
    EG__AT(bool, slot, eg__batch_fields.done, 0) = end != EG__PLAYING;
    EG__AT(bool, slot, eg__batch_fields.truncated, 0) = end == EG__TRUNCATED;
    EG__AT(bool, slot, eg__batch_fields.ended, 0) = ended;
    if (ended) eg__observe(&play->game, player, slot, true, false);
}

EG__HOT void eg__show_player(eg__play *play, int player, bool out) {
    eg__observe(&play->game, player, eg__player_slot(&play->game, player), false, out);
}

/* A game wants its state in one piece, but neighbouring threads should touch neighbouring memory.
 * So a small state is stored word by word, each word as an array over all games, and the thread
 * works on a copy in its local memory, which a GPU interleaves in the same way. A large state has
 * EG__STATE_WORDS == 0, and is used where it lies. */
EG__HOT void eg__with_game(const eg__launch *launch, int64_t game, void (*work)(eg__thread *)) {
    if (*launch->alarm.raised) {
        eg__spoil_rewards(launch->alarm.rewards, game);
        return;
    }
    typedef uint32_t __attribute__((may_alias)) word;
    _Alignas(16) word copy[EG__STATE_WORDS ? EG__STATE_WORDS : 1];
    word *words = (word *)launch->states + game;
    int64_t pitch = launch->game_pitch;
    for (int i = 0; i < EG__STATE_WORDS; i++) copy[i] = words[i * pitch];

    uint64_t random = launch->random[game];
    uint8_t out[EG__PLAYERS], ends[EG__PLAYERS] = {0};
    for (int player = 0; player < EG__PLAYERS; player++)
        out[player] = launch->out[game * EG__PLAYERS + player];
    float rewards[EG__PLAYERS] = {0};
    eg__summary reports[EG__PLAYERS * EG__NUM_METRICS + 1];
    void *state = EG__STATE_WORDS ? (char *)copy : launch->states + game * EG__STATE_STRIDE;
    eg__thread thread = {
        .play = {.game = {state, launch->shared, launch->first_id + game, EG__PLAYERS},
                 .random = &random, .out = out,
                 .rewards = rewards, .ends = ends, .reports = reports},
        .launch = launch,
        .game = game,
    };
    work(&thread);

    for (int i = 0; i < EG__STATE_WORDS; i++) words[i * pitch] = copy[i];
    launch->random[game] = random;
    for (int player = 0; player < EG__PLAYERS; player++)
        launch->out[game * EG__PLAYERS + player] = out[player];
}

#endif
