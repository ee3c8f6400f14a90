/* Shows its configuration, keeps a growing list on the heap, and misbehaves on request. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "entity_gym.h"

enum { SETTINGS, DRAW };
enum { DO };
enum { DRAW_ONE, CRASH, INTERRUPT, FAIL, OVERRUN };

typedef struct {
    float settings[5];
    int64_t failing_init, wakeup_pipe;
} Shared;

typedef struct {
    size_t count;
    float *draws;
} State;

static void setup(eg_setup *setup) {
    Shared *shared = eg_shared(setup, sizeof *shared);
    eg_require(setup, "level");
    shared->settings[0] = eg_int(setup, "level", 0, 1, 9);
    shared->settings[1] = eg_real(setup, "speed", 0.5);
    shared->settings[2] = eg_flag(setup, "hard", false);
    shared->settings[3] = strlen(eg_text(setup, "title", "abc"));
    size_t size;
    const float *table = eg_data(setup, "table", &size);
    for (size_t i = 0; i < size / sizeof *table; i++) shared->settings[4] += table[i];
    shared->failing_init = eg_int(setup, "failing_init", -1, -1, 99);
    shared->wakeup_pipe = eg_int(setup, "wakeup_pipe", -1, -1, INT32_MAX);
    eg_state_size(setup, sizeof(State));
    EG_ENTITY(setup, SETTINGS, "Settings", "level", "speed", "hard", "title", "table");
    EG_ENTITY(setup, DRAW, "A \"draw\"\\ü", "value");
    EG_GLOBAL_CATEGORICAL(setup, DO, "do", "draw", "crash", "interrupt", "fail", "overrun");
}

static void init(eg_game *game) {
    if (game->id == ((const Shared *)game->shared)->failing_init) eg_fail(game, "no init");
    ((State *)game->state)->draws = malloc(sizeof(float));
}

static void close_game(eg_game *game) { free(((State *)game->state)->draws); }

static void reset(eg_game *game) { ((State *)game->state)->count = 0; }

/* Waits until Python has noted the signal, which may take a while if another thread gets it. */
static void interrupt(eg_game *game) {
    char number;
    kill(getpid(), SIGINT);
    if (read(((const Shared *)game->shared)->wakeup_pipe, &number, 1) != 1)
        eg_fail(game, "no signal arrived");
}

static void step(eg_game *game) {
    State *state = game->state;
    int choice = eg_choice(game, 0, DO, 0);
    if (choice == CRASH) raise(SIGSEGV);
    if (choice == INTERRUPT) interrupt(game);
    if (choice == OVERRUN) state[1].count = 0;
    if (choice == FAIL) eg_fail(game, "asked to fail after %zu draws", state->count);
    state->draws = realloc(state->draws, (state->count + 1) * sizeof(float));
    state->draws[state->count++] = eg_uniform(game, -1, 3);
}

static void observe(const eg_game *game, int player, eg_obs *obs) {
    (void)player;
    const State *state = game->state;
    eg_row(obs, SETTINGS, ((const Shared *)game->shared)->settings, 5);
    for (size_t i = 0; i < state->count; i++) EG_ROW(obs, DRAW, state->draws[i]);
    eg_ask(obs, DO);
}

static size_t save(const eg_game *game, void *bytes, size_t room) {
    const State *state = game->state;
    size_t size = state->count * sizeof(float);
    if (size <= room) memcpy(bytes, state->draws, size);
    return size;
}

static void load(eg_game *game, const void *bytes, size_t size) {
    State *state = game->state;
    state->draws = memcpy(realloc(state->draws, size + 1), bytes, size);
    state->count = size / sizeof(float);
}

EG_EXPORT(.setup = setup, .init = init, .close = close_game, .reset = reset, .step = step,
          .observe = observe, .save = save, .load = load)
