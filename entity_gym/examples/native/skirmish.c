/* Gather gold, build an army, and destroy the other player's base in the fog of war.
 *
 * The board looks the same after half a turn, and each army keeps its positions as its own player
 * sees them, with its base at HOME. The rules then have no way to tell the seats apart.
 */
#include <stdlib.h>
#include <string.h>

#include "draw.h"
#include "entity_gym.h"

enum { MINE, UNIT, ENEMY };
enum { MAP };
enum { BUILD, MOVE, ATTACK };
enum { WON, GATHERED, KILLS };
enum { GROUND, WALL, FOG };
/* Also the choices of BUILD, where BASE stands for nothing. */
enum { BASE, WORKER, KNIGHT, ARCHER, NUM_KINDS };

enum { SIZE = 12, SIGHT = 4, MAX_UNITS = 20, FIRST_GOLD = 8, NUM_MOVES = 5, NUM_GATES = 8 };
enum { HOME_MINES = 3, OUTER_MINES = 2, NUM_MINES = 2 * (HOME_MINES + OUTER_MINES) };
enum { WALL_TRIES = 12, WALL_LENGTH = 3 };

typedef struct {
    int8_t x, y;
} Cell;

typedef struct {
    int cost, health, damage, reach;
} Kind;

static const Kind KINDS[NUM_KINDS] = {
    [BASE] = {.health = 64},
    [WORKER] = {.cost = 8, .health = 6},
    [KNIGHT] = {.cost = 12, .health = 14, .damage = 3, .reach = 2},
    [ARCHER] = {.cost = 12, .health = 6, .damage = 2, .reach = 4},
};
static const Cell HOME = {1, 1};
static const Cell MOVES[NUM_MOVES] = {{0, 0}, {0, 1}, {0, -1}, {-1, 0}, {1, 0}};
/* The cells around the base, in the order that new units take them. */
static const Cell GATES[NUM_GATES] = {{2, 2}, {2, 1}, {1, 2}, {2, 0},
                                      {0, 2}, {1, 0}, {0, 1}, {0, 0}};

typedef struct {
    Cell cell;
    int8_t kind, health;
} Unit;

typedef struct {
    int64_t gold, gathered, kills, count;
    Unit units[MAX_UNITS]; /* Oldest first. The base stays first, even when it has fallen. */
} Army;

/* A byte for each cell. */
typedef struct {
    uint8_t at[SIZE][SIZE]; /* By y, then x. */
} Map;

typedef struct {
    int64_t step;
    Army armies[2];
    Map walls;
    Cell mines[NUM_MINES];
} State;

typedef struct {
    double max_steps;
} Rules;

static void setup(eg_setup *setup) {
    Rules *rules = eg_shared(setup, sizeof *rules);
    rules->max_steps = eg_real(setup, "max_steps", 150);
    if (rules->max_steps < 1) eg_refuse(setup, "max_steps must be at least 1");
    eg_state_size(setup, sizeof(State));
    eg_players(setup, 2);

    EG_GLOBAL_FEATURES(setup, "gold", "step");
    EG_ENTITY(setup, MINE, "Mine", "x", "y");
    EG_ENTITY(setup, UNIT, "Unit", "x", "y", "kind", "health");
    EG_ENTITY(setup, ENEMY, "Enemy", "x", "y", "kind", "health");
    EG_BYTE_GRID(setup, MAP, "map", SIZE, SIZE, "tile");
    EG_CATEGORICAL(setup, BUILD, "build", "nothing", "worker", "knight", "archer");
    EG_CATEGORICAL(setup, MOVE, "move", "stay", "up", "down", "left", "right");
    EG_SELECT_ENTITY(setup, ATTACK, "attack");
    EG_METRIC(setup, WON, "won");
    EG_METRIC(setup, GATHERED, "gathered");
    EG_METRIC(setup, KILLS, "kills");

    for (int type = MINE; type <= ENEMY; type++) eg_position(setup, type, "x", "y");
    for (int type = UNIT; type <= ENEMY; type++)
        EG_CATEGORIES(setup, type, "kind", "base", "worker", "knight", "archer");
    EG_GRID_CATEGORIES(setup, MAP, "tile", "ground", "wall", "fog");
    eg_bounds(setup, -0.5, -0.5, SIZE - 0.5, SIZE - 0.5);

    eg_max_entities(setup, MINE, NUM_MINES);
    eg_max_entities(setup, UNIT, MAX_UNITS);
    eg_max_entities(setup, ENEMY, MAX_UNITS);
    for (int action = BUILD; action <= ATTACK; action++) eg_actor_type(setup, action, UNIT);
}

