/* Private: check the caller's actions before any game moves, and draw random ones. */
#ifndef ENTITY_GYM_GPU_ACTIONS_H
#define ENTITY_GYM_GPU_ACTIONS_H

#include "step.h"

#define EG__REFUSE(action, player, format, ...)                       \
    eg__raise(EG_BAD_ACTIONS, player, "action \"%s\"" format,         \
              eg__kernel_spaces.actions[action].name, __VA_ARGS__)

EG__HOT void eg__check_row(const eg__launch *launch, eg__slot slot, int player, int action,
                           int row) {
    const eg__declared *declared = &eg__kernel_spaces.actions[action];
    const eg__action_fields *fields = &eg__actions[action];
    const eg__answer *answer = &launch->answers[action];
    if (eg__is_continuous(declared->kind)) {
        for (int i = 0; i < declared->width; i++)
            if (eg__is_nan(*EG__ANSWER(float, answer, slot, row, i)))
                EG__REFUSE(action, player, ": row %d gave NaN for dimension %d; expected a number",
                           row, i);
        return;
    }
    long long choice = *EG__ANSWER(int64_t, answer, slot, row, 0);
    if (choice < 0 || choice >= fields->choices)
        EG__REFUSE(action, player, ": row %d chose %lld; expected 0 to %d", row, choice,
                   fields->choices - 1);
    if (eg__selects(action) && !EG__AT(bool, slot, fields->actees, choice))
        EG__REFUSE(action, player, ": row %d chose place %lld, which holds no actee", row, choice);
    if (launch->strict && !*eg__allowed(slot, action, row, choice))
        EG__REFUSE(action, player, ": row %d chose %lld, which is masked", row, choice);
}

EG__API void eg__check_actions(const eg__launch *launch, int64_t game) {
    if (*launch->alarm.raised) return;
    for (int player = 0; player < EG__PLAYERS; player++) {
        eg__slot slot = eg__slot_of(launch, game, player);
        EG__UNROLLED for (int action = 0; action < EG__NUM_ACTIONS; action++) {
            int actors = eg__actor_count(slot, action);
            if (actors && !launch->answers[action].values)
                EG__REFUSE(action, player, " has %d actor%s but got no values", actors,
                           eg__plural(actors));
            for (int actor = 0; actor < actors; actor++)
                eg__check_row(launch, slot, player, action, eg__actor_row(slot, action, actor));
        }
    }
}

EG__API void eg__check_chosen(const eg__launch *launch, int64_t game) {
    long long first = game * EG__PLAYERS;
    for (int player = 1; player < EG__PLAYERS; player++)
        if (launch->chosen[first + player] != launch->chosen[first])
            eg__raise(EG__BAD_RESET, EG__WHOLE_GAME,
                      "the players of a game restart together: give all of slots %lld to %lld, or "
                      "none", first, first + EG__PLAYERS - 1);
}

/* Uniform, or beside an infinite bound close to normal: twelve uniform draws have variance 1. */
EG__HOT float eg__random_value(eg_game *agent, float low, float high) {
    if (low > -INFINITY && high < INFINITY) return (float)eg_uniform(agent, low, high);
    double normal = 0;
    for (int i = 0; i < 12; i++) normal += eg_uniform(agent, -0.5, 0.5);
    if (low > -INFINITY) return (float)(low + fabs(normal));
    return (float)(high < INFINITY ? high - fabs(normal) : normal);
}

EG__HOT int eg__random_choice(eg_game *agent, eg__slot slot, int player, int action, int row) {
    int legal = 0, choices = eg__actions[action].choices;
    for (int i = 0; i < choices; i++) legal += *eg__allowed(slot, action, row, i);
    if (!legal)
        eg__raise(EG_BAD_OBSERVATION, player, "action \"%s\" has an actor whose mask row is all "
                  "false; each actor needs a legal choice", eg__kernel_spaces.actions[action].name);
    int skipped = eg_random_below(agent, legal), choice = 0;
    while (!*eg__allowed(slot, action, row, choice) || skipped--) choice++;
    return choice;
}

/* Fills the answers, with zeros in the rows that have no actor. The draws come from a stream of
 * their own, so that they leave the game's unchanged. */
EG__API void eg__draw_actions(const eg__launch *launch, int64_t game) {
    uint64_t random = launch->agent_random[game];
    eg__play agent = {.random = &random};
    bool failed = *launch->alarm.raised;
    for (int player = 0; player < EG__PLAYERS; player++) {
        eg__slot slot = eg__slot_of(launch, game, player);
        EG__UNROLLED for (int action = 0; action < EG__NUM_ACTIONS; action++) {
            const eg__declared *declared = &eg__kernel_spaces.actions[action];
            const eg__answer *answer = &launch->answers[action];
            for (int row = 0; row < eg__actions[action].rows; row++) {
                bool acts = !failed && EG__AT(bool, slot, eg__actions[action].actors, row);
                if (!eg__is_continuous(declared->kind)) {
                    *EG__ANSWER(int64_t, answer, slot, row, 0) =
                        acts ? eg__random_choice(&agent.game, slot, player, action, row) : 0;
                    continue;
                }
                for (int i = 0; i < declared->width; i++) {
                    float low = declared->bounds[2 * i], high = declared->bounds[2 * i + 1];
                    *EG__ANSWER(float, answer, slot, row, i) =
                        acts ? eg__random_value(&agent.game, low, high) : 0;
                }
            }
        }
    }
    launch->agent_random[game] = random;
}

#endif
