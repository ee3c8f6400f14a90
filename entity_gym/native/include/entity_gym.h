/* Entity Gym environments in C11. Write the functions of one game and end the file with
 * EG_EXPORT; this header adds the loop over games, the threads and the exported ABI, or the
 * kernels for a GPU.
 *
 * This file is the whole API for games. Names that start with eg__ or EG__ are private.
 * A helper that is misused does not return: it leaves the game's function at once, and Python
 * raises an error that names the mistake.
 */
#ifndef ENTITY_GYM_H
#define ENTITY_GYM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define EG__API static inline __attribute__((unused))
#define EG__RAISES static __attribute__((unused, noreturn, cold, format(printf, 2, 3)))
#else
#define EG__API static inline
#define EG__RAISES static _Noreturn
#endif
#define EG__LIST(type, ...) \
    (const type[]){__VA_ARGS__}, (int)(sizeof((const type[]){__VA_ARGS__}) / sizeof(type))

typedef struct eg_setup eg_setup;
typedef struct eg_obs eg_obs;

/* One game. The pointer is good for the call that receives it. */
typedef struct eg_game {
    void *state;        /* eg_state_size bytes, zero at first. They may move between calls. */
    const void *shared; /* What eg_shared returned. */
    int64_t id;
    int players;
} eg_game;

/* The first four are required. Games run on several threads at once, so use no global state. */
typedef struct eg_functions {
    void (*setup)(eg_setup *setup);
    void (*reset)(eg_game *game);
    void (*step)(eg_game *game);
    void (*observe)(const eg_game *game, int player, eg_obs *obs);
    /* Once per game, for state that owns memory or other resources. */
    void (*init)(eg_game *game);
    void (*close)(eg_game *game);
    /* `rgb` is size x size x 3 bytes, black at first, with the top row first. It may be
     * called before the first reset. */
    void (*render)(const eg_game *game, uint8_t *rgb, int size);
    /* For a state that holds pointers. `save` returns the bytes needed, and writes them if they
     * fit in `room`. Without them, the bytes are copied, unless there is `init` or `close`. */
    size_t (*save)(const eg_game *game, void *bytes, size_t room);
    void (*load)(eg_game *game, const void *bytes, size_t size);
} eg_functions;

/* EG_EXPORT(.setup = setup, .reset = reset, .step = step, .observe = observe) */
#define EG_EXPORT(...) EG__DEFINE_ABI static const eg_functions eg__game = {__VA_ARGS__};

/* ---- In setup: keyword configuration. A key that setup does not ask for is an error. ---- */

EG__API int64_t eg_int(eg_setup *setup, const char *key, int64_t fallback, int64_t low,
                       int64_t high);
EG__API double eg_real(eg_setup *setup, const char *key, double fallback);
EG__API bool eg_flag(eg_setup *setup, const char *key, bool fallback);
/* Text and data stay valid until the last game closes. Data is NULL if the key is not given. */
EG__API const char *eg_text(eg_setup *setup, const char *key, const char *fallback);
EG__API const void *eg_data(eg_setup *setup, const char *key, size_t *size);
/* Makes it an error to leave this key out. */
EG__API void eg_require(eg_setup *setup, const char *key);
/* Refuses the configuration. */
EG__RAISES void eg_refuse(eg_setup *setup, const char *format, ...);

EG__API void eg_state_size(eg_setup *setup, size_t bytes);
EG__API void eg_players(eg_setup *setup, int players);
/* Zeroed memory for setup to fill, which all games then read as game->shared. */
EG__API void *eg_shared(eg_setup *setup, size_t bytes);

/* ---- In setup: the spaces. Types, grids, actions and metrics each count from 0, in order. ---- */

enum { EG_GLOBAL = -1 }; /* The "type" of the global features. */

typedef enum eg_kind {
    EG_KIND_ENTITY,
    EG_KIND_METRIC,
    EG_KIND_CATEGORICAL,
    EG_KIND_GLOBAL_CATEGORICAL,
    EG_KIND_SELECT_ENTITY,
    EG_KIND_CONTINUOUS,
    EG_KIND_GLOBAL_CONTINUOUS,
} eg_kind;

/* A feature or choice, or a continuous dimension with its bounds. */
typedef struct eg_label {
    const char *name;
    double low, high;
} eg_label;

