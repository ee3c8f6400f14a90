/* Defuse every mine with robots, and perhaps an orbital cannon. A robot on a mine is lost. */
#include <stdlib.h>

#include "draw.h"
#include "entity_gym.h"

enum { MINE, ROBOT, CANNON };
enum { MOVE, FIRE };
enum { UP, DOWN, LEFT, RIGHT, DEFUSE };

typedef struct {
    int width, height, nmines, nrobots, cooldown_period;
    bool orbital_cannon;
} Rules;

typedef struct {
    int16_t x, y;
} Cell;

typedef struct {
    int mines, robots, cooldown;
    Cell cells[]; /* The mines from 0, and the robots from `nmines`. */
} State;

static void setup(eg_setup *setup) {
    Rules *rules = eg_shared(setup, sizeof *rules);
    rules->width = eg_int(setup, "width", 6, 1, INT16_MAX);
    rules->height = eg_int(setup, "height", 6, 1, INT16_MAX);
    rules->nmines = eg_int(setup, "nmines", 5, 1, 1 << 24);
    rules->nrobots = eg_int(setup, "nrobots", 2, 1, 1 << 24);
    rules->orbital_cannon = eg_flag(setup, "orbital_cannon", false);
    rules->cooldown_period = eg_int(setup, "cooldown_period", 5, 0, INT32_MAX);
    int pieces = rules->nmines + rules->nrobots;
    if (pieces > rules->width * rules->height)
        eg_refuse(setup, "nmines=%d and nrobots=%d do not fit a board of %d x %d", rules->nmines,
                  rules->nrobots, rules->width, rules->height);
    eg_state_size(setup, sizeof(State) + pieces * sizeof(Cell));

    EG_ENTITY(setup, MINE, "Mine", "x", "y");
    EG_ENTITY(setup, ROBOT, "Robot", "x", "y");
    EG_ENTITY(setup, CANNON, "Orbital Cannon", "cooldown");
    EG_CATEGORICAL(setup, MOVE, "Move", "Up", "Down", "Left", "Right", "Defuse Mines");
    EG_SELECT_ENTITY(setup, FIRE, "Fire Orbital Cannon");

    eg_bounds(setup, -0.5, -0.5, rules->width - 0.5, rules->height - 0.5);
    eg_position(setup, MINE, "x", "y");
    eg_position(setup, ROBOT, "x", "y");

    eg_max_entities(setup, MINE, rules->nmines);
    eg_max_entities(setup, ROBOT, rules->nrobots);
    eg_max_entities(setup, CANNON, rules->orbital_cannon);
    eg_actor_type(setup, MOVE, ROBOT);
    eg_actor_type(setup, FIRE, CANNON);
}

static bool is_among(Cell cell, const Cell *cells, int count) {
    bool found = false;
    for (int i = 0; i < count; i++) found |= (cells[i].x == cell.x) & (cells[i].y == cell.y);
    return found;
}

static void reset(eg_game *game) {
    const Rules *rules = game->shared;
    State *state = game->state;
    state->mines = rules->nmines;
    state->robots = rules->nrobots;
    state->cooldown = rules->cooldown_period;
    for (int placed = 0; placed < rules->nmines + rules->nrobots;) {
        Cell cell;
        cell.x = eg_random_below(game, rules->width);
        cell.y = eg_random_below(game, rules->height);
        state->cells[placed] = cell;
        placed += !is_among(cell, state->cells, placed);
    }
}

static void defuse_around(State *state, Cell robot) {
    int kept = 0;
    for (int i = 0; i < state->mines; i++) {
        Cell mine = state->cells[kept] = state->cells[i];
        kept += abs(mine.x - robot.x) + abs(mine.y - robot.y) > 1;
    }
    state->mines = kept;
}

static void step(eg_game *game) {
    static const int dx[] = {0, 0, -1, 1, 0}, dy[] = {1, -1, 0, 0, 0};
    const Rules *rules = game->shared;
    State *state = game->state;
    Cell *mines = state->cells, *robots = state->cells + rules->nmines;

    int shot_robot = -1;
    if (eg_num_actors(game, 0, FIRE)) {
        eg_entity target = eg_target(game, 0, FIRE, 0);
        if (target.type == ROBOT) {
            shot_robot = target.row;
        } else {
            state->mines--;
            for (int i = target.row; i < state->mines; i++) mines[i] = mines[i + 1];
        }
        state->cooldown = rules->cooldown_period;
    } else {
        state->cooldown -= state->cooldown > 0;
    }

    for (int i = 0; i < state->robots; i++) {
        int choice = eg_choice(game, 0, MOVE, i);
        unsigned x = robots[i].x + dx[choice], y = robots[i].y + dy[choice];
        if (x < (unsigned)rules->width && y < (unsigned)rules->height) robots[i] = (Cell){x, y};
        if (choice == DEFUSE && i != shot_robot) defuse_around(state, robots[i]);
    }
    int kept = 0;
    for (int i = 0; i < state->robots; i++) {
        robots[kept] = robots[i];
        kept += i != shot_robot && !is_among(robots[i], mines, state->mines);
    }
    state->robots = kept;

    if (!state->mines) eg_reward(game, 0, 1);
    if (!state->mines || !state->robots) eg_terminate(game, 0);
}

static void observe(const eg_game *game, int player, eg_obs *obs) {
    (void)player;
    const Rules *rules = game->shared;
    const State *state = game->state;
    const Cell *mines = state->cells, *robots = state->cells + rules->nmines;
    for (int i = 0; i < state->mines; i++) EG_ROW(obs, MINE, mines[i].x, mines[i].y);
    for (int i = 0; i < state->robots; i++) {
        int x = robots[i].x, y = robots[i].y;
        EG_ROW(obs, ROBOT, x, y);
        EG_MASK(obs, MOVE, y < rules->height - 1, y > 0, x > 0, x < rules->width - 1, true);
    }
    if (!state->robots) eg_mask(obs, MOVE, 0, NULL, 5); /* An empty mask, rather than none. */
    if (rules->orbital_cannon) EG_ROW(obs, CANNON, state->cooldown);

    eg_actors(obs, MOVE, ROBOT);
    if (rules->orbital_cannon && !state->cooldown) {
        eg_actors(obs, FIRE, CANNON);
        eg_actees(obs, FIRE, MINE);
        eg_actees(obs, FIRE, ROBOT);
    }
}

static void render(const eg_game *game, uint8_t *rgb, int size) {
    const Rules *rules = game->shared;
    const State *state = game->state;
    const Cell *mines = state->cells, *robots = state->cells + rules->nmines;
    Canvas canvas = {rgb, size};
    int cells = rules->width > rules->height ? rules->width : rules->height;
    draw_grid(canvas, cells, rules->width, rules->height);
    for (int i = 0; i < state->mines; i++)
        draw_cell(canvas, cells, mines[i].x, mines[i].y, 0.8, true, palette(MINE));
    for (int i = 0; i < state->robots; i++)
        draw_cell(canvas, cells, robots[i].x, robots[i].y, 0.7, false, palette(ROBOT));
}

EG_EXPORT(.setup = setup, .reset = reset, .step = step, .observe = observe, .render = render)
