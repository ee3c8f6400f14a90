/* Drones shoot at each other among walls and pickups. The last one flying wins. */
#include <math.h>

#include "draw.h"
#include "entity_gym.h"

enum { SELF, ENEMY, WALL, PROJECTILE, PICKUP };
enum { FLY };                  /* The one continuous action, */
enum { THRUST, AIM, TRIGGER }; /* or three discrete ones. */
enum { HITS, KILLS, PICKUPS, WON, SURVIVED };
enum { REPAIR, AMMO };

enum { MAX_DRONES = 4, MAX_WALLS = 8, MAX_PICKUPS = 8 };
enum { FULL_HEALTH = 3, FULL_AMMO = 10, COOLDOWN = 5, FLIGHT_STEPS = 20, RESPAWN_STEPS = 40 };
enum { SHOTS_IN_FLIGHT = FLIGHT_STEPS / COOLDOWN + 1 }; /* Of one drone, at most. */
enum { MAX_PROJECTILES = MAX_DRONES * SHOTS_IN_FLIGHT };

/* The arena runs from -1 to 1 both ways. Speeds are per step. */
static const float PI = 3.14159265f, RADIUS = 0.06f, PICKUP_RADIUS = 0.04f;
static const float ACCELERATION = 0.008f, DRAG = 0.85f, TURN = 0.3f, PROJECTILE_SPEED = 0.08f;
static const float HIT_REWARD = 0.2f, PICKUP_REWARD = 0.05f, WIN_REWARD = 1;

typedef struct {
    int num_walls, num_pickups;
    double max_steps;
    bool discrete;
} Rules;

typedef struct {
    float x, y, vx, vy, angle;
    int health, ammo, cooldown, hits, kills, pickups;
} Drone;

typedef struct {
    float x, y, half_width, half_height;
} Wall;

typedef struct {
    float x, y, vx, vy;
    int owner, steps_left;
} Projectile;

typedef struct {
    float x, y;
    int absent_steps; /* Even pickups repair, and odd ones reload. */
} Pickup;

typedef struct {
    int step, num_projectiles;
    Drone drones[MAX_DRONES];
    Wall walls[MAX_WALLS];
    Pickup pickups[MAX_PICKUPS];
    Projectile projectiles[MAX_PROJECTILES];
} State;

typedef struct {
    float thrust_x, thrust_y, aim;
    bool fire;
} Controls;

static void setup(eg_setup *setup) {
    Rules *rules = eg_shared(setup, sizeof *rules);
    int drones = eg_int(setup, "num_drones", 2, 2, MAX_DRONES);
    eg_players(setup, drones);
    rules->discrete = eg_flag(setup, "discrete", false);
    rules->num_walls = eg_int(setup, "num_walls", 4, 0, MAX_WALLS);
    rules->num_pickups = eg_int(setup, "num_pickups", 2, 0, MAX_PICKUPS);
    rules->max_steps = eg_real(setup, "max_steps", 300);
    eg_state_size(setup, sizeof(State));

    EG_GLOBAL_FEATURES(setup, "time");
    EG_ENTITY(setup, SELF, "Drone", "x", "y", "vx", "vy", "aim_x", "aim_y", "health", "ammo",
              "cooldown");
    EG_ENTITY(setup, ENEMY, "Enemy", "dx", "dy", "vx", "vy", "aim_x", "aim_y", "health", "ahead",
              "left");
    EG_ENTITY(setup, WALL, "Wall", "dx", "dy", "half_width", "half_height");
    EG_ENTITY(setup, PROJECTILE, "Projectile", "dx", "dy", "vx", "vy", "own");
    EG_ENTITY(setup, PICKUP, "Pickup", "dx", "dy", "is_ammo");
    if (rules->discrete) {
        EG_CATEGORICAL(setup, THRUST, "thrust", "none", "up", "down", "left", "right");
        EG_CATEGORICAL(setup, AIM, "aim", "hold", "left", "right");
        EG_CATEGORICAL(setup, TRIGGER, "fire", "hold", "fire");
    } else {
        EG_CONTINUOUS(setup, FLY, "fly", {"thrust_x", -1, 1}, {"thrust_y", -1, 1}, {"aim", -1, 1},
                      {"fire", -1, 1});
    }
    EG_METRIC(setup, HITS, "hits");
    EG_METRIC(setup, KILLS, "kills");
    EG_METRIC(setup, PICKUPS, "pickups");
    EG_METRIC(setup, WON, "won");
    EG_METRIC(setup, SURVIVED, "steps_survived");

    eg_bounds(setup, -1, -1, 1, 1);
    eg_position(setup, SELF, "x", "y");
    for (int type = ENEMY; type <= PICKUP; type++) {
        eg_position(setup, type, "dx", "dy");
        eg_anchor(setup, type, SELF);
    }
    eg_heading_vector(setup, SELF, "aim_x", "aim_y");
    eg_heading_vector(setup, ENEMY, "aim_x", "aim_y");
    eg_heading_vector(setup, PROJECTILE, "vx", "vy");
    eg_extent(setup, WALL, "half_width", "half_height");
    EG_CATEGORIES(setup, PROJECTILE, "own", "enemy", "own");
    EG_CATEGORIES(setup, PICKUP, "is_ammo", "repair", "ammo");

    eg_max_entities(setup, SELF, 1);
    eg_max_entities(setup, ENEMY, drones - 1);
    eg_max_entities(setup, WALL, rules->num_walls);
    eg_max_entities(setup, PROJECTILE, drones * SHOTS_IN_FLIGHT);
    eg_max_entities(setup, PICKUP, rules->num_pickups);
    int last_action = rules->discrete ? TRIGGER : FLY;
    for (int action = 0; action <= last_action; action++) eg_actor_type(setup, action, SELF);
}

