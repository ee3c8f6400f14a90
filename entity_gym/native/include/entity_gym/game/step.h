/* Private: the helpers of `step`, which read the actions and note the results. */
#ifndef ENTITY_GYM_GAME_STEP_H
#define ENTITY_GYM_GAME_STEP_H

#include "random.h"

/* ---- The backend defines these. They read the last batch and the actions that answer it, and
 * their arguments have been checked. ---- */

EG__HOT const eg__spaces *eg__played_spaces(const eg_game *game);
EG__HOT int eg__read_actors(eg_game *game, int player, int action);
EG__HOT int eg__read_choice(eg_game *game, int player, int action, int actor);
EG__HOT float eg__read_value(eg_game *game, int player, int action, int actor, int dimension);
EG__HOT eg_entity eg__read_target(eg_game *game, int player, int action, int actor);

/* ---- The helpers. ---- */

EG__HOT eg__play *eg__with_player(eg_game *game, int player) {
    if ((unsigned)player >= (unsigned)game->players)
        eg_fail(game, "there is no player %d; expected 0 to %d", player, game->players - 1);
    return (eg__play *)game;
}

EG__HOT eg__play *eg__in_step(eg_game *game, int player) {
    if (!((eg__play *)game)->stepping)
        eg_fail(game, "only step may read actions, pay rewards or end episodes");
    return eg__with_player(game, player);
}

EG__HOT int eg_num_actors(eg_game *game, int player, int action) {
    eg__in_step(game, player);
    int declared = eg__played_spaces(game)->num_actions;
    if ((unsigned)action >= (unsigned)declared)
        eg_fail(game, "action %d is not declared; setup declared %d", action, declared);
    return eg__read_actors(game, player, action);
}

/* `kind` and `also` are the kinds of action that `helper` reads. */
EG__HOT const eg__declared *eg__require_actor(eg_game *game, int player, int action, int actor,
                                              eg_kind kind, eg_kind also, const char *helper) {
    int count = eg_num_actors(game, player, action);
    const eg__declared *declared = &eg__played_spaces(game)->actions[action];
    if (declared->kind != kind && declared->kind != also)
        eg_fail(game, "action \"%s\" is not of the kind that %s reads", declared->name, helper);
    if ((unsigned)actor >= (unsigned)count)
        eg_fail(game, "action \"%s\" of player %d has %d actor%s, so there is no actor %d",
                declared->name, player, count, eg__plural(count), actor);
    return declared;
}

EG__HOT int eg_choice(eg_game *game, int player, int action, int actor) {
    eg__require_actor(game, player, action, actor, EG_KIND_CATEGORICAL, EG_KIND_GLOBAL_CATEGORICAL,
                      "eg_choice");
    return eg__read_choice(game, player, action, actor);
}

EG__HOT float eg_value(eg_game *game, int player, int action, int actor, int dimension) {
    const eg__declared *declared = eg__require_actor(
        game, player, action, actor, EG_KIND_CONTINUOUS, EG_KIND_GLOBAL_CONTINUOUS, "eg_value");
    if ((unsigned)dimension >= (unsigned)declared->width)
        eg_fail(game, "action \"%s\" has no dimension %d; expected 0 to %d", declared->name,
                dimension, declared->width - 1);
    float value = eg__read_value(game, player, action, actor, dimension);
    float low = declared->bounds[2 * dimension], high = declared->bounds[2 * dimension + 1];
    return value < low ? low : value > high ? high : value;
}

EG__API eg_entity eg_target(eg_game *game, int player, int action, int actor) {
    eg__require_actor(game, player, action, actor, EG_KIND_SELECT_ENTITY, EG_KIND_SELECT_ENTITY,
                      "eg_target");
    return eg__read_target(game, player, action, actor);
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
    eg__play *play = eg__with_player(game, player);
    if (!play->stepping && !play->resetting) eg_fail(game, "only reset and step may report");
    int declared = eg__played_spaces(game)->num_metrics;
    if ((unsigned)metric >= (unsigned)declared)
        eg_fail(game, "metric %d is not declared; setup declared %d", metric, declared);
    for (int i = 0; !play->reported && i < game->players * declared; i++)
        play->reports[i] = (eg__summary){0, 0, 0, 0};
    play->reported = true;
    eg__merge(&play->reports[player * declared + metric], &(eg__summary){1, value, value, value});
}

#endif
