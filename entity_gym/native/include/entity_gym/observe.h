/* Private: the helpers of `observe`, and what turns their calls into one slot of a batch. */
#ifndef ENTITY_GYM_OBSERVE_H
#define ENTITY_GYM_OBSERVE_H

#include "core.h"

/* The indices of a dropped type start at -(type + 1) times this. */
#define EG__DROPPED_STRIDE ((int64_t)1 << 40)

EG__HOT eg__type_out *eg__type(eg_obs *obs, int type) {
    if ((unsigned)type >= (unsigned)obs->num_types)
        eg__bad_obs(obs, "type %d is not declared; setup declared %d", type, obs->num_types);
    return &obs->types[type + 1];
}

EG__HOT eg__action_out *eg__action(eg_obs *obs, int action) {
    if ((unsigned)action >= (unsigned)obs->num_actions)
        eg__bad_obs(obs, "action %d is not declared; setup declared %d", action, obs->num_actions);
    return &obs->actions[action];
}

EG__API const char *eg__type_name(const eg_obs *obs, int type) {
    return type == EG_GLOBAL ? "__global__" : obs->setup->types[type + 1].name;
}

EG__API const char *eg__action_name(const eg_obs *obs, int action) {
    return obs->setup->actions[action].name;
}

EG__HOT int eg_row(eg_obs *obs, int type, const float *features, int width) {
    eg__type_out *out = type == EG_GLOBAL ? obs->types : eg__type(obs, type);
    if (width != out->width)
        eg__bad_obs(obs, "type \"%s\", row %lld has %d value%s for %d feature%s",
                    eg__type_name(obs, type), (long long)(out->values.rows - out->mark), width,
                    eg__plural(width), out->width, eg__plural(out->width));
    if (obs->sealed)
        eg__bad_obs(obs, "a row of \"%s\" comes after actors or actees; give all entities first",
                    eg__type_name(obs, type));
    int64_t row = eg__append(obs, &out->values, 1);
    float *values = (float *)out->values.data + row * width;
    for (int i = 0; i < width; i++) values[i] = features[i];
    return (int)(row - out->mark);
}

EG__HOT void eg__require_row(eg_obs *obs, int type, int row, int64_t count) {
    if (row < 0 || row >= count)
        eg__bad_obs(obs, "type \"%s\" has %lld row%s, so there is no row %d",
                    eg__type_name(obs, type), (long long)count, eg__plural(count), row);
}

EG__API void eg_hide(eg_obs *obs, int type, int row) {
    eg__type_out *out = eg__type(obs, type);
    eg__require_row(obs, type, row, out->values.rows - out->mark);
    eg__pad(obs, &out->visible, out->mark + row + 1);
    out->visible.data[out->mark + row] = 0;
    out->visible.given = true;
}

/* The entities are complete, so their indices are known. */
EG__HOT void eg__seal(eg_obs *obs) {
    if (obs->sealed) return;
    obs->sealed = true;
    int64_t index = 0, slot = obs->slots;
    const eg__order *order = obs->order;
    for (int i = 0, kept = order->count, all = obs->num_types; i < all; i++) {
        int type = order->types[i];
        eg__type_out *out = &obs->types[type + 1];
        int64_t count = out->count = out->values.rows - out->mark;
        ((int64_t *)out->lengths.data)[slot] = count;
        out->index = i < kept ? index : -(type + 1) * EG__DROPPED_STRIDE;
        if (i < kept) index += count;
    }
    obs->types[0].index = index;
}

/* Lists one row of a type, or all if `every`. */
EG__HOT void eg__list(eg_obs *obs, eg__column *column, int type, int row, bool every) {
    eg__type_out *of = eg__type(obs, type);
    eg__seal(obs);
    if (!every) eg__require_row(obs, type, row, of->count);
    int64_t count = every ? of->count : 1, index = of->index + row;
    int64_t first = eg__append(obs, column, count);
    int64_t *indices = (int64_t *)column->data + first;
    for (int64_t i = 0; i < count; i++) indices[i] = index + i;
    if (index < 0) obs->names_dropped_type = true;
}