/* ---- The board ---- */

/* The same cell as the other player sees it. */
static Cell turned(Cell cell) { return (Cell){SIZE - 1 - cell.x, SIZE - 1 - cell.y}; }

static Cell moved(Cell cell, int move) {
    return (Cell){cell.x + MOVES[move].x, cell.y + MOVES[move].y};
}

static int distance(Cell a, Cell b) { return abs(a.x - b.x) + abs(a.y - b.y); }

static bool touch(Cell a, Cell b) { return abs(a.x - b.x) <= 1 && abs(a.y - b.y) <= 1; }

static bool on_board(Cell cell) { return (unsigned)cell.x < SIZE && (unsigned)cell.y < SIZE; }

static int clamped(int axis) { return axis < 0 ? 0 : axis < SIZE ? axis : SIZE - 1; }

static int get(const Map *map, Cell cell) { return on_board(cell) ? map->at[cell.y][cell.x] : 0; }

static void set(Map *map, Cell cell, int value) { map->at[cell.y][cell.x] = (uint8_t)value; }

static bool is_among(Cell cell, const Cell *cells, int count) {
    for (int i = 0; i < count; i++)
        if (!distance(cell, cells[i])) return true;
    return false;
}

static Cell random_cell(eg_game *game) {
    Cell cell;
    cell.x = eg_random_below(game, SIZE);
    cell.y = eg_random_below(game, SIZE);
    return cell;
}

static void place_mines(eg_game *game, Cell *mines) {
    for (int placed = 0; placed < NUM_MINES / 2;) {
        Cell cell = random_cell(game);
        int nearest = placed < HOME_MINES ? 3 : 7, away = distance(cell, HOME);
        if (cell.x + cell.y >= SIZE - 1 || away < nearest || away > nearest + 1) continue;
        if (is_among(cell, mines, placed)) continue;
        mines[placed++] = cell;
        mines[NUM_MINES - placed] = turned(cell);
    }
}

/* Walls that touch nothing solid, not even at a corner, cannot cut the board in two. */
static bool wall_fits(const State *state, const Cell *wall) {
    for (int i = 0; i < WALL_LENGTH; i++) {
        Cell cell = wall[i];
        if (!on_board(cell) || is_among(cell, state->mines, NUM_MINES)) return false;
        if (touch(cell, HOME) || touch(cell, turned(HOME))) return false;
        for (int j = 0; j < WALL_LENGTH; j++)
            if (touch(cell, turned(wall[j]))) return false;
        for (int dx = -1; dx <= 1; dx++)
            for (int dy = -1; dy <= 1; dy++)
                if (get(&state->walls, (Cell){cell.x + dx, cell.y + dy})) return false;
    }
    return true;
}

static void place_walls(eg_game *game, State *state) {
    for (int tried = 0; tried < WALL_TRIES; tried++) {
        Cell start = random_cell(game), wall[WALL_LENGTH];
        int dy = eg_random_below(game, 2), dx = 1 - dy;
        for (int i = 0; i < WALL_LENGTH; i++) wall[i] = (Cell){start.x + i * dx, start.y + i * dy};
        if (!wall_fits(state, wall)) continue;
        for (int i = 0; i < WALL_LENGTH; i++) {
            set(&state->walls, wall[i], true);
            set(&state->walls, turned(wall[i]), true);
        }
    }
}

