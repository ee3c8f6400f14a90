/* Private: the CPU backend's structures, its errors, and its growing buffers. */
#ifndef ENTITY_GYM_CPU_CORE_H
#define ENTITY_GYM_CPU_CORE_H

#include "hints.h"

enum { EG__MAX_COLUMNS = 4 + 3 * (EG__MAX_TYPES + 1) + 5 * EG__MAX_ACTIONS + EG__MAX_GRIDS };

/* One chunk's part of an output buffer. It lies in the host's memory if its place there is known
 * and it fits. Otherwise it lies in `own`, and is copied once all chunks are done. */
typedef struct eg__column {
    char *data;
    int64_t rows, capacity;
    int64_t row_bytes, offset;
    char *own;
    int64_t own_capacity;
    bool per_slot, optional, given; /* An optional column is all true where it is not given. */
} eg__column;

typedef struct eg__type_out {
    int64_t mark;  /* The rows of earlier slots. */
    int64_t index; /* That of the slot's first entity; negative if the filter drops the type. */
    eg__column values, lengths, visible;
} eg__type_out;

typedef struct eg__action_out {
    int64_t actors_mark, actees_mark, mask_mark;
    eg__column actors, actor_lengths, mask, actees, actee_lengths;
} eg__action_out;

typedef struct eg__order {
    int count;
    int types[EG__MAX_TYPES];
} eg__order;

/* One chunk's part of the batch, or of its `final`. */
typedef struct eg__part {
    eg_obs obs;        /* First, so that helpers get from an observation to its part. */
    eg__spaces spaces; /* A copy, which saves the helpers a load. */
    struct eg__chunk *chunk;
    const eg__order *order;
    int num_columns;
    int64_t slots;
    bool names_dropped_type;
    eg__column reward, done, truncated, ids;
    eg__type_out types[EG__MAX_TYPES + 1];
    eg__action_out actions[EG__MAX_ACTIONS];
    eg__column *columns[EG__MAX_COLUMNS];
    eg__summary metrics[EG__MAX_METRICS];
    eg__column grids[EG__MAX_GRIDS];
} eg__part;

/* Adjacent games, which one thread runs in one go. */
typedef struct eg__chunk {
    eg__play play; /* First, so that helpers get from a game to its chunk. */
    struct eg__batch *batch;
    int64_t first, end;
    int64_t slot; /* The first of the game in hand. */
    int64_t actors_at[EG__MAX_ACTIONS], actees_at[EG__MAX_ACTIONS];
    eg__trap trap;
    eg__part now, final;
    char *grid_rooms[EG__MAX_GRIDS]; /* Where `observe` fills each grid. */
} eg__chunk;

/* What the last batch asked of an action, in the host's buffers, and the answer. */
typedef struct eg__request {
    const int64_t *actor_lengths, *actee_lengths, *actees;
    int64_t rows;
    const void *values;
} eg__request;

typedef struct eg__batch {
    eg_setup setup;
    const char *text;
    int64_t first_id, games, threads;
    uint64_t seed;
    size_t stride;
    char *states;
    uint64_t *random;
    uint8_t *awaits_seed, *out; /* Per game, and per slot. */
    eg__order order, shown_order;
    const int64_t *shown_lengths[EG__MAX_TYPES];
    eg__request requests[EG__MAX_ACTIONS];
    /* The call in progress. `chosen` is NULL in a step. */
    const eg_abi_output *output;
    const uint8_t *chosen;
    bool autoreset;
    eg__chunk **chunks;
    int num_chunks;
    struct eg__pool *pool;
} eg__batch;

EG__RAISES void eg_fail(const eg_game *game, const char *format, ...) {
    /* With several players, the ids of slots are not those of games. */
    EG__RAISE(&((eg__chunk *)game)->trap, EG_FAILED,
              game->players > 1 ? "game %lld: " : "env %lld: ", game->id, format);
}

EG__RAISES void eg__bad_obs(const eg_obs *obs, const char *format, ...) {
    eg__chunk *chunk = ((const eg__part *)obs)->chunk;
    int64_t id = chunk->play.game.id * chunk->play.game.players + obs->player;
    EG__RAISE(&chunk->trap, EG_BAD_OBSERVATION, "env %lld: ", id, format);
}

EG__COLD _Noreturn void eg__refuse_call(const eg_game *game, int status, const char *reason) {
    eg__trap *trap = &((eg__chunk *)game)->trap;
    snprintf(trap->message, EG__MESSAGE, "%s", reason);
    trap->status = status;
    longjmp(trap->jump, 1);
}

/* Moves a column to its own memory, with room for `rows`. */
EG__COLD void eg__spill(eg__part *part, eg__column *column, int64_t rows) {
    char *memory = column->own;
    int64_t capacity = column->own_capacity;
    if (rows > capacity) {
        capacity = rows + rows / 2 + 16;
        memory = malloc((size_t)(capacity * column->row_bytes) + 1);
        if (!memory) eg_fail(&part->chunk->play.game, "no memory for %lld rows", (long long)rows);
    }
    if (column->rows) memcpy(memory, column->data, (size_t)(column->rows * column->row_bytes));
    if (memory != column->own) free(column->own);
    column->data = column->own = memory;
    column->capacity = column->own_capacity = capacity;
}

/* Adds rows to a column, and returns the number of the first. */
EG__HOT int64_t eg__append(eg__part *part, eg__column *column, int64_t rows) {
    int64_t first = column->rows;
    if (first + rows > column->capacity) eg__spill(part, column, first + rows);
    column->rows = first + rows;
    return first;
}

/* Fills an optional column with true until it has `rows`. */
EG__HOT void eg__pad(eg__part *part, eg__column *column, int64_t rows) {
    if (column->rows >= rows) return;
    int64_t first = eg__append(part, column, rows - column->rows);
    memset(column->data + first * column->row_bytes, 1,
           (size_t)((rows - first) * column->row_bytes));
}

#endif