static bool is_blocked(const eg_game *game, float x, float y, float margin) {
    const Rules *rules = game->shared;
    const State *state = game->state;
    bool blocked = (fabsf(x) > 1 - margin) | (fabsf(y) > 1 - margin);
    for (const Wall *wall = state->walls; wall < state->walls + rules->num_walls; wall++)
        blocked |= (fabsf(x - wall->x) < wall->half_width + margin) &
                   (fabsf(y - wall->y) < wall->half_height + margin);
    return blocked;
}

static bool is_within(const Drone *drone, float x, float y, float distance) {
    return (drone->x - x) * (drone->x - x) + (drone->y - y) * (drone->y - y) < distance * distance;
}

static void place_pickup(eg_game *game, Pickup *pickup) {
    do {
        pickup->x = eg_uniform(game, -1, 1);
        pickup->y = eg_uniform(game, -1, 1);
    } while (is_blocked(game, pickup->x, pickup->y, RADIUS));
}

static void reset(eg_game *game) {
    const Rules *rules = game->shared;
    State *state = game->state;
    *state = (State){0};
    /* The walls stay inside the circle that the drones start on. */
    for (Wall *wall = state->walls; wall < state->walls + rules->num_walls; wall++) {
        wall->x = eg_uniform(game, -0.4, 0.4);
        wall->y = eg_uniform(game, -0.4, 0.4);
        wall->half_width = eg_uniform(game, 0.05, 0.13);
        wall->half_height = eg_uniform(game, 0.05, 0.13);
    }
    float first = eg_uniform(game, -PI, PI);
    for (int player = 0; player < game->players; player++) {
        float bearing = first + 2 * PI * player / game->players;
        state->drones[player] = (Drone){.x = 0.88f * cosf(bearing),
                                        .y = 0.88f * sinf(bearing),
                                        .angle = eg_uniform(game, -PI, PI),
                                        .health = FULL_HEALTH,
                                        .ammo = FULL_AMMO};
    }
    for (int i = 0; i < rules->num_pickups; i++) place_pickup(game, &state->pickups[i]);
}

static Controls controls_of(eg_game *game, int player) {
    static const float dx[] = {0, 0, 0, -1, 1}, dy[] = {0, 1, -1, 0, 0}, turns[] = {0, 1, -1};
    if (((const Rules *)game->shared)->discrete) {
        int thrust = eg_choice(game, player, THRUST, 0);
        return (Controls){dx[thrust], dy[thrust], turns[eg_choice(game, player, AIM, 0)],
                          eg_choice(game, player, TRIGGER, 0)};
    }
    return (Controls){eg_value(game, player, FLY, 0, 0), eg_value(game, player, FLY, 0, 1),
                      eg_value(game, player, FLY, 0, 2), eg_value(game, player, FLY, 0, 3) > 0};
}

