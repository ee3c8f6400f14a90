/* A game that does what a Python function says. The function answers each event with a program:
 * helper calls as numbers, which this file carries out, so that no error jumps over Python. */
#include "instructions.h"

enum { MOST_NUMBERS = 1 << 16 };

typedef const double *Callback(int event, int64_t id, const double *numbers, int count);

typedef struct {
    Callback *callback;
    int num_actions;
    Declaration actions[32];
} Script;

static void setup(eg_setup *setup) {
    Script *script = eg_shared(setup, sizeof *script);
    script->callback = (Callback *)(intptr_t)eg_int(setup, "callback", 0, 1, INT64_MAX);
    eg_players(setup, eg_int(setup, "players", 1, 0, 100));
    eg_state_size(setup, MOST_NUMBERS * sizeof(double));
    size_t size;
    const Declaration *all = eg_data(setup, "declarations", &size);
    for (const Declaration *each = all; each < all + size / sizeof *all; each++) {
        eg_declare(setup, each->kind, each->id, each->name, each->labels, each->count);
        if (each->kind >= EG_KIND_CATEGORICAL) script->actions[script->num_actions++] = *each;
    }
}

static void run(const eg_game *game, int event, const double *numbers, int count, void *target) {
    Callback *callback = ((const Script *)game->shared)->callback;
    carry_out(game, callback(event, game->id, numbers, count), target);
}

static void init(eg_game *game) { run(game, INIT, NULL, 0, NULL); }
static void close_game(eg_game *game) { run(game, CLOSE, NULL, 0, NULL); }

static void reset(eg_game *game) {
    /* The stream is left at zero, so anything else shows that a seed has just taken effect. */
    uint64_t *stream = ((eg__play *)game)->random;
    double fresh_stream = (double)(*stream >> 11);
    *stream = 0;
    run(game, RESET, &fresh_stream, 1, NULL);
}

static void step(eg_game *game) {
    const Script *script = game->shared;
    double *numbers = game->state, *at = numbers;
    for (int player = 0; player < game->players; player++) {
        for (int action = 0; action < script->num_actions; action++) {
            const Declaration *declared = &script->actions[action];
            int actors = *at++ = eg_num_actors(game, player, action);
            for (int actor = 0; actor < actors; actor++) {
                if (declared->kind == EG_KIND_SELECT_ENTITY) {
                    eg_entity target = eg_target(game, player, action, actor);
                    *at++ = target.type;
                    *at++ = target.row;
                } else if (declared->kind < EG_KIND_SELECT_ENTITY) {
                    *at++ = eg_choice(game, player, action, actor);
                } else {
                    for (int i = 0; i < declared->count; i++)
                        *at++ = eg_value(game, player, action, actor, i);
                }
            }
        }
    }
    run(game, STEP, numbers, at - numbers, NULL);
}

static void observe(const eg_game *game, int player, eg_obs *obs) {
    run(game, OBSERVE, &(double){player}, 1, obs);
}

static void render(const eg_game *game, uint8_t *rgb, int size) {
    run(game, RENDER, &(double){size}, 1, rgb);
}

EG_EXPORT(.setup = setup, .init = init, .close = close_game, .reset = reset, .step = step,
          .observe = observe, .render = render)
