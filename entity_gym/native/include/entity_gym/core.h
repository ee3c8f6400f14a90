/* Private: the structures behind the helpers, errors, and growing buffers. */
#ifndef ENTITY_GYM_CORE_H
#define ENTITY_GYM_CORE_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

#if defined(__GNUC__)
#define EG__HOT static inline __attribute__((unused, always_inline))
#define EG__COLD static __attribute__((unused, cold, noinline))
#define EG__APART static __attribute__((unused, noinline))
#else
#define EG__HOT static inline
#define EG__COLD static
#define EG__APART static
#endif

enum { EG__MAX_TYPES = 64, EG__MAX_ACTIONS = 32, EG__MAX_METRICS = 64, EG__MESSAGE = 512 };
enum { EG__MAX_COLUMNS = 4 + 3 * (EG__MAX_TYPES + 1) + 5 * EG__MAX_ACTIONS };
enum { EG__PLAYING, EG__TRUNCATED, EG__TERMINATED };

/* EG_EXPORT gives it its value, so the compiler can inline the game into the loop. */
static const eg_functions eg__game;

typedef struct eg__trap {
    jmp_buf jump;
    int status;
    char message[EG__MESSAGE];
} eg__trap;

typedef struct eg__declared {
    eg_kind kind;
    int width;
    char *name;
    float *bounds; /* Low and high of each dimension. */
} eg__declared;

struct eg_setup {
    eg__trap trap;
    const eg_abi_setting *settings;
    int64_t num_settings;
    int players, num_types, num_actions, num_metrics;
    size_t state_size;
    void *shared;
    eg__declared types[EG__MAX_TYPES + 1]; /* The global features come first. */
    eg__declared actions[EG__MAX_ACTIONS];
    char *json;
    size_t json_size;
};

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
    int width;
    int64_t mark;  /* The rows of earlier slots. */
    int64_t index; /* That of the slot's first entity; negative if the filter drops the type. */
    int64_t count;
    eg__column values, lengths, visible;
} eg__type_out;

typedef struct eg__action_out {
    eg_kind kind;
    int width;
    int64_t actors_mark, actees_mark, mask_mark;
    int64_t mask_rows; /* Of this slot, or -1. */
    int mask_width;
    eg__column actors, actor_lengths, mask, actees, actee_lengths;
} eg__action_out;

typedef struct eg__summary {
    double count, sum, min, max;
} eg__summary;

typedef struct eg__order {
    int count;
    int types[EG__MAX_TYPES];
} eg__order;

struct eg_obs {
    struct eg__chunk *chunk;
    const eg_setup *setup;
    const eg__order *order;
    int num_types, num_actions, num_columns;
    int player;
    int64_t slots;
    bool sealed, names_dropped_type;
    eg__column reward, done, truncated, ids;
    eg__type_out types[EG__MAX_TYPES + 1];
    eg__action_out actions[EG__MAX_ACTIONS];
    eg__column *columns[EG__MAX_COLUMNS];
    eg__summary metrics[EG__MAX_METRICS];
};

/* Adjacent games, which one thread runs in one go. */
typedef struct eg__chunk {
    eg_game game; /* First, so that helpers get from a game to its chunk. */
    struct eg__batch *batch;
    int64_t first, end;
    int64_t slot; /* The first of the game in hand. */
    uint64_t *random;
    bool stepping, resetting, reported;
    float *rewards;       /* Per player, like the next two. */
    uint8_t *ends;
    eg__summary *reports; /* Players x metrics. */
    int64_t actors_at[EG__MAX_ACTIONS], actees_at[EG__MAX_ACTIONS];
    eg__trap trap;
    eg_obs now, final;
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

#define EG__RAISE(trap, code, prefix, id, format)                                   \
    do {                                                                            \
        va_list arguments;                                                          \
        va_start(arguments, format);                                                \
        int used = snprintf((trap)->message, EG__MESSAGE, prefix, (long long)(id)); \
        vsnprintf((trap)->message + used, EG__MESSAGE - used, format, arguments);   \
        va_end(arguments);                                                          \
        (trap)->status = code;                                                      \
        longjmp((trap)->jump, 1);                                                   \
    } while (0)

EG__RAISES void eg_refuse(eg_setup *setup, const char *format, ...) {
    EG__RAISE(&setup->trap, EG_BAD_ARGUMENT, "%.0lld", 0, format);
}

EG__RAISES void eg_fail(const eg_game *game, const char *format, ...) {
    /* With several players, the ids of slots are not those of games. */
    EG__RAISE(&((eg__chunk *)game)->trap, EG_FAILED,
              game->players > 1 ? "game %lld: " : "env %lld: ", game->id, format);
}

EG__RAISES void eg__bad_obs(const eg_obs *obs, const char *format, ...) {
    int64_t id = obs->chunk->game.id * obs->chunk->game.players + obs->player;
    EG__RAISE(&obs->chunk->trap, EG_BAD_OBSERVATION, "env %lld: ", id, format);
}

EG__API const char *eg__plural(int64_t count) { return count == 1 ? "" : "s"; }

/* By its bits, since -ffast-math takes every other test to be false. */
EG__HOT bool eg__is_nan(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits & INT32_MAX) > 0x7F800000;
}

EG__API bool eg__is_global(eg_kind kind) {
    return kind == EG_KIND_GLOBAL_CATEGORICAL || kind == EG_KIND_GLOBAL_CONTINUOUS;
}

EG__API bool eg__is_continuous(eg_kind kind) {
    return kind == EG_KIND_CONTINUOUS || kind == EG_KIND_GLOBAL_CONTINUOUS;
}

/* Moves a column to its own memory, with room for `rows`. */
EG__COLD void eg__spill(eg_obs *obs, eg__column *column, int64_t rows) {
    char *memory = column->own;
    int64_t capacity = column->own_capacity;
    if (rows > capacity) {
        capacity = rows + rows / 2 + 16;
        memory = malloc((size_t)(capacity * column->row_bytes) + 1);
        if (!memory) eg_fail(&obs->chunk->game, "no memory for %lld rows", (long long)rows);
    }
    if (column->rows) memcpy(memory, column->data, (size_t)(column->rows * column->row_bytes));
    if (memory != column->own) free(column->own);
    column->data = column->own = memory;
    column->capacity = column->own_capacity = capacity;
}

/* Adds rows to a column, and returns the number of the first. */
EG__HOT int64_t eg__append(eg_obs *obs, eg__column *column, int64_t rows) {
    int64_t first = column->rows;
    if (first + rows > column->capacity) eg__spill(obs, column, first + rows);
    column->rows = first + rows;
    return first;
}

/* Fills an optional column with true until it has `rows`. */
EG__HOT void eg__pad(eg_obs *obs, eg__column *column, int64_t rows) {
    if (column->rows >= rows) return;
    int64_t first = eg__append(obs, column, rows - column->rows);
    memset(column->data + first * column->row_bytes, 1,
           (size_t)((rows - first) * column->row_bytes));
}

EG__API void eg__merge(eg__summary *into, const eg__summary *other) {
    if (!other->count) return;
    if (!into->count || other->min < into->min) into->min = other->min;
    if (!into->count || other->max > into->max) into->max = other->max;
    into->count += other->count;
    into->sum += other->sum;
}

/* SplitMix64's output function. */
EG__HOT uint64_t eg__mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBu;
    return bits ^ (bits >> 31);
}

#endif