/* What the macros below call. Use it for spaces that are computed. */
EG__API void eg_declare(eg_setup *setup, eg_kind kind, int id, const char *name,
                        const eg_label *labels, int count);

/* EG_ENTITY(setup, MINE, "Mine", "x", "y") */
#define EG_ENTITY(setup, type, ...) EG__NAMED(setup, EG_KIND_ENTITY, type, __VA_ARGS__)
#define EG_GLOBAL_FEATURES(setup, ...) EG_ENTITY(setup, EG_GLOBAL, "__global__", __VA_ARGS__)
#define EG_METRIC(setup, metric, name) EG__NAMED(setup, EG_KIND_METRIC, metric, name)
/* EG_CATEGORICAL(setup, MOVE, "Move", "left", "right") */
#define EG_CATEGORICAL(setup, action, ...) \
    EG__NAMED(setup, EG_KIND_CATEGORICAL, action, __VA_ARGS__)
#define EG_GLOBAL_CATEGORICAL(setup, action, ...) \
    EG__NAMED(setup, EG_KIND_GLOBAL_CATEGORICAL, action, __VA_ARGS__)
#define EG_SELECT_ENTITY(setup, action, name) EG__NAMED(setup, EG_KIND_SELECT_ENTITY, action, name)
/* EG_CONTINUOUS(setup, FLY, "Fly", {"thrust", 0, 1}, {"turn", -1, 1}) */
#define EG_CONTINUOUS(setup, action, name, ...) \
    eg_declare(setup, EG_KIND_CONTINUOUS, action, name, EG__LIST(eg_label, __VA_ARGS__))
#define EG_GLOBAL_CONTINUOUS(setup, action, name, ...) \
    eg_declare(setup, EG_KIND_GLOBAL_CONTINUOUS, action, name, EG__LIST(eg_label, __VA_ARGS__))

/* What a grid holds for each channel of a cell: a uint8_t or a float. */
typedef enum eg_cell_type { EG_CELL_BYTE, EG_CELL_FLOAT } eg_cell_type;

/* What the two macros below call. */
EG__API void eg_declare_grid(eg_setup *setup, eg_cell_type type, int grid, const char *name,
                             int width, int height, const char *const *channels, int count);

/* EG_BYTE_GRID(setup, MAP, "Map", width, height, "terrain", "seen") */
#define EG_BYTE_GRID(setup, grid, name, width, height, ...) \
    eg_declare_grid(setup, EG_CELL_BYTE, grid, name, width, height, EG__LIST(char *, __VA_ARGS__))
#define EG_FLOAT_GRID(setup, grid, name, width, height, ...) \
    eg_declare_grid(setup, EG_CELL_FLOAT, grid, name, width, height, EG__LIST(char *, __VA_ARGS__))

/* ---- In setup, after the declarations: hints, which say what features mean. They are optional,
 * and change no batch. Features and channels are given by name. ---- */

/* The features that hold an entity's centre, and half its width and height. */
EG__API void eg_position(eg_setup *setup, int type, const char *x, const char *y);
EG__API void eg_extent(eg_setup *setup, int type, const char *half_width, const char *half_height);
/* Where it points: an angle, counter-clockwise from +x, or a direction. */
EG__API void eg_heading(eg_setup *setup, int type, const char *radians);
EG__API void eg_heading_vector(eg_setup *setup, int type, const char *x, const char *y);
/* The position of `type` is an offset from the first entity of the type `anchor`. */
EG__API void eg_anchor(eg_setup *setup, int type, int anchor);
/* The feature, or the channel, holds an index into these labels. */
EG__API void eg_categories(eg_setup *setup, int type, const char *feature,
                           const char *const *labels, int count);
EG__API void eg_grid_categories(eg_setup *setup, int grid, const char *channel,
                                const char *const *labels, int count);
/* EG_CATEGORIES(setup, UNIT, "kind", "worker", "fighter") */
#define EG_CATEGORIES(setup, type, feature, ...) \
    eg_categories(setup, type, feature, EG__LIST(char *, __VA_ARGS__))
/* EG_GRID_CATEGORIES(setup, MAP, "terrain", "grass", "rock") */
#define EG_GRID_CATEGORIES(setup, grid, channel, ...) \
    eg_grid_categories(setup, grid, channel, EG__LIST(char *, __VA_ARGS__))
