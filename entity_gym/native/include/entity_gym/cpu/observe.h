/* Private: append what `observe` gives to the ragged columns of a part, as one slot. */
#ifndef ENTITY_GYM_CPU_OBSERVE_H
#define ENTITY_GYM_CPU_OBSERVE_H

#include "core.h"

#include "../game/grids.h"

/* The indices of a dropped type start at -(type + 1) times this. */
#define EG__DROPPED_STRIDE ((int64_t)1 << 40)

EG__HOT const eg__spaces *eg__observed_spaces(const eg_obs *obs) {
    return &((const eg__part *)obs)->spaces;
}

EG__HOT int64_t eg__rows_given(const eg_obs *obs, int type) {
    const eg__type_out *out = &((const eg__part *)obs)->types[type + 1];
    return out->values.rows - out->mark;
}

EG__HOT int64_t eg__actors_given(const eg_obs *obs, int action) {
    const eg__action_out *out = &((const eg__part *)obs)->actions[action];
    return out->actors.rows - out->actors_mark;
}

EG__HOT int64_t eg__actees_given(const eg_obs *obs, int action) {
    const eg__action_out *out = &((const eg__part *)obs)->actions[action];
    return out->actees.rows - out->actees_mark;
}

EG__HOT int eg__store_row(eg_obs *obs, int type, const float *features, int width) {
    eg__part *part = (eg__part *)obs;
    eg__type_out *out = &part->types[type + 1];
    int64_t row = eg__append(part, &out->values, 1);
    float *values = (float *)out->values.data + row * width;
    for (int i = 0; i < width; i++) values[i] = features[i];
    return (int)(row - out->mark);
}

EG__HOT void eg__store_hidden(eg_obs *obs, int type, int row) {
    eg__part *part = (eg__part *)obs;
    eg__type_out *out = &part->types[type + 1];
    eg__pad(part, &out->visible, out->mark + row + 1);
    out->visible.data[out->mark + row] = 0;
    out->visible.given = true;
}

/* The counts are final, so the entities' indices are known. */
EG__HOT void eg__complete_entities(eg_obs *obs) {
    eg__part *part = (eg__part *)obs;
    int64_t index = 0, slot = part->slots;
    const eg__order *order = part->order;
    for (int i = 0, kept = order->count, all = part->spaces.num_types; i < all; i++) {
        int type = order->types[i];
        eg__type_out *out = &part->types[type + 1];
        int64_t count = eg__rows_given(obs, type);
        ((int64_t *)out->lengths.data)[slot] = count;
        out->index = i < kept ? index : -(type + 1) * EG__DROPPED_STRIDE;
        if (i < kept) index += count;
    }
    part->types[0].index = index;
}

EG__HOT void eg__store_indices(eg__part *part, eg__column *column, int type, int row,
                               int64_t count) {
    int64_t index = part->types[type + 1].index + row;
    int64_t first = eg__append(part, column, count);
    int64_t *indices = (int64_t *)column->data + first;
    for (int64_t i = 0; i < count; i++) indices[i] = index + i;
    if (index < 0) part->names_dropped_type = true;
}

EG__HOT void eg__store_actors(eg_obs *obs, int action, int type, int row, int64_t count) {
    eg__part *part = (eg__part *)obs;
    eg__store_indices(part, &part->actions[action].actors, type, row, count);
}

EG__HOT void eg__store_actees(eg_obs *obs, int action, int type, int row, int64_t count) {
    eg__part *part = (eg__part *)obs;
    eg__store_indices(part, &part->actions[action].actees, type, row, count);
}

EG__HOT void eg__store_mask(eg_obs *obs, int action, int rows, const bool *allowed, int width) {
    eg__part *part = (eg__part *)obs;
    eg__action_out *out = &part->actions[action];
    bool selects = part->spaces.actions[action].kind == EG_KIND_SELECT_ENTITY;
    if (!obs->masks[action].rows) eg__pad(part, &out->mask, out->mask_mark);
    int64_t flags = (int64_t)rows * width;
    int64_t first = eg__append(part, &out->mask, selects ? flags : rows);
    bool *into = (bool *)out->mask.data + (selects ? first : first * width);
    for (int64_t i = 0; i < flags; i++) into[i] = allowed[i];
}

EG__HOT char *eg__grid_room(const eg_obs *obs, int grid) {
    return ((const eg__part *)obs)->chunk->grid_rooms[grid];
}

EG__HOT void eg__clear_room(char *room, int64_t bytes) { memset(room, 0, (size_t)bytes); }

EG__HOT void eg__store_grid(eg_obs *obs, int grid, const char *cells) {
    eg__part *part = (eg__part *)obs;
    const eg__column *column = &part->grids[grid];
    memcpy(column->data + part->slots * column->row_bytes, cells, (size_t)column->row_bytes);
}

