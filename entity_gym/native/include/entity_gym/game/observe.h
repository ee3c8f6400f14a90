/* Private: the helpers of `observe`, which check each call and hand it to the backend. */
#ifndef ENTITY_GYM_GAME_OBSERVE_H
#define ENTITY_GYM_GAME_OBSERVE_H

#include "base.h"

/* ---- The backend defines these. Before this file, it also defines eg__bad_obs(obs, format, ...),
 * which stops the call like eg_fail. Counts and rows are those of the observation in hand. ---- */

EG__HOT const eg__spaces *eg__observed_spaces(const eg_obs *obs);
EG__HOT int64_t eg__rows_given(const eg_obs *obs, int type);
EG__HOT int64_t eg__actors_given(const eg_obs *obs, int action);
EG__HOT int64_t eg__actees_given(const eg_obs *obs, int action);
/* Returns the new row. */
EG__HOT int eg__store_row(eg_obs *obs, int type, const float *features, int width);
EG__HOT void eg__store_hidden(eg_obs *obs, int type, int row);
/* Called once, after the last row. */
EG__HOT void eg__complete_entities(eg_obs *obs);
/* Adds `count` entities of a type, from `row` on. A global action's actor is of type EG_GLOBAL. */
EG__HOT void eg__store_actors(eg_obs *obs, int action, int type, int row, int64_t count);
EG__HOT void eg__store_actees(eg_obs *obs, int action, int type, int row, int64_t count);
/* Adds to the rows that obs->masks[action] counts. */
EG__HOT void eg__store_mask(eg_obs *obs, int action, int rows, const bool *allowed, int width);

/* ---- The helpers. ---- */

EG__HOT const eg__declared *eg__type(const eg_obs *obs, int type) {
    const eg__spaces *spaces = eg__observed_spaces(obs);
    if ((unsigned)type >= (unsigned)spaces->num_types)
        eg__bad_obs(obs, "type %d is not declared; setup declared %d", type, spaces->num_types);
    return &spaces->types[type + 1];
}

EG__HOT const eg__declared *eg__action(const eg_obs *obs, int action) {
    const eg__spaces *spaces = eg__observed_spaces(obs);
    if ((unsigned)action >= (unsigned)spaces->num_actions)
        eg__bad_obs(obs, "action %d is not declared; setup declared %d", action,
                    spaces->num_actions);
    return &spaces->actions[action];
}

EG__HOT const char *eg__type_name(const eg_obs *obs, int type) {
    return type == EG_GLOBAL ? "__global__" : eg__observed_spaces(obs)->types[type + 1].name;
}

EG__HOT int eg_row(eg_obs *obs, int type, const float *features, int width) {
    int wanted = (type == EG_GLOBAL ? eg__observed_spaces(obs)->types : eg__type(obs, type))->width;
    if (width != wanted)
        eg__bad_obs(obs, "type \"%s\", row %lld has %d value%s for %d feature%s",
                    eg__type_name(obs, type), (long long)eg__rows_given(obs, type), width,
                    eg__plural(width), wanted, eg__plural(wanted));
    if (obs->sealed)
        eg__bad_obs(obs, "a row of \"%s\" comes after actors or actees; give all entities first",
                    eg__type_name(obs, type));
    return eg__store_row(obs, type, features, width);
}

EG__HOT void eg__require_row(const eg_obs *obs, int type, int row) {
    const eg__declared *declared = eg__type(obs, type);
    long long count = eg__rows_given(obs, type);
    if (row < 0 || row >= count)
        eg__bad_obs(obs, "type \"%s\" has %lld row%s, so there is no row %d", declared->name, count,
                    eg__plural(count), row);
}

EG__HOT void eg_hide(eg_obs *obs, int type, int row) {
    eg__require_row(obs, type, row);
    eg__store_hidden(obs, type, row);
}

EG__HOT void eg__seal(eg_obs *obs) {
    if (obs->sealed) return;
    obs->sealed = true;
    eg__complete_entities(obs);
}

EG__HOT void eg__begin_actors(eg_obs *obs, int action, int type) {
    const eg__declared *declared = eg__action(obs, action);
    if (eg__is_global(declared->kind))
        eg__bad_obs(obs, "action \"%s\" is global; use eg_ask", declared->name);
    eg__type(obs, type);
    eg__seal(obs);
}