/* ---- The armies ---- */

static void add_unit(Army *army, int kind, Cell cell) {
    army->units[army->count++] = (Unit){cell, kind, KINDS[kind].health};
}

static int base_health(const State *state, int player) {
    return state->armies[player].units[0].health;
}

static bool reaches(Unit fighter, Unit enemy) {
    return distance(fighter.cell, turned(enemy.cell)) <= KINDS[fighter.kind].reach;
}

/* Where a player may step or build. */
static Map free_cells(const State *state, int player) {
    const Army *army = &state->armies[player], *enemy = &state->armies[1 - player];
    Map vacant;
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++) vacant.at[y][x] = !state->walls.at[y][x];
    for (int i = 0; i < army->count; i++) set(&vacant, army->units[i].cell, false);
    for (int i = 0; i < enemy->count; i++) set(&vacant, turned(enemy->units[i].cell), false);
    return vacant;
}

/* The first free gate, or NUM_GATES. */
static int free_gate(const Map *vacant) {
    int gate = 0;
    while (gate < NUM_GATES && !get(vacant, GATES[gate])) gate++;
    return gate;
}

static bool can_build(const Army *army, int kind, const Map *vacant) {
    bool has_room = army->count < MAX_UNITS && free_gate(vacant) < NUM_GATES;
    return has_room && army->gold >= KINDS[kind].cost;
}

/* What a player sees. Walls show through the fog, as they never change. */
static Map tiles_of(const State *state, int player) {
    const Army *army = &state->armies[player];
    int in_sight[SIZE] = {0}; /* For each y, a bit for each x. */
    for (int i = 0; i < army->count; i++) {
        Cell cell = army->units[i].cell;
        for (int y = clamped(cell.y - SIGHT); y <= clamped(cell.y + SIGHT); y++) {
            int across = SIGHT - abs(y - cell.y);
            in_sight[y] |= (2 << clamped(cell.x + across)) - (1 << clamped(cell.x - across));
        }
    }
    Map tiles;
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++)
            tiles.at[y][x] = state->walls.at[y][x] ? WALL : in_sight[y] >> x & 1 ? GROUND : FOG;
    return tiles;
}

/* The enemy's units by row. The seen get the first rows, or their rows would count the others. */
typedef struct {
    int seen, unit[MAX_UNITS];
} EnemyRows;

static EnemyRows split_by_fog(const Army *enemy, const Map *tiles) {
    EnemyRows rows = {0};
    for (int i = 0; i < enemy->count; i++)
        if (get(tiles, turned(enemy->units[i].cell)) != FOG) rows.unit[rows.seen++] = i;
    for (int i = 0, row = rows.seen; i < enemy->count; i++)
        if (get(tiles, turned(enemy->units[i].cell)) == FOG) rows.unit[row++] = i;
    return rows;
}

static bool has_target(Unit unit, const Army *enemy) {
    for (int i = 0; KINDS[unit.kind].reach && i < enemy->count; i++)
        if (reaches(unit, enemy->units[i])) return true;
    return false;
}

/* ---- An episode. Orders that break a rule are ignored. ---- */

static void reset(eg_game *game) {
    State *state = game->state;
    memset(state, 0, sizeof *state);
    place_mines(game, state->mines);
    place_walls(game, state);
    for (int player = 0; player < 2; player++) {
        Army *army = &state->armies[player];
        army->gold = FIRST_GOLD;
        add_unit(army, BASE, HOME);
        add_unit(army, WORKER, GATES[1]);
        add_unit(army, WORKER, GATES[2]);
    }
}

