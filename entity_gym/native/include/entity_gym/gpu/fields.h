/* Private: where each field of the dense batch lies.
 *
 * The host works out the layout, in entity_gym/device/_layout.py, and passes it to the compiler as
 * macros, so that the checks of a game's constant arguments cost nothing. Each element of a field
 * is an array over all slots, which makes neighbouring threads touch neighbouring memory.
 * Only a grid lies in one piece for each slot, since the game fills it through a pointer.
 */
#ifndef ENTITY_GYM_GPU_FIELDS_H
#define ENTITY_GYM_GPU_FIELDS_H

#include "failure.h"

/* A field is given as the bytes per slot of the fields before it. */
typedef struct eg__type_fields {
    int capacity;
    int64_t features, counts, visible, gave_visible;
} eg__type_fields;

typedef struct eg__action_fields {
    int rows, choices;
    uint64_t actor_types; /* A bit per type that has rows. */
    int64_t actors, actor_order, actor_counts, actees, actee_order, masks, gave_masks;
    int64_t draft; /* The mask in the game's own order. Only the batch itself has this field. */
} eg__action_fields;

static const eg__spaces eg__kernel_spaces = EG__SPACES;
static const eg__type_fields eg__types[EG__NUM_TYPES + 1] = EG__TYPE_FIELDS; /* Globals first. */
static const eg__action_fields eg__actions[EG__NUM_ACTIONS + 1] = EG__ACTION_FIELDS;
static const int64_t eg__grid_fields[EG__NUM_GRIDS + 1] = EG__GRID_FIELDS;
static const struct {
    int64_t reward, done, truncated, ended;
    int64_t final; /* How far the fields of `final` lie behind those of the batch. */
} eg__batch_fields = EG__BATCH_FIELDS;

/* One slot of the batch, or of its `final`. */
typedef struct eg__slot {
    char *memory;
    int64_t pitch, number;
} eg__slot;

#define EG__AT(type, slot, field, element) \
    (((type *)((slot).memory + (field) * (slot).pitch))[(element) * (slot).pitch + (slot).number])

EG__HOT eg__slot eg__slot_of(const eg__launch *launch, int64_t game, int player) {
    return (eg__slot){launch->batch, launch->slot_pitch, game * EG__PLAYERS + player};
}

/* The capacities of the earlier types among `types`, which has a bit for each. */
EG__HOT int eg__rows_before(int type, uint64_t types) {
    int rows = 0;
    for (int earlier = 0; earlier < EG__NUM_TYPES; earlier++)
        if (earlier < type && types >> earlier & 1) rows += eg__types[earlier + 1].capacity;
    return rows;
}

/* The row that the caller's actions have for the n-th actor that the game named. */
EG__HOT int eg__actor_row(eg__slot slot, int action, int actor) {
    return EG__AT(int32_t, slot, eg__actions[action].actor_order, actor);
}

EG__HOT int eg__actor_count(eg__slot slot, int action) {
    const eg__action_fields *fields = &eg__actions[action];
    return fields->rows ? EG__AT(int32_t, slot, fields->actor_counts, 0) : 0;
}

EG__HOT bool *eg__allowed(eg__slot slot, int action, int64_t row, int64_t choice) {
    const eg__action_fields *fields = &eg__actions[action];
    return &EG__AT(bool, slot, fields->masks, row * fields->choices + choice);
}

/* The address of an element of the caller's actions. */
#define EG__ANSWER(type, answer, slot, row, dimension)                  \
    ((type *)(answer)->values + (slot).number * (answer)->slot_stride + \
     (row) * (answer)->row_stride + (dimension) * (answer)->dimension_stride)

#endif
