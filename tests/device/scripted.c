/* Shows the observation in `sound`. In step 2 of game 12, it carries out `fault` in the event
 * `when`. Unlike replay.c it never calls Python, so it runs on a GPU. */
#include "../native/instructions.h"

typedef struct {
    const double *sound, *fault;
    int when;
} Script;

static void setup(eg_setup *setup) {
    Script *script = eg_shared(setup, sizeof *script);
    size_t size;
    script->sound = eg_data(setup, "sound", &size);
    script->fault = eg_data(setup, "fault", &size);
    script->when = eg_int(setup, "when", STEP, STEP, OBSERVE);
    eg_state_size(setup, sizeof(int));
    const Declaration *all = eg_data(setup, "declarations", &size);
    for (const Declaration *each = all; each < all + size / sizeof *all; each++)
        eg_declare(setup, each->kind, each->id, each->name, each->labels, each->count);
}

static bool is_faulty(const eg_game *game, int event) {
    const Script *script = game->shared;
    return game->id == 12 && *(int *)game->state == 2 && script->when == event;
}

static void reset(eg_game *game) { *(int *)game->state = 0; }

static void step(eg_game *game) {
    ++*(int *)game->state;
    eg_reward(game, 0, *(int *)game->state);
    if (is_faulty(game, STEP)) carry_out(game, ((const Script *)game->shared)->fault, NULL);
}

static void observe(const eg_game *game, int player, eg_obs *obs) {
    (void)player;
    const Script *script = game->shared;
    carry_out(game, is_faulty(game, OBSERVE) ? script->fault : script->sound, obs);
}

EG_EXPORT(.setup = setup, .reset = reset, .step = step, .observe = observe)
