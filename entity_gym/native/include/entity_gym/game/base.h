/* Private: what every backend knows of a game.
 *
 * The headers in game/ hold all that a game's author can see: the helpers, their checks, the reset
 * rule and the form of a saved game. They store nothing themselves. Each declares the functions
 * that it needs for that, and a backend (cpu/ or gpu/) defines them.
 */
#ifndef ENTITY_GYM_GAME_BASE_H
#define ENTITY_GYM_GAME_BASE_H

/* Games count on the header to include these. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../abi.h"

#if defined(__GNUC__)
#define EG__HOT static inline __attribute__((unused, always_inline))
#define EG__COLD static __attribute__((unused, cold, noinline))
#else
#define EG__HOT static inline
#define EG__COLD static
#endif

/* Keeps rare work out of a CPU's hot loop. A GPU can hold a game's variables in registers only if
 * no call gets their address, so there it is inlined too. */
#if defined(EG__ON_GPU)
#define EG__APART EG__HOT
#elif defined(__GNUC__)
#define EG__APART static __attribute__((unused, noinline))
#else
#define EG__APART static
#endif

enum { EG__MAX_TYPES = 64, EG__MAX_ACTIONS = 32, EG__MAX_METRICS = 64, EG__MESSAGE = 512 };
enum { EG__MAX_GRIDS = 16, EG__MAX_GRID_BYTES = 1 << 28 };
enum { EG__PLAYING, EG__TRUNCATED, EG__TERMINATED };

/* EG_EXPORT gives it its value, so the compiler can inline the game into the loop. */
static const eg_functions eg__game;

typedef struct eg__declared {
    eg_kind kind;
    int width; /* Its features, choices or dimensions. */
    const char *name;
    const float *bounds; /* Low and high of each dimension. */
} eg__declared;

typedef struct eg__grid {
    eg_cell_type type;
    int width, height, channels;
    const char *name;
    /* Of the cells, of the margin before them, and of the cells with both margins; see grids.h. */
    int64_t bytes, margin, room;
} eg__grid;

/* What setup declared. */
typedef struct eg__spaces {
    int players, num_types, num_actions, num_metrics, num_grids;
    size_t state_size;
    eg__declared types[EG__MAX_TYPES + 1]; /* The global features come first. */
    eg__declared actions[EG__MAX_ACTIONS];
    eg__grid grids[EG__MAX_GRIDS];
} eg__spaces;

typedef struct eg__summary {
    double count, sum, min, max;
} eg__summary;

/* The game that a thread is running. A backend's own record of the thread starts with it. */
typedef struct eg__play {
    eg_game game; /* First, so that helpers get here from a game. */
    uint64_t *random;
    uint8_t *out; /* Per player: how its episode ended, if it waits for the next one. */
    bool stepping, resetting, reported;
    /* What the step in progress has done. Between steps, rewards and ends are zero. */
    float *rewards;
    uint8_t *ends;
    eg__summary *reports; /* Players x metrics. They hold garbage unless `reported` is set. */
} eg__play;

/* The observation that a game is giving. A backend's own record of it starts with this. */
struct eg_obs {
    int player;
    bool sealed;          /* The entities are complete. */
    uint16_t grids_given; /* A bit for each. */
    struct {
        int64_t rows; /* Or -1 if there is no mask. */
        int width;
    } masks[EG__MAX_ACTIONS];
};

/* The backend defines this, which stops a call that the game cannot serve. */
EG__COLD _Noreturn void eg__refuse_call(const eg_game *game, int status, const char *reason);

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

EG__API void eg__merge(eg__summary *into, const eg__summary *other) {
    if (!other->count) return;
    if (!into->count || other->min < into->min) into->min = other->min;
    if (!into->count || other->max > into->max) into->max = other->max;
    into->count += other->count;
    into->sum += other->sum;
}

#endif