EG__APART void eg__finish_grids(eg__part *part) {
    for (int grid = 0; grid < part->spaces.num_grids; grid++) eg__finish_grid(&part->obs, grid);
}

/* Takes back what this slot said about an action. */
EG__HOT void eg__withdraw(eg__action_out *out) {
    out->actors.rows = out->actors_mark;
    out->actees.rows = out->actees_mark;
    if (out->mask.rows > out->mask_mark) out->mask.rows = out->mask_mark;
}

/* Removes the flags of the actees that the filter drops, and the actors who could choose no other.
 * The game knows its actors by number, so only the last ones can go, unless nobody will act. */
EG__API void eg__narrow_mask(eg__part *part, int action, const int64_t *actees, int64_t count,
                             bool ended) {
    eg__action_out *out = &part->actions[action];
    int64_t *actors = (int64_t *)out->actors.data + out->actors_mark, kept = 0;
    char *flags = out->mask.data + out->mask_mark;
    out->mask.rows = out->mask_mark;
    for (int64_t row = 0; row < part->obs.masks[action].rows; row++, flags += count) {
        int64_t start = out->mask.rows;
        bool had_choice = false, has_choice = false;
        for (int64_t i = 0; i < count; i++) {
            had_choice |= flags[i];
            if (actees[i] >= 0) has_choice |= out->mask.data[out->mask.rows++] = flags[i];
        }
        if (had_choice && !has_choice) out->mask.rows = start;
        else if (kept == row || ended) actors[kept++] = actors[row];
        else
            eg__bad_obs(&part->obs, "the filter drops all that an actor of \"%s\" may select, and a "
                        "C game cannot skip one actor among others; keep the type, with no "
                        "features if need be", part->spaces.actions[action].name);
    }
    out->actors.rows = out->actors_mark + kept;
    part->obs.masks[action].rows = kept;
}

/* Removes the actees that the filter drops, with their flags. Returns whether an actor is dropped,
 * which is an error unless the episode has ended. */
EG__COLD bool eg__apply_filter(eg__part *part, bool ended) {
    eg_obs *obs = &part->obs;
    for (int action = 0; action < part->spaces.num_actions; action++) {
        eg__action_out *out = &part->actions[action];
        for (int64_t row = out->actors_mark; row < out->actors.rows; row++) {
            int64_t index = ((int64_t *)out->actors.data)[row];
            if (index >= 0) continue;
            if (ended) return true;
            eg__bad_obs(obs, "the filter drops the type \"%s\", but its entities take the action "
                        "\"%s\"; keep the type, with no features if need be",
                        eg__type_name(obs, (int)((-index - 1) / EG__DROPPED_STRIDE)),
                        part->spaces.actions[action].name);
        }
        int64_t count = eg__actees_given(obs, action), kept = 0;
        if (!count) continue;
        int64_t *actees = (int64_t *)out->actees.data + out->actees_mark;
        if (obs->masks[action].rows >= 0) {
            eg__check_mask(obs, action);
            eg__narrow_mask(part, action, actees, count, ended);
        }
        for (int64_t i = 0; i < count; i++)
            if (actees[i] >= 0) actees[kept++] = actees[i];
        out->actees.rows = out->actees_mark + kept;
        obs->masks[action].width = (int)kept;
    }
    return false;
}

EG__HOT void eg__finish_action(eg__part *part, int action, bool idle) {
    eg__action_out *out = &part->actions[action];
    if (idle) {
        eg__withdraw(out);
    } else if (part->obs.masks[action].rows >= 0) {
        eg__check_mask(&part->obs, action);
        out->mask.given = true;
    }
    int64_t actors = eg__actors_given(&part->obs, action), flags = actors;
    if (part->spaces.actions[action].kind == EG_KIND_SELECT_ENTITY) {
        int64_t actees = eg__actees_given(&part->obs, action);
        if (!(flags = actors * actees)) {
            eg__withdraw(out);
            actors = actees = 0;
        }
        ((int64_t *)out->actee_lengths.data)[part->slots] = actees;
        out->actees_mark += actees;
    }
    ((int64_t *)out->actor_lengths.data)[part->slots] = actors;
    out->actors_mark += actors;
    out->mask_mark += flags;
}

/* Adds the slot of a player. An idle slot has no actors. */
EG__HOT void eg__observe(eg__part *part, int player, bool idle, bool ended) {
    eg__ask_game(&part->chunk->play.game, player, &part->obs);
    if (part->spaces.num_grids) eg__finish_grids(part);
    if (part->names_dropped_type) {
        part->names_dropped_type = false;
        idle = idle || eg__apply_filter(part, ended);
    }
    for (int action = 0, all = part->spaces.num_actions; action < all; action++)
        eg__finish_action(part, action, idle);
    for (int type = 0, all = part->spaces.num_types; type <= all; type++)
        part->types[type].mark = part->types[type].values.rows;
    part->slots++;
}

#endif