/* The edges of the world. If bottom > top, y grows downwards. */
EG__API void eg_bounds(eg_setup *setup, double left, double bottom, double right, double top);

/* ---- In setup, after the declarations: the shapes of a batch on a GPU. Optional. ---- */

/* The most entities of a type that one observation can have. */
EG__API void eg_max_entities(eg_setup *setup, int type, int64_t count);
/* Entities of this type can take the action. An action with no such call is open to all types. */
EG__API void eg_actor_type(eg_setup *setup, int action, int type);

/* ---- In init, reset and step: the game's own random stream. ---- */

EG__API uint64_t eg_random_bits(eg_game *game);
/* From 0 to count - 1, for a count of at least 1. */
EG__API int eg_random_below(eg_game *game, int count);
/* From low up to high. */
EG__API double eg_uniform(eg_game *game, double low, double high);

/* Stops the call with an error. Any function that has a game may use it. */
EG__RAISES void eg_fail(const eg_game *game, const char *format, ...);

/* ---- In step: the actions. Actors count from 0, in the order that observe named them. ---- */

typedef struct eg_entity {
    int type, row;
} eg_entity;

/* How many actors took the action: 0 for a player who is out, at most 1 for a global action. */
EG__API int eg_num_actors(eg_game *game, int player, int action);
/* Within range, but it may be a masked choice. */
EG__API int eg_choice(eg_game *game, int player, int action, int actor);
/* Clipped to the bounds. */
EG__API float eg_value(eg_game *game, int player, int action, int actor, int dimension);
/* The actee that was selected, by its type and row in the last observation. */
EG__API eg_entity eg_target(eg_game *game, int player, int action, int actor);

/* ---- In step: the results. Those for a player who was already out are ignored. ---- */

/* Adds to the player's reward for this step. */
EG__API void eg_reward(eg_game *game, int player, double reward);
/* Ends the player's episode. The game restarts once all its players are out. */
EG__API void eg_terminate(eg_game *game, int player);
/* Ends it by a limit, unless this step also terminates it. */
EG__API void eg_truncate(eg_game *game, int player);
/* Adds one value to a metric. Reset may report too; after an automatic reset, that is dropped. */
EG__API void eg_report(eg_game *game, int player, int metric, double value);

/* ---- In observe, at any point: every grid. ---- */

/* This player's cells of a grid, all zero, for observe to fill before it returns. The value of a
 * channel at x, y is cells[(y * width + x) * channels + channel]. The three sizes must be those
 * that setup declared. A second call gives the same cells, as they are by then. */
EG__API uint8_t *eg_byte_cells(eg_obs *obs, int grid, int width, int height, int channels);
EG__API float *eg_float_cells(eg_obs *obs, int grid, int width, int height, int channels);

/* ---- In observe: first all entities, in any order of types. ---- */

/* Adds an entity, or with EG_GLOBAL the global features. Returns its row within its type. */
EG__API int eg_row(eg_obs *obs, int type, const float *features, int width);
#define EG_ROW(obs, type, ...) eg_row(obs, type, EG__LIST(float, __VA_ARGS__))
/* Makes an entity invisible to the policy. */
EG__API void eg_hide(eg_obs *obs, int type, int row);

/* ---- In observe: then who acts. An action that is not mentioned has no actors. ---- */

/* Adds all entities of a type, or one, to an action's actors or actees. */
EG__API void eg_actors(eg_obs *obs, int action, int type);
EG__API void eg_actor(eg_obs *obs, int action, int type, int row);
EG__API void eg_actees(eg_obs *obs, int action, int type);
EG__API void eg_actee(eg_obs *obs, int action, int type, int row);
/* Asks for a global action. */
EG__API void eg_ask(eg_obs *obs, int action);
/* Adds mask rows: one per actor in all, or none to allow everything. A row has a flag per choice
 * or actee. */
EG__API void eg_mask(eg_obs *obs, int action, int rows, const bool *allowed, int width);
#define EG_MASK(obs, action, ...) eg_mask(obs, action, 1, EG__LIST(bool, __VA_ARGS__))

/* entity_gym.device defines these two, for its own builds. */
#if defined(EG__SPACES)
#include "entity_gym/gpu/kernels.h"
#elif defined(EG__ROOTS)
#include "entity_gym/gpu/roots.h"
#else
#include "entity_gym/cpu/exports.h"
#endif

#endif