static void attack(eg_game *game, int player) {
    if (!eg_num_actors(game, player, ATTACK)) return;
    State *state = game->state;
    Army *army = &state->armies[player], *enemy = &state->armies[1 - player];
    Map tiles = tiles_of(state, player);
    EnemyRows rows = split_by_fog(enemy, &tiles);
    for (int i = 0, actor = 0; i < army->count; i++) {
        Unit fighter = army->units[i];
        if (!has_target(fighter, enemy)) continue;
        Unit *target = &enemy->units[rows.unit[eg_target(game, player, ATTACK, actor++).row]];
        int left = target->health - KINDS[fighter.kind].damage;
        if (reaches(fighter, *target)) target->health = left > 0 ? left : 0;
    }
}

static void build(eg_game *game, int player) {
    int kind = eg_choice(game, player, BUILD, 0);
    if (kind == BASE) return;
    State *state = game->state;
    Army *army = &state->armies[player];
    Map vacant = free_cells(state, player);
    if (!can_build(army, kind, &vacant)) return;
    army->gold -= KINDS[kind].cost;
    add_unit(army, kind, GATES[free_gate(&vacant)]);
}

/* A free cell goes to the oldest unit that steps there, unless both players want it. */
static void move(eg_game *game) {
    State *state = game->state;
    Map claims[2] = {0}; /* The unit that steps to each cell. The base, unit 0, never does. */
    Cell goals[2][MAX_UNITS];
    for (int player = 0; player < 2; player++) {
        Map vacant = free_cells(state, player);
        for (int i = eg_num_actors(game, player, MOVE); i > 0; i--) {
            Cell from = state->armies[player].units[i].cell;
            Cell goal = goals[player][i] = moved(from, eg_choice(game, player, MOVE, i - 1));
            if (get(&vacant, goal)) set(&claims[player], goal, i);
        }
    }
    for (int player = 0; player < 2; player++) {
        for (int i = eg_num_actors(game, player, MOVE); i > 0; i--) {
            Cell goal = goals[player][i];
            if (get(&claims[player], goal) == i && !get(&claims[1 - player], turned(goal)))
                state->armies[player].units[i].cell = goal;
        }
    }
}

static void bury_and_gather(State *state, int player) {
    Army *army = &state->armies[player];
    int living = 1, income = 0;
    for (int i = 1; i < army->count; i++) {
        Unit unit = army->units[i];
        if (!unit.health) continue;
        army->units[living++] = unit;
        income += unit.kind == WORKER && is_among(unit.cell, state->mines, NUM_MINES);
    }
    state->armies[1 - player].kills += army->count - living;
    army->count = living;
    army->gold += income;
    army->gathered += income;
}

/* Player 0's return so far. */
static double score(const State *state) {
    int own = base_health(state, 0), theirs = base_health(state, 1);
    return (double)(own - theirs) / KINDS[BASE].health + !theirs - !own;
}

/* Both players finish each phase before the next begins, so neither moves first. */
static void step(eg_game *game) {
    const Rules *rules = game->shared;
    State *state = game->state;
    double before = score(state);
    for (int player = 0; player < 2; player++) attack(game, player);
    for (int player = 0; player < 2; player++) build(game, player);
    move(game);
    for (int player = 0; player < 2; player++) bury_and_gather(state, player);
    state->step++;
    eg_reward(game, 0, score(state) - before);
    eg_reward(game, 1, before - score(state));

    bool fallen = !base_health(state, 0) || !base_health(state, 1);
    if (!fallen && !(state->step >= rules->max_steps)) return;
    for (int player = 0; player < 2; player++) {
        eg_report(game, player, WON, base_health(state, player) > base_health(state, 1 - player));
        eg_report(game, player, GATHERED, state->armies[player].gathered);
        eg_report(game, player, KILLS, state->armies[player].kills);
        if (fallen) eg_terminate(game, player);
        else eg_truncate(game, player);
    }
}

/* ---- What a player sees. The masks depend only on cells that are in sight. ---- */