static bool can_fire(const Drone *drone) { return drone->ammo && !drone->cooldown; }

static void fly(eg_game *game, int player) {
    State *state = game->state;
    Drone *drone = &state->drones[player];
    Controls controls = controls_of(game, player);
    drone->vx = drone->vx * DRAG + controls.thrust_x * ACCELERATION;
    drone->vy = drone->vy * DRAG + controls.thrust_y * ACCELERATION;
    /* One axis at a time, so that a drone slides along a wall. */
    if (is_blocked(game, drone->x + drone->vx, drone->y, RADIUS)) drone->vx = 0;
    drone->x += drone->vx;
    if (is_blocked(game, drone->x, drone->y + drone->vy, RADIUS)) drone->vy = 0;
    drone->y += drone->vy;
    drone->angle += controls.aim * TURN;
    if (fabsf(drone->angle) > PI) drone->angle -= copysignf(2 * PI, drone->angle);

    if (controls.fire && can_fire(drone)) {
        state->projectiles[state->num_projectiles++] = (Projectile){
            drone->x, drone->y, PROJECTILE_SPEED * cosf(drone->angle),
            PROJECTILE_SPEED * sinf(drone->angle), player, FLIGHT_STEPS};
        drone->ammo--;
        drone->cooldown = COOLDOWN;
    }
    drone->cooldown -= drone->cooldown > 0;
}

/* Returns whether it flies on. */
static bool move_projectile(eg_game *game, Projectile *shot) {
    State *state = game->state;
    shot->x += shot->vx;
    shot->y += shot->vy;
    if (is_blocked(game, shot->x, shot->y, 0)) return false;
    for (int player = 0; player < game->players; player++) {
        Drone *drone = &state->drones[player], *shooter = &state->drones[shot->owner];
        if (drone == shooter || !drone->health || !is_within(drone, shot->x, shot->y, RADIUS))
            continue;
        shooter->hits++;
        shooter->kills += !--drone->health;
        eg_reward(game, shot->owner, HIT_REWARD);
        eg_reward(game, player, -HIT_REWARD);
        return false;
    }
    return --shot->steps_left;
}

static void update_pickup(eg_game *game, int number) {
    State *state = game->state;
    Pickup *pickup = &state->pickups[number];
    if (pickup->absent_steps) {
        if (!--pickup->absent_steps) place_pickup(game, pickup);
        return;
    }
    /* All who reach it in the same step get it, so no seat has an advantage. */
    for (int player = 0; player < game->players; player++) {
        Drone *drone = &state->drones[player];
        if (!drone->health || !is_within(drone, pickup->x, pickup->y, RADIUS + PICKUP_RADIUS))
            continue;
        if (number % 2 == AMMO) drone->ammo = FULL_AMMO;
        else drone->health += drone->health < FULL_HEALTH;
        drone->pickups++;
        eg_reward(game, player, PICKUP_REWARD);
        pickup->absent_steps = RESPAWN_STEPS;
    }
}

static void step(eg_game *game) {
    const Rules *rules = game->shared;
    State *state = game->state;
    bool flew[MAX_DRONES];
    for (int player = 0; player < game->players; player++)
        if ((flew[player] = state->drones[player].health)) fly(game, player);
    int kept = 0, flying = 0;
    for (int i = 0; i < state->num_projectiles; i++)
        if (move_projectile(game, &state->projectiles[i]))
            state->projectiles[kept++] = state->projectiles[i];
    state->num_projectiles = kept;
    for (int i = 0; i < rules->num_pickups; i++) update_pickup(game, i);

    state->step += state->step < INT32_MAX;
    for (int player = 0; player < game->players; player++)
        flying += state->drones[player].health > 0;
    for (int player = 0; player < game->players; player++) {
        const Drone *drone = &state->drones[player];
        bool won = drone->health && flying == 1, decided = won || !drone->health;
        if (!flew[player] || (!decided && state->step < rules->max_steps)) continue;
        if (decided) eg_terminate(game, player);
        else eg_truncate(game, player);
        if (won) eg_reward(game, player, WIN_REWARD);
        eg_report(game, player, HITS, drone->hits);
        eg_report(game, player, KILLS, drone->kills);
        eg_report(game, player, PICKUPS, drone->pickups);
        eg_report(game, player, WON, won);
        eg_report(game, player, SURVIVED, state->step);
    }
}

