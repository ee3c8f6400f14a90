/* Two scouts walk over a map. Each observation's grids follow from its own features, so a test can
 * work them out. The keys `in_setup` and `in_observe` choose a mistake. */
#include "entity_gym.h"

enum { SCOUT, FLAG };
enum { MAP, HEAT };
enum { MOVE };
enum { WIDTH = 5, HEIGHT = 3 };

typedef struct {
    int step, salt, x[2], y[2];
} State;

static void declare_wrongly(eg_setup *setup, int mistake) {
    static const char *const one[] = {"a"};
    switch (mistake) {
    case 1: eg_position(setup, FLAG, "dx", "nope"); break;
    case 2: eg_position(setup, 2, "x", "y"); break;
    case 3: eg_anchor(setup, SCOUT, 7); break;
    case 4: eg_heading(setup, SCOUT, "x"); break;
    case 5: eg_bounds(setup, 0, 0, 1, 1); break;
    case 6: EG_CATEGORIES(setup, SCOUT, "player", "a"); break;
    case 7: EG_GRID_CATEGORIES(setup, HEAT, "nope", "a"); break;
    case 8: EG_GRID_CATEGORIES(setup, 2, "heat", "a"); break;
    case 9: EG_BYTE_GRID(setup, 3, "Late", 1, 1, "a"); break;
    case 10: EG_FLOAT_GRID(setup, 2, "Map", 1, 1, "a"); break;
    case 11: EG_BYTE_GRID(setup, 2, "Flat", 4, 0, "a"); break;
    case 12: EG_FLOAT_GRID(setup, 2, "Vast", INT32_MAX, INT32_MAX, "a"); break;
    case 13: eg_extent(setup, SCOUT, "x", NULL); break;
    case 14:
        for (int grid = 2;; grid++)
            eg_declare_grid(setup, EG_CELL_BYTE, grid, "More", 1, 1, one, 1);
    }
}

static void setup(eg_setup *setup) {
    int *in_observe = eg_shared(setup, sizeof *in_observe);
    *in_observe = (int)eg_int(setup, "in_observe", 0, 0, 99);
    int in_setup = (int)eg_int(setup, "in_setup", 0, 0, 99);
    eg_players(setup, 2);
    eg_state_size(setup, sizeof(State));
    EG_ENTITY(setup, SCOUT, "Scout", "x", "y", "player", "salt");
    EG_ENTITY(setup, FLAG, "Flag", "dx", "dy", "w", "h");
    EG_BYTE_GRID(setup, MAP, "Map", WIDTH, HEIGHT, "terrain", "here", "owner");
    EG_FLOAT_GRID(setup, HEAT, "Heat", HEIGHT, 2, "heat");
    EG_CATEGORICAL(setup, MOVE, "move", "right", "up");

    eg_bounds(setup, -0.5, HEIGHT - 0.5, WIDTH - 0.5, -0.5);
    eg_position(setup, SCOUT, "x", "y");
    eg_heading(setup, SCOUT, "salt");
    EG_CATEGORIES(setup, SCOUT, "player", "red", "blue");
    if (in_setup != 1) eg_position(setup, FLAG, "dx", "dy");
    eg_heading_vector(setup, FLAG, "dy", "dx");
    eg_extent(setup, FLAG, "w", "h");
    eg_anchor(setup, FLAG, SCOUT);
    EG_GRID_CATEGORIES(setup, MAP, "owner", "nobody", "red", "blue");
    declare_wrongly(setup, in_setup);

    eg_max_entities(setup, SCOUT, 1);
    eg_max_entities(setup, FLAG, 0);
}

static void reset(eg_game *game) {
    *(State *)game->state = (State){.salt = eg_random_below(game, 200)};
}

/* A scout is out once it stands in the top row. */
static void step(eg_game *game) {
    State *state = game->state;
    state->step++;
    for (int player = 0; player < 2; player++) {
        if (!eg_num_actors(game, player, MOVE)) continue;
        if (eg_choice(game, player, MOVE, 0)) state->y[player]++;
        else state->x[player]++;
        if (state->y[player] == HEIGHT - 1) eg_terminate(game, player);
        if (state->step == WIDTH - 1) eg_truncate(game, player);
    }
}

static void observe_wrongly(eg_obs *obs, int mistake, uint8_t *map) {
    switch (mistake) {
    case 1: eg_byte_cells(obs, 2, 1, 1, 1); break;
    case 2: eg_float_cells(obs, MAP, WIDTH, HEIGHT, 3); break;
    case 3: eg_byte_cells(obs, MAP, HEIGHT, WIDTH, 3); break;
    case 4: eg_byte_cells(obs, MAP, WIDTH, HEIGHT, 2); break;
    case 5: map[WIDTH * HEIGHT * 3] = 1; break;
    case 6: map[(HEIGHT * WIDTH + WIDTH) * 3 + 2] = 1; break;
    case 7: map[-1] = 1; break;
    case 8: map[(-WIDTH - 1) * 3] = 1; break;
    case 9: eg_float_cells(obs, HEAT, HEIGHT, 2, 1)[HEIGHT * 2] = 1; break;
    }
}

static void observe(const eg_game *game, int player, eg_obs *obs) {
    const State *state = game->state;
    int x = state->x[player], y = state->y[player];
    int mistake = game->id == 1 && player && state->step ? *(const int *)game->shared : 0;

    uint8_t *map = eg_byte_cells(obs, MAP, WIDTH, HEIGHT, 3);
    for (int cell = 0; cell < WIDTH * HEIGHT; cell++) map[cell * 3] = (uint8_t)(state->salt + cell);
    EG_ROW(obs, SCOUT, x, y, player, state->salt);
    eg_actors(obs, MOVE, SCOUT);
    /* The same cells again, after the actors. */
    uint8_t(*cells)[WIDTH][3] = (void *)eg_byte_cells(obs, MAP, WIDTH, HEIGHT, 3);
    cells[y][x][1] = 255;
    cells[y][x][2] = (uint8_t)(player + 1);
    if (mistake != 10) eg_float_cells(obs, HEAT, HEIGHT, 2, 1)[player * HEIGHT + y] = x - 0.25f;
    observe_wrongly(obs, mistake, map);
}

EG_EXPORT(.setup = setup, .reset = reset, .step = step, .observe = observe)
