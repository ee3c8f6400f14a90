/* Three players, all kinds of action, and a growing list: on the heap, or with -DROOM=n in a state
 * that has room for n units. See test_twin.py. */
#include <stdlib.h>
#include <string.h>

#include "entity_gym.h"

enum { OWN, FOE, ORE };
enum { SPAWN, TAX, STANCE, MOVE, AIM };
enum { UNITS, CLOCK };

typedef struct {
    const float *ores;
    int num_ores;
} Map;

typedef struct {
    int owner, health;
    float x;
} Unit;

typedef struct {
    int clock, count;
    Unit units[];
} World;

static size_t bytes_for(int units) { return sizeof(World) + units * sizeof(Unit); }

#ifdef ROOM
#define WORLD ((World *)game->state)
#define STATE_SIZE bytes_for(ROOM)
static void make_room(eg_game *game, size_t bytes) {
    if (bytes > STATE_SIZE) eg_fail(game, "no room for %zu bytes", bytes);
}
static void close_game(eg_game *game) { (void)game; }
#else
#define WORLD (*(World **)game->state)
#define STATE_SIZE sizeof(World *)
static void make_room(eg_game *game, size_t bytes) { WORLD = realloc(WORLD, bytes); }
static void close_game(eg_game *game) { free(WORLD); }
#endif

static void setup(eg_setup *setup) {
    Map *map = eg_shared(setup, sizeof *map);
    size_t bytes;
    map->ores = eg_data(setup, "ores", &bytes);
    map->num_ores = bytes / sizeof(float);
    eg_players(setup, 3);
    eg_state_size(setup, STATE_SIZE);
    EG_GLOBAL_FEATURES(setup, "clock", "player");
    EG_ENTITY(setup, OWN, "Own", "health", "x");
    EG_ENTITY(setup, FOE, "Foe", "health", "x");
    EG_ENTITY(setup, ORE, "Ore", "value");
    EG_GLOBAL_CATEGORICAL(setup, SPAWN, "spawn", "none", "one", "four");
    EG_GLOBAL_CONTINUOUS(setup, TAX, "tax", {"rate", 0, 1});
    EG_CATEGORICAL(setup, STANCE, "stance", "rest", "heal");
    EG_CONTINUOUS(setup, MOVE, "move", {"forth", 0, 2}, {"back", -1, 0});
    EG_SELECT_ENTITY(setup, AIM, "aim");
    EG_METRIC(setup, UNITS, "units");
    EG_METRIC(setup, CLOCK, "clock");
}

static void init(eg_game *game) { make_room(game, sizeof(World)); }

static void spawn(eg_game *game, int owner) {
    make_room(game, bytes_for(WORLD->count + 1));
    WORLD->units[WORLD->count] = (Unit){owner, 1 + WORLD->count % 2, 0};
    WORLD->count++;
}

static void reset(eg_game *game) {
    *WORLD = (World){0, 0};
    for (int player = 0; player < 3; player++) spawn(game, player);
    eg_report(game, 1, CLOCK, -1);
}

static Unit *nth(const eg_game *game, int player, bool own, int row) {
    for (Unit *unit = WORLD->units; unit < WORLD->units + WORLD->count; unit++)
        if ((unit->owner == player) == own && !row--) return unit;
    return NULL;
}

static void step(eg_game *game) {
    for (int player = 0; player < 3; player++) {
        if (eg_num_actors(game, player, TAX))
            eg_reward(game, player, eg_value(game, player, TAX, 0, 0) > 0.5);
        for (int i = 0; i < eg_num_actors(game, player, MOVE); i++) {
            Unit *unit = nth(game, player, true, i);
            unit->health += eg_choice(game, player, STANCE, i) * (i == 1);
            unit->x = eg_value(game, player, MOVE, i, WORLD->clock % 2);
        }
        for (int i = 0; i < eg_num_actors(game, player, AIM); i++) {
            eg_entity target = eg_target(game, player, AIM, i);
            if (target.type == FOE) nth(game, player, false, target.row)->health--;
            else eg_reward(game, player, (i + 1) * ((const Map *)game->shared)->ores[target.row]);
        }
    }
    int kept = 0;
    for (int i = 0; i < WORLD->count; i++)
        if (WORLD->units[i].health > 0) WORLD->units[kept++] = WORLD->units[i];
    WORLD->count = kept;
    WORLD->clock++;
    for (int player = 0; player < 3; player++) {
        int choice = eg_num_actors(game, player, SPAWN) ? eg_choice(game, player, SPAWN, 0) : 0;
        for (int i = 0; i < choice * choice; i++) spawn(game, player);
        if (!nth(game, player, true, 0)) eg_terminate(game, player);
        if (WORLD->clock >= 7) eg_truncate(game, player);
        eg_report(game, player, UNITS, WORLD->count);
    }
}

static void observe(const eg_game *game, int player, eg_obs *obs) {
    const Map *map = game->shared;
    int clock = WORLD->clock, own = 0, foes = 0;
    EG_ROW(obs, EG_GLOBAL, clock, player);
    for (const Unit *unit = WORLD->units; unit < WORLD->units + WORLD->count; unit++) {
        bool mine = unit->owner == player;
        int row = EG_ROW(obs, mine ? OWN : FOE, unit->health, unit->x);
        if (!mine && unit->health > 2) eg_hide(obs, FOE, row);
        own += mine;
        foes += !mine;
    }
    int ores = clock % (map->num_ores + 1);
    for (int i = 0; i < ores; i++) EG_ROW(obs, ORE, map->ores[i]);

    if ((clock + player) % 3) eg_ask(obs, TAX);
    eg_ask(obs, SPAWN);
    if (own > 4) EG_MASK(obs, SPAWN, true, true, false);
    eg_actors(obs, STANCE, OWN);
    for (int i = 0; clock == 3 && i < own; i++) EG_MASK(obs, STANCE, i % 2, true);
    eg_actors(obs, MOVE, OWN);
    eg_actees(obs, AIM, FOE);
    eg_actees(obs, AIM, ORE);
    for (int row = own - 1; row >= 0; row -= 2) {
        eg_actor(obs, AIM, OWN, row);
        bool allowed[256];
        for (int i = 0; i < foes + ores; i++) allowed[i] = !i || i == foes || (i + row) % 3;
        if (own > 1) eg_mask(obs, AIM, 1, allowed, foes + ores);
    }
}

static size_t save(const eg_game *game, void *bytes, size_t room) {
    size_t size = bytes_for(WORLD->count);
    if (size <= room) memcpy(bytes, WORLD, size);
    return size;
}

static void load(eg_game *game, const void *bytes, size_t size) {
    make_room(game, size);
    memcpy(WORLD, bytes, size);
}

EG_EXPORT(.setup = setup, .init = init, .close = close_game, .reset = reset, .step = step,
          .observe = observe, .save = save, .load = load)
