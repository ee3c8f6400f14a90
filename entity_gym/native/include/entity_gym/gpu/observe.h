/* Private: write what `observe` gives to one slot of the dense batch. */
#ifndef ENTITY_GYM_GPU_OBSERVE_H
#define ENTITY_GYM_GPU_OBSERVE_H

#include "fields.h"

#include "../game/grids.h"

typedef struct eg__writer {
    eg_obs obs; /* First, so that helpers get from an observation to its writer. */
    eg__slot slot, drafts;
    int rows[EG__NUM_TYPES + 1]; /* They count on past the capacity, for the error's sake. */
    bool hides[EG__NUM_TYPES + 1];
    int actors[EG__NUM_ACTIONS + 1], actees[EG__NUM_ACTIONS + 1];
} eg__writer;

EG__HOT const eg__spaces *eg__observed_spaces(const eg_obs *obs) {
    (void)obs;
    return &eg__kernel_spaces;
}

EG__HOT int64_t eg__rows_given(const eg_obs *obs, int type) {
    return ((const eg__writer *)obs)->rows[type + 1];
}

EG__HOT int64_t eg__actors_given(const eg_obs *obs, int action) {
    return ((const eg__writer *)obs)->actors[action];
}

EG__HOT int64_t eg__actees_given(const eg_obs *obs, int action) {
    return ((const eg__writer *)obs)->actees[action];
}

EG__HOT int eg__store_row(eg_obs *obs, int type, const float *features, int width) {
    eg__writer *writer = (eg__writer *)obs;
    const eg__type_fields *fields = &eg__types[type + 1];
    int64_t row = writer->rows[type + 1]++;
    if (row >= fields->capacity) return (int)row;
    for (int i = 0; i < width; i++)
        EG__AT(float, writer->slot, fields->features, row * width + i) = features[i];
    if (type != EG_GLOBAL) EG__AT(bool, writer->slot, fields->visible, row) = true;
    return (int)row;
}

EG__HOT void eg__store_hidden(eg_obs *obs, int type, int row) {
    eg__writer *writer = (eg__writer *)obs;
    const eg__type_fields *fields = &eg__types[type + 1];
    if (row < fields->capacity) EG__AT(bool, writer->slot, fields->visible, row) = false;
    writer->hides[type + 1] = true;
}

EG__HOT void eg__complete_entities(eg_obs *obs) {
    const eg__writer *writer = (eg__writer *)obs;
    EG__UNROLLED for (int type = 1; type <= EG__NUM_TYPES; type++) {
        int count = writer->rows[type], capacity = eg__types[type].capacity;
        if (count > capacity)
            eg__raise(EG_BAD_ARGUMENT, obs->player,
                      "type \"%s\" has %d entit%s, but max_entities allows %d; raise it",
                      eg__type_name(obs, type - 1), count, count == 1 ? "y" : "ies", capacity);
    }
}

/* Appends `count` places from `first` on to an order, and sets their flags. */
EG__HOT void eg__enlist(eg__writer *writer, int action, const char *role, int64_t flags,
                        int64_t order, int *listed, int first, int count) {
    for (int place = first; place < first + count; place++) {
        if (EG__AT(bool, writer->slot, flags, place))
            eg__bad_obs(&writer->obs, "action \"%s\" lists an %s twice; a dense batch has one "
                        "place for each entity", eg__kernel_spaces.actions[action].name, role);
        EG__AT(bool, writer->slot, flags, place) = true;
        EG__AT(int32_t, writer->slot, order, (*listed)++) = place;
    }
}

EG__HOT void eg__store_actors(eg_obs *obs, int action, int type, int row, int64_t count) {
    eg__writer *writer = (eg__writer *)obs;
    const eg__action_fields *fields = &eg__actions[action];
    if (count && type != EG_GLOBAL && !(fields->actor_types >> type & 1))
        eg__raise(EG_BAD_ARGUMENT, obs->player, "action \"%s\" has an actor of type \"%s\", which "
                  "actor_types does not list for it", eg__kernel_spaces.actions[action].name,
                  eg__type_name(obs, type));
    int first = eg__rows_before(type, fields->actor_types) + row;
    eg__enlist(writer, action, "actor", fields->actors, fields->actor_order,
               &writer->actors[action], first, (int)count);
}

EG__HOT void eg__store_actees(eg_obs *obs, int action, int type, int row, int64_t count) {
    eg__writer *writer = (eg__writer *)obs;
    const eg__action_fields *fields = &eg__actions[action];
    eg__enlist(writer, action, "actee", fields->actees, fields->actee_order,
               &writer->actees[action], eg__rows_before(type, UINT64_MAX) + row, (int)count);
}

/* The actors and actees may be named later, so the flags wait in a draft. A mask that is too large
 * for it cannot fit them either, and eg__check_mask will say so. */
EG__HOT void eg__store_mask(eg_obs *obs, int action, int rows, const bool *allowed, int width) {
    const eg__action_fields *fields = &eg__actions[action];
    int64_t first = obs->masks[action].rows;
    if (first + rows > fields->rows || width > fields->choices) return;
    for (int64_t i = 0; i < (int64_t)rows * width; i++)
        EG__AT(bool, ((eg__writer *)obs)->drafts, fields->draft, first * width + i) = allowed[i];
}

EG__HOT char *eg__grid_room(const eg_obs *obs, int grid) {
    eg__slot slot = ((const eg__writer *)obs)->slot;
    char *field = slot.memory + eg__grid_fields[grid] * slot.pitch;
    return __builtin_assume_aligned(field + slot.number * eg__kernel_spaces.grids[grid].room, 16);
}