EG__HOT void eg__begin_actees(eg_obs *obs, int action, int type) {
    const eg__declared *declared = eg__action(obs, action);
    if (declared->kind != EG_KIND_SELECT_ENTITY)
        eg__bad_obs(obs, "action \"%s\" selects no entity, so it has no actees", declared->name);
    eg__type(obs, type);
    eg__seal(obs);
}

EG__HOT void eg_actors(eg_obs *obs, int action, int type) {
    eg__begin_actors(obs, action, type);
    eg__store_actors(obs, action, type, 0, eg__rows_given(obs, type));
}

EG__HOT void eg_actor(eg_obs *obs, int action, int type, int row) {
    eg__begin_actors(obs, action, type);
    eg__require_row(obs, type, row);
    eg__store_actors(obs, action, type, row, 1);
}

EG__HOT void eg_actees(eg_obs *obs, int action, int type) {
    eg__begin_actees(obs, action, type);
    eg__store_actees(obs, action, type, 0, eg__rows_given(obs, type));
}

EG__HOT void eg_actee(eg_obs *obs, int action, int type, int row) {
    eg__begin_actees(obs, action, type);
    eg__require_row(obs, type, row);
    eg__store_actees(obs, action, type, row, 1);
}

EG__HOT void eg_ask(eg_obs *obs, int action) {
    const eg__declared *declared = eg__action(obs, action);
    if (!eg__is_global(declared->kind))
        eg__bad_obs(obs, "action \"%s\" is not global; use eg_actors", declared->name);
    eg__seal(obs);
    if (!eg__actors_given(obs, action)) eg__store_actors(obs, action, EG_GLOBAL, 0, 1);
}

EG__HOT void eg_mask(eg_obs *obs, int action, int rows, const bool *allowed, int width) {
    const eg__declared *declared = eg__action(obs, action);
    if (obs->masks[action].rows < 0) {
        if (eg__is_continuous(declared->kind))
            eg__bad_obs(obs, "action \"%s\" is continuous, so it has no mask", declared->name);
        /* The actees may come later, so here the first row sets the width. */
        bool selects = declared->kind == EG_KIND_SELECT_ENTITY;
        obs->masks[action].rows = 0;
        obs->masks[action].width = selects && width >= 0 ? width : declared->width;
    }
    int wanted = obs->masks[action].width;
    if (width != wanted || rows < 0)
        eg__bad_obs(obs, "action \"%s\" needs mask rows of %d flag%s, got %d row%s of %d",
                    declared->name, wanted, eg__plural(wanted), rows, eg__plural(rows), width);
    eg__store_mask(obs, action, rows, allowed, width);
    obs->masks[action].rows += rows;
}

/* ---- For the backend, around a game's `observe`. ---- */

/* Refuses a mask that does not fit its actors and actees. */
EG__HOT void eg__check_mask(const eg_obs *obs, int action) {
    const eg__declared *declared = &eg__observed_spaces(obs)->actions[action];
    long long actors = eg__actors_given(obs, action), rows = obs->masks[action].rows;
    if (rows != actors)
        eg__bad_obs(obs, "action \"%s\" has %lld actor%s but the mask has %lld row%s; give one row "
                    "per actor", declared->name, actors, eg__plural(actors), rows,
                    eg__plural(rows));
    long long actees = eg__actees_given(obs, action);
    int width = obs->masks[action].width;
    if (declared->kind == EG_KIND_SELECT_ENTITY && actors && width != actees)
        eg__bad_obs(obs, "action \"%s\" has %lld actee%s but the mask rows have %d flag%s",
                    declared->name, actees, eg__plural(actees), width, eg__plural(width));
}

/* Takes a player's observation from the game. The backend then finishes each action and grid. */
EG__HOT void eg__ask_game(const eg_game *game, int player, eg_obs *obs) {
    const eg__spaces *spaces = eg__observed_spaces(obs);
    obs->player = player;
    obs->sealed = false;
    obs->grids_given = 0;
    for (int action = 0, all = spaces->num_actions; action < all; action++)
        obs->masks[action].rows = -1;
    eg__game.observe(game, player, obs);
    eg__seal(obs);
    int width = spaces->types[0].width;
    long long rows = eg__rows_given(obs, EG_GLOBAL);
    if (width && rows != 1)
        eg__bad_obs(obs, "global_features has %lld values for %d feature%s; give one row",
                    rows * width, width, eg__plural(width));
}

#endif
