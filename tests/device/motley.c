/* All that a trainer must cope with: every kind of action, hidden actors and actees, a crowd, a
 * map, and two players whose episodes end at different times. `fault` spoils one kind of number. */
#include "entity_gym.h"

enum { UNIT, COIN };
enum { MOVE, PICK, PUSH, VOTE };
enum { NONE, REWARD, FEATURE, HIDDEN_FEATURE, GLOBAL_FEATURE, CELL, LAST_FEATURE, MASK };
enum { LIMIT = 5, UNITS = 3, COINS = 6 };

typedef struct {
    int steps, last_step[2], units, coins;
    uint64_t bits;
} State;

static void setup(eg_setup *setup) {
    int *fault = eg_shared(setup, sizeof *fault);
    *fault = eg_int(setup, "fault", NONE, NONE, MASK);
    eg_players(setup, 2);
    eg_state_size(setup, sizeof(State));
    EG_GLOBAL_FEATURES(setup, "time");
    EG_ENTITY(setup, UNIT, "Unit", "x", "y", "direction", "team");
    EG_ENTITY(setup, COIN, "Coin", "x", "y");
    EG_FLOAT_GRID(setup, 0, "Map", 2, 2, "height");
    EG_CATEGORICAL(setup, MOVE, "move", "a", "b", "c");
    EG_SELECT_ENTITY(setup, PICK, "pick");
    EG_CONTINUOUS(setup, PUSH, "push", {"force", -1, 1});
    EG_GLOBAL_CATEGORICAL(setup, VOTE, "vote", "no", "yes");
    EG_METRIC(setup, 0, "coins");
    EG_CATEGORIES(setup, UNIT, "team", "red", "blue");
    eg_anchor(setup, COIN, UNIT);
    eg_position(setup, COIN, "x", "y");
    eg_bounds(setup, -0.5, -0.5, 7.5, 7.5);
    eg_max_entities(setup, UNIT, UNITS);
    eg_max_entities(setup, COIN, COINS);
}

static void shuffle(eg_game *game) {
    State *state = game->state;
    state->units = eg_random_below(game, UNITS + 1);
    state->coins = eg_random_below(game, COINS + 1);
    state->bits = eg_random_bits(game);
}

static void reset(eg_game *game) {
    State *state = game->state;
    state->steps = 0;
    for (int player = 0; player < 2; player++)
        state->last_step[player] = 2 + eg_random_below(game, LIMIT);
    shuffle(game);
}

static float spoiled(const eg_game *game, int fault, float value) {
    int when = fault == LAST_FEATURE ? LIMIT : 2;
    bool is_due = *(const int *)game->shared == fault && ((State *)game->state)->steps == when;
    return is_due ? __builtin_nanf("") : value;
}

static void step(eg_game *game) {
    State *state = game->state;
    state->steps++;
    for (int player = 0; player < 2; player++) {
        if (state->steps > state->last_step[player]) continue;
        int vote = eg_num_actors(game, player, VOTE) ? eg_choice(game, player, VOTE, 0) : 0;
        eg_reward(game, player, spoiled(game, REWARD, state->steps + vote));
        eg_report(game, player, 0, state->coins);
        if (state->steps == state->last_step[player]) eg_terminate(game, player);
        else if (state->steps == LIMIT) eg_truncate(game, player);
    }
    shuffle(game);
}

static int below(uint64_t *bits, int count) {
    *bits = *bits * 6364136223846793005u + 1442695040888963407u;
    return (*bits >> 33) % count;
}

static void observe(const eg_game *game, int player, eg_obs *obs) {
    const State *state = game->state;
    uint64_t bits = state->bits + player;
    float *cells = eg_float_cells(obs, 0, 2, 2, 1);
    for (int cell = 0; cell < 4; cell++) cells[cell] = spoiled(game, CELL, below(&bits, 9));
    EG_ROW(obs, EG_GLOBAL, spoiled(game, GLOBAL_FEATURE, state->steps));
    for (int row = 0; row < state->units + state->coins; row++) {
        bool is_hidden = !below(&bits, 4);
        float x = spoiled(game, is_hidden ? HIDDEN_FEATURE : FEATURE, below(&bits, 8));
        float y = spoiled(game, LAST_FEATURE, below(&bits, 8)), angle = below(&bits, 6);
        int type = row < state->units ? UNIT : COIN;
        float features[] = {x, y, angle, row % 2};
        int index = eg_row(obs, type, features, type == UNIT ? 4 : 2);
        if (is_hidden) eg_hide(obs, type, index);
    }
    if (state->steps >= state->last_step[player] || state->steps == LIMIT) return;
    if (below(&bits, 2)) eg_ask(obs, VOTE);
    eg_actors(obs, PUSH, UNIT);
    for (int unit = 0; unit < state->units; unit++) eg_actor(obs, MOVE, UNIT, unit);
    bool is_legal = spoiled(game, MASK, 1) == 1;
    for (int unit = 0; unit < state->units; unit++) EG_MASK(obs, MOVE, false, is_legal, unit % 2);
    if (state->units && state->coins) {
        eg_actor(obs, PICK, UNIT, state->units - 1);
        eg_actees(obs, PICK, COIN);
    }
}

EG_EXPORT(.setup = setup, .reset = reset, .step = step, .observe = observe)