EG__HOT eg__column *eg__actors_of(eg_obs *obs, int action) {
    eg__action_out *out = eg__action(obs, action);
    if (eg__is_global(out->kind))
        eg__bad_obs(obs, "action \"%s\" is global; use eg_ask", eg__action_name(obs, action));
    return &out->actors;
}

EG__HOT eg__column *eg__actees_of(eg_obs *obs, int action) {
    eg__action_out *out = eg__action(obs, action);
    if (out->kind != EG_KIND_SELECT_ENTITY)
        eg__bad_obs(obs, "action \"%s\" selects no entity, so it has no actees",
                    eg__action_name(obs, action));
    return &out->actees;
}

EG__HOT void eg_actors(eg_obs *obs, int action, int type) {
    eg__list(obs, eg__actors_of(obs, action), type, 0, true);
}

EG__HOT void eg_actor(eg_obs *obs, int action, int type, int row) {
    eg__list(obs, eg__actors_of(obs, action), type, row, false);
}

EG__HOT void eg_actees(eg_obs *obs, int action, int type) {
    eg__list(obs, eg__actees_of(obs, action), type, 0, true);
}

EG__HOT void eg_actee(eg_obs *obs, int action, int type, int row) {
    eg__list(obs, eg__actees_of(obs, action), type, row, false);
}

EG__HOT void eg_ask(eg_obs *obs, int action) {
    eg__action_out *out = eg__action(obs, action);
    if (!eg__is_global(out->kind))
        eg__bad_obs(obs, "action \"%s\" is not global; use eg_actors",
                    eg__action_name(obs, action));
    eg__seal(obs);
    if (out->actors.rows > out->actors_mark) return;
    int64_t row = eg__append(obs, &out->actors, 1);
    ((int64_t *)out->actors.data)[row] = obs->types[0].index;
}

EG__HOT void eg_mask(eg_obs *obs, int action, int rows, const bool *allowed, int width) {
    eg__action_out *out = eg__action(obs, action);
    bool selects = out->kind == EG_KIND_SELECT_ENTITY;
    if (out->mask_rows < 0) {
        if (eg__is_continuous(out->kind))
            eg__bad_obs(obs, "action \"%s\" is continuous, so it has no mask",
                        eg__action_name(obs, action));
        eg__pad(obs, &out->mask, out->mask_mark);
        out->mask_rows = 0;
        out->mask_width = selects && width >= 0 ? width : out->width;
    }
    if (width != out->mask_width || rows < 0)
        eg__bad_obs(obs, "action \"%s\" needs mask rows of %d flag%s, got %d row%s of %d",
                    eg__action_name(obs, action), out->mask_width, eg__plural(out->mask_width),
                    rows, eg__plural(rows), width);
    int64_t flags = (int64_t)rows * width;
    int64_t first = eg__append(obs, &out->mask, selects ? flags : rows);
    bool *into = (bool *)out->mask.data + (selects ? first : first * width);
    for (int64_t i = 0; i < flags; i++) into[i] = allowed[i];
    out->mask_rows += rows;
}

EG__HOT void eg__check_mask(eg_obs *obs, int action) {
    eg__action_out *out = &obs->actions[action];
    long long actors = out->actors.rows - out->actors_mark;
    long long actees = out->actees.rows - out->actees_mark;
    if (out->mask_rows != actors)
        eg__bad_obs(obs, "action \"%s\" has %lld actor%s but the mask has %lld row%s; give one row "
                    "per actor", eg__action_name(obs, action), actors, eg__plural(actors),
                    (long long)out->mask_rows, eg__plural(out->mask_rows));
    if (out->kind == EG_KIND_SELECT_ENTITY && actors && out->mask_width != actees)
        eg__bad_obs(obs, "action \"%s\" has %lld actee%s but the mask rows have %d flag%s",
                    eg__action_name(obs, action), actees, eg__plural(actees), out->mask_width,
                    eg__plural(out->mask_width));
}