/* Other things are shown relative to the player's drone. Velocities are scaled to about 1. */
static void observe(const eg_game *game, int player, eg_obs *obs) {
    const Rules *rules = game->shared;
    const State *state = game->state;
    const Drone *self = &state->drones[player];
    float x = self->x, y = self->y, aim_x = cosf(self->angle), aim_y = sinf(self->angle);
    float scale = 1 / PROJECTILE_SPEED;
    EG_ROW(obs, EG_GLOBAL, state->step / rules->max_steps);
    EG_ROW(obs, SELF, x, y, self->vx * scale, self->vy * scale, aim_x, aim_y, self->health,
           self->ammo, self->cooldown);
    for (const Drone *other = state->drones; other < state->drones + game->players; other++) {
        if (other == self || !other->health) continue;
        float dx = other->x - x, dy = other->y - y;
        EG_ROW(obs, ENEMY, dx, dy, other->vx * scale, other->vy * scale, cosf(other->angle),
               sinf(other->angle), other->health, dx * aim_x + dy * aim_y, dy * aim_x - dx * aim_y);
    }
    for (const Wall *wall = state->walls; wall < state->walls + rules->num_walls; wall++)
        EG_ROW(obs, WALL, wall->x - x, wall->y - y, wall->half_width, wall->half_height);
    for (int i = 0; i < state->num_projectiles; i++) {
        const Projectile *shot = &state->projectiles[i];
        EG_ROW(obs, PROJECTILE, shot->x - x, shot->y - y, shot->vx * scale, shot->vy * scale,
               shot->owner == player);
    }
    for (int i = 0; i < rules->num_pickups; i++) {
        const Pickup *pickup = &state->pickups[i];
        if (!pickup->absent_steps) EG_ROW(obs, PICKUP, pickup->x - x, pickup->y - y, i % 2 == AMMO);
    }

    if (rules->discrete) {
        for (int action = THRUST; action <= TRIGGER; action++) eg_actors(obs, action, SELF);
        EG_MASK(obs, TRIGGER, true, can_fire(self));
    } else {
        eg_actors(obs, FLY, SELF);
    }
}

static void draw_disc(Canvas canvas, float x, float y, float radius, uint32_t color) {
    draw_shape(canvas, (x + 1) / 2, (y + 1) / 2, radius / 2, radius / 2, true, color);
}

static void render(const eg_game *game, uint8_t *rgb, int size) {
    const Rules *rules = game->shared;
    const State *state = game->state;
    Canvas canvas = {rgb, size};
    draw_grid(canvas, 1, 1, 1);
    for (const Wall *wall = state->walls; wall < state->walls + rules->num_walls; wall++)
        draw_shape(canvas, (wall->x + 1) / 2, (wall->y + 1) / 2, wall->half_width / 2,
                   wall->half_height / 2, false, palette(7));
    for (int i = 0; i < rules->num_pickups; i++)
        if (!state->pickups[i].absent_steps)
            draw_disc(canvas, state->pickups[i].x, state->pickups[i].y, PICKUP_RADIUS,
                      palette(4 + i % 2));
    for (int player = 0; player < game->players; player++) {
        const Drone *drone = &state->drones[player];
        if (!drone->health) continue;
        draw_disc(canvas, drone->x, drone->y, RADIUS, palette(player));
        draw_disc(canvas, drone->x + RADIUS * cosf(drone->angle),
                  drone->y + RADIUS * sinf(drone->angle), RADIUS / 3, INK);
    }
    for (int i = 0; i < state->num_projectiles; i++) {
        const Projectile *shot = &state->projectiles[i];
        draw_disc(canvas, shot->x, shot->y, RADIUS / 4, palette(shot->owner));
    }
}

EG_EXPORT(.setup = setup, .reset = reset, .step = step, .observe = observe, .render = render)