/* On a GPU, memset writes one byte at a time. */
EG__HOT void eg__clear_room(char *room, int64_t bytes) {
    typedef uint32_t __attribute__((vector_size(16), may_alias)) block;
    for (int64_t i = 0; i < bytes / 16; i++) ((block *)room)[i] = (block){0, 0, 0, 0};
}

/* The room is part of the batch, so the cells are already in their place. */
EG__HOT void eg__store_grid(eg_obs *obs, int grid, const char *cells) {
    (void)obs, (void)grid, (void)cells;
}

EG__HOT bool eg__selects(int action) {
    return eg__kernel_spaces.actions[action].kind == EG_KIND_SELECT_ENTITY;
}

EG__HOT void eg__clear_flags(eg__slot slot, int action) {
    const eg__action_fields *fields = &eg__actions[action];
    for (int row = 0; row < fields->rows; row++) EG__AT(bool, slot, fields->actors, row) = false;
    for (int entity = 0; eg__selects(action) && entity < fields->choices; entity++)
        EG__AT(bool, slot, fields->actees, entity) = false;
}

EG__HOT void eg__finish_type(const eg__writer *writer, int type) {
    const eg__type_fields *fields = &eg__types[type + 1];
    int count = writer->rows[type + 1], width = eg__kernel_spaces.types[type + 1].width;
    EG__AT(int32_t, writer->slot, fields->counts, 0) = count;
    EG__AT(bool, writer->slot, fields->gave_visible, 0) = writer->hides[type + 1];
    /* From row 0, so that all threads are at the same row at the same time. */
    for (int64_t row = 0; row < fields->capacity; row++) {
        if (row < count) continue;
        EG__AT(bool, writer->slot, fields->visible, row) = false;
        for (int i = 0; i < width; i++)
            EG__AT(float, writer->slot, fields->features, row * width + i) = 0;
    }
}

/* A row with no actor allows only choice 0. */
EG__HOT void eg__write_mask(const eg__writer *writer, int action, int actors, int actees) {
    const eg__action_fields *fields = &eg__actions[action];
    eg__slot slot = writer->slot;
    bool selects = eg__selects(action), given = writer->obs.masks[action].rows >= 0;
    for (int row = 0; row < fields->rows; row++) {
        bool acts = EG__AT(bool, slot, fields->actors, row);
        for (int choice = 0; (selects || !acts) && choice < fields->choices; choice++)
            *eg__allowed(slot, action, row, choice) = !acts && !choice;
    }
    int width = selects ? actees : fields->choices;
    for (int64_t actor = 0; actor < actors; actor++) {
        int row = eg__actor_row(slot, action, (int)actor);
        for (int i = 0; i < width; i++) {
            int choice = selects ? EG__AT(int32_t, slot, fields->actee_order, i) : i;
            *eg__allowed(slot, action, row, choice) =
                !given || EG__AT(bool, writer->drafts, fields->draft, actor * width + i);
        }
    }
}

EG__HOT void eg__finish_action(const eg__writer *writer, int action, bool idle) {
    const eg__action_fields *fields = &eg__actions[action];
    eg__slot slot = writer->slot;
    bool selects = eg__selects(action), masked = !idle && writer->obs.masks[action].rows >= 0;
    if (masked) eg__check_mask(&writer->obs, action);
    int actors = writer->actors[action], actees = writer->actees[action];
    if ((actors || actees) && (idle || (selects && !(actors && actees)))) {
        eg__clear_flags(slot, action);
        actors = actees = 0;
    }
    EG__AT(int32_t, slot, fields->actor_counts, 0) = actors;
    for (int i = 0; i < fields->rows; i++)
        if (i >= actors) EG__AT(int32_t, slot, fields->actor_order, i) = -1;
    for (int i = 0; selects && i < fields->choices; i++)
        if (i >= actees) EG__AT(int32_t, slot, fields->actee_order, i) = -1;
    if (eg__is_continuous(eg__kernel_spaces.actions[action].kind)) return;
    EG__AT(bool, slot, fields->gave_masks, 0) = masked;
    eg__write_mask(writer, action, actors, actees);
}

/* Writes every field of a player's slot, in the batch or in `final`. An idle slot has no actors. */
EG__APART void eg__observe(const eg_game *game, int player, eg__slot slot, bool final, bool idle) {
    eg__writer writer;
    writer.slot = writer.drafts = slot;
    if (final) writer.slot.memory += eg__batch_fields.final * slot.pitch;
    EG__UNROLLED for (int type = 0; type <= EG__NUM_TYPES; type++)
        writer.rows[type] = writer.hides[type] = 0;
    EG__UNROLLED for (int action = 0; action < EG__NUM_ACTIONS; action++) {
        writer.actors[action] = writer.actees[action] = 0;
        eg__clear_flags(writer.slot, action);
    }
    eg__ask_game(game, player, &writer.obs);
    EG__UNROLLED for (int grid = 0; grid < EG__NUM_GRIDS; grid++)
        eg__finish_grid(&writer.obs, grid);
    EG__UNROLLED for (int type = 0; type < EG__NUM_TYPES; type++) eg__finish_type(&writer, type);
    EG__UNROLLED for (int action = 0; action < EG__NUM_ACTIONS; action++)
        eg__finish_action(&writer, action, idle);
}

#endif