/* Takes back what this slot said about an action. */
EG__HOT void eg__withdraw(eg__action_out *out) {
    out->actors.rows = out->actors_mark;
    out->actees.rows = out->actees_mark;
    if (out->mask.rows > out->mask_mark) out->mask.rows = out->mask_mark;
}

/* Removes the actees that the filter drops, with their flags. Returns whether an actor is dropped,
 * which is an error unless the episode has ended. */
EG__COLD bool eg__apply_filter(eg_obs *obs, bool ended) {
    for (int action = 0; action < obs->num_actions; action++) {
        eg__action_out *out = &obs->actions[action];
        for (int64_t row = out->actors_mark; row < out->actors.rows; row++) {
            int64_t index = ((int64_t *)out->actors.data)[row];
            if (index >= 0) continue;
            if (ended) return true;
            eg__bad_obs(obs, "the filter drops the type \"%s\", but its entities take the action "
                        "\"%s\"; keep the type, with no features if need be",
                        eg__type_name(obs, (int)((-index - 1) / EG__DROPPED_STRIDE)),
                        eg__action_name(obs, action));
        }
        int64_t count = out->actees.rows - out->actees_mark, kept = 0;
        if (!count) continue;
        int64_t *actees = (int64_t *)out->actees.data + out->actees_mark;
        if (out->mask_rows >= 0) {
            eg__check_mask(obs, action);
            char *flags = out->mask.data + out->mask_mark;
            out->mask.rows = out->mask_mark;
            for (int64_t i = 0; i < out->mask_rows * count; i++)
                if (actees[i % count] >= 0) out->mask.data[out->mask.rows++] = flags[i];
        }
        for (int64_t i = 0; i < count; i++)
            if (actees[i] >= 0) actees[kept++] = actees[i];
        out->actees.rows = out->actees_mark + kept;
        out->mask_width = (int)kept;
    }
    return false;
}

EG__HOT void eg__finish_action(eg_obs *obs, int action, bool idle) {
    eg__action_out *out = &obs->actions[action];
    if (idle) {
        eg__withdraw(out);
    } else if (out->mask_rows >= 0) {
        eg__check_mask(obs, action);
        out->mask.given = true;
    }
    out->mask_rows = -1;
    int64_t actors = out->actors.rows - out->actors_mark, flags = actors;
    if (out->kind == EG_KIND_SELECT_ENTITY) {
        int64_t actees = out->actees.rows - out->actees_mark;
        if (!(flags = actors * actees)) {
            eg__withdraw(out);
            actors = actees = 0;
        }
        ((int64_t *)out->actee_lengths.data)[obs->slots] = actees;
        out->actees_mark += actees;
    }
    ((int64_t *)out->actor_lengths.data)[obs->slots] = actors;
    out->actors_mark += actors;
    out->mask_mark += flags;
}

/* Adds the slot of a player. An idle slot has no actors. */
EG__HOT void eg__observe(eg_obs *obs, int player, bool idle, bool ended) {
    obs->player = player;
    obs->sealed = false;
    eg__game.observe(&obs->chunk->game, player, obs);
    eg__seal(obs);
    eg__type_out *global = obs->types;
    if (global->width && global->values.rows - global->mark != 1)
        eg__bad_obs(obs, "global_features has %lld values for %d feature%s; give one row",
                    (long long)(global->values.rows - global->mark) * global->width, global->width,
                    eg__plural(global->width));
    if (obs->names_dropped_type) {
        obs->names_dropped_type = false;
        idle = idle || eg__apply_filter(obs, ended);
    }
    for (int action = 0, all = obs->num_actions; action < all; action++)
        eg__finish_action(obs, action, idle);
    for (int type = 0, all = obs->num_types; type <= all; type++)
        obs->types[type].mark = obs->types[type].values.rows;
    obs->slots++;
}

#endif