static void ask_to_build_and_move(eg_obs *obs, const Army *army, const Map *vacant) {
    eg_actor(obs, BUILD, UNIT, 0);
    EG_MASK(obs, BUILD, true, can_build(army, WORKER, vacant), can_build(army, KNIGHT, vacant),
            can_build(army, ARCHER, vacant));
    for (int i = 1; i < army->count; i++) {
        bool allowed[NUM_MOVES] = {true};
        for (int choice = 1; choice < NUM_MOVES; choice++)
            allowed[choice] = get(vacant, moved(army->units[i].cell, choice));
        eg_actor(obs, MOVE, UNIT, i);
        eg_mask(obs, MOVE, 1, allowed, NUM_MOVES);
    }
}

static void ask_to_attack(eg_obs *obs, const Army *army, const Army *enemy, const EnemyRows *rows) {
    for (int i = 0, fighters = 0; i < army->count; i++) {
        if (!has_target(army->units[i], enemy)) continue;
        if (!fighters++)
            for (int row = 0; row < rows->seen; row++) eg_actee(obs, ATTACK, ENEMY, row);
        bool allowed[MAX_UNITS];
        for (int row = 0; row < rows->seen; row++)
            allowed[row] = reaches(army->units[i], enemy->units[rows->unit[row]]);
        eg_actor(obs, ATTACK, UNIT, i);
        eg_mask(obs, ATTACK, 1, allowed, rows->seen);
    }
}

static void observe(const eg_game *game, int player, eg_obs *obs) {
    const State *state = game->state;
    const Army *army = &state->armies[player], *enemy = &state->armies[1 - player];
    Map tiles = tiles_of(state, player), vacant = free_cells(state, player);
    EnemyRows rows = split_by_fog(enemy, &tiles);

    memcpy(eg_byte_cells(obs, MAP, SIZE, SIZE, 1), &tiles, sizeof tiles);
    EG_ROW(obs, EG_GLOBAL, army->gold, state->step);
    for (int i = 0; i < NUM_MINES; i++) EG_ROW(obs, MINE, state->mines[i].x, state->mines[i].y);
    for (int i = 0; i < army->count; i++) {
        Unit unit = army->units[i];
        EG_ROW(obs, UNIT, unit.cell.x, unit.cell.y, unit.kind, unit.health);
    }
    for (int row = 0; row < enemy->count; row++) {
        Unit unit = enemy->units[rows.unit[row]];
        Cell cell = turned(unit.cell);
        EG_ROW(obs, ENEMY, cell.x, cell.y, unit.kind, unit.health);
        if (row >= rows.seen) eg_hide(obs, ENEMY, row);
    }
    ask_to_build_and_move(obs, army, &vacant);
    ask_to_attack(obs, army, enemy, &rows);
}

/* What player 0 sees. */
static void render(const eg_game *game, uint8_t *rgb, int size) {
    static const uint32_t tile_colors[] = {[GROUND] = GRID, [WALL] = 0x8A90A0, [FOG] = 0x181A20};
    static const double shares[] = {[BASE] = 0.95, [WORKER] = 0.4, [KNIGHT] = 0.7, [ARCHER] = 0.7};
    const State *state = game->state;
    Canvas canvas = {rgb, size};
    Map tiles = tiles_of(state, 0);
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++)
            draw_cell(canvas, SIZE, x, y, 1, false, tile_colors[tiles.at[y][x]]);
    for (int i = 0; i < NUM_MINES; i++)
        draw_cell(canvas, SIZE, state->mines[i].x, state->mines[i].y, 0.85, true, palette(2));
    for (int player = 0; player < 2; player++) {
        for (int i = 0; i < state->armies[player].count; i++) {
            Unit unit = state->armies[player].units[i];
            Cell cell = player ? turned(unit.cell) : unit.cell;
            if (get(&tiles, cell) == FOG) continue;
            bool round = unit.kind == WORKER || unit.kind == ARCHER;
            draw_cell(canvas, SIZE, cell.x, cell.y, shares[unit.kind], round, palette(1 - player));
        }
    }
}

EG_EXPORT(.setup = setup, .reset = reset, .step = step, .observe = observe, .render = render)
