/* Grow each snake on the food of its colour. A wall, a snake or other food ends the game. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "draw.h"
#include "entity_gym.h"

enum { HEAD, BODY, FOOD };
enum { MOVE };

typedef struct {
    int board_size, num_snakes, num_players, max_length;
    int longest; /* The most segments that a snake can have. */
    double max_steps;
} Rules;

typedef struct {
    int16_t x, y;
} Cell;

typedef struct {
    int length;
    bool has_food; /* On a full board, a colour goes without until a cell is free. */
    bool eats;     /* In this step, at `next`. */
    Cell food, next;
} Snake;

typedef struct {
    int64_t step;
    Snake snakes[]; /* Then `longest` cells for each snake, from its tail to its head. */
} State;

static Cell *segments_of(const eg_game *game, int color) {
    const Rules *rules = game->shared;
    State *state = game->state;
    return (Cell *)(state->snakes + rules->num_snakes) + color * rules->longest;
}

static void declare_hints(eg_setup *setup, const Rules *rules) {
    static const char *const names[] = {"red",    "blue",   "yellow", "green",
                                        "purple", "orange", "pink",   "grey"};
    enum { NAMED = sizeof names / sizeof *names, LONGEST = 20 };
    /* One block: a pointer to each label, then the text of those that are only numbered. */
    const char **labels = malloc(rules->num_snakes * (sizeof *labels + LONGEST));
    if (!labels) eg_refuse(setup, "no memory for %d colors", rules->num_snakes);
    char *text = (char *)(labels + rules->num_snakes);
    for (int color = 0; color < rules->num_snakes; color++, text += LONGEST) {
        snprintf(text, LONGEST, "color %d", color);
        labels[color] = color < NAMED ? names[color] : text;
    }
    for (int type = HEAD; type <= FOOD; type++) {
        eg_position(setup, type, "x", "y");
        eg_categories(setup, type, "color", labels, rules->num_snakes);
    }
    free(labels);
    eg_bounds(setup, -0.5, -0.5, rules->board_size - 0.5, rules->board_size - 0.5);
}

static void setup(eg_setup *setup) {
    Rules *rules = eg_shared(setup, sizeof *rules);
    rules->board_size = eg_int(setup, "board_size", 10, 2, INT16_MAX - 1);
    rules->num_snakes = eg_int(setup, "num_snakes", 2, 1, 1 << 24);
    rules->num_players = eg_int(setup, "num_players", 1, 1, 1 << 24);
    rules->max_length = eg_int(setup, "max_snake_length", 11, 2, INT32_MAX);
    rules->max_steps = eg_real(setup, "max_steps", 180);
    int cells = rules->board_size * rules->board_size;
    if (rules->num_snakes % rules->num_players)
        eg_refuse(setup, "num_snakes must be a multiple of num_players, got %d and %d",
                  rules->num_snakes, rules->num_players);
    if (2 * rules->num_snakes > cells)
        eg_refuse(setup, "num_snakes=%d and their food do not fit board_size=%d", rules->num_snakes,
                  rules->board_size);
    rules->longest = rules->max_length < cells ? rules->max_length : cells;
    eg_state_size(setup, sizeof(State) +
                             rules->num_snakes * (sizeof(Snake) + rules->longest * sizeof(Cell)));

    EG_GLOBAL_FEATURES(setup, "step");
    EG_ENTITY(setup, HEAD, "SnakeHead", "x", "y", "color");
    EG_ENTITY(setup, BODY, "SnakeBody", "x", "y", "color");
    EG_ENTITY(setup, FOOD, "Food", "x", "y", "color");
    EG_CATEGORICAL(setup, MOVE, "move", "up", "down", "left", "right");
    declare_hints(setup, rules);

    int64_t bodies = (int64_t)rules->num_snakes * (rules->longest - 1);
    eg_max_entities(setup, HEAD, rules->num_snakes);
    eg_max_entities(setup, BODY, bodies < cells ? bodies : cells);
    eg_max_entities(setup, FOOD, rules->num_snakes);
    eg_actor_type(setup, MOVE, HEAD);
}

static bool same(Cell a, Cell b) { return (a.x == b.x) & (a.y == b.y); }

static bool on_board(const Rules *rules, Cell cell) {
    unsigned size = rules->board_size;
    return ((unsigned)cell.x < size) & ((unsigned)cell.y < size);
}

static bool has_snake(const eg_game *game, Cell cell) {
    const Rules *rules = game->shared;
    const State *state = game->state;
    bool found = false;
    for (int color = 0; color < rules->num_snakes; color++)
        for (int i = 0; i < state->snakes[color].length; i++)
            found |= same(segments_of(game, color)[i], cell);
    return found;
}

/* The colour of the food in a cell, or -1. */
static int food_at(const eg_game *game, Cell cell) {
    const Rules *rules = game->shared;
    const State *state = game->state;
    for (int color = 0; color < rules->num_snakes; color++)
        if (state->snakes[color].has_food & same(state->snakes[color].food, cell)) return color;
    return -1;
}

static bool is_free(const eg_game *game, Cell cell) {
    return !has_snake(game, cell) && food_at(game, cell) < 0;
}

static Cell draw_free_cell(eg_game *game) {
    const Rules *rules = game->shared;
    Cell cell;
    do {
        cell.x = eg_random_below(game, rules->board_size);
        cell.y = eg_random_below(game, rules->board_size);
    } while (!is_free(game, cell));
    return cell;
}

static bool board_is_full(const eg_game *game) {
    const Rules *rules = game->shared;
    const State *state = game->state;
    int pieces = 0, size = rules->board_size;
    for (int color = 0; color < rules->num_snakes; color++)
        pieces += state->snakes[color].length + state->snakes[color].has_food;
    if (pieces < size * size) return false;
    for (int i = 0; i < size * size; i++) /* After a crash, pieces overlap or lie outside. */
        if (is_free(game, (Cell){i / size, i % size})) return false;
    return true;
}

static void place_food(eg_game *game) {
    const Rules *rules = game->shared;
    State *state = game->state;
    for (Snake *snake = state->snakes; snake < state->snakes + rules->num_snakes; snake++) {
        if (snake->has_food || board_is_full(game)) continue;
        snake->food = draw_free_cell(game);
        snake->has_food = true;
    }
}

static void reset(eg_game *game) {
    const Rules *rules = game->shared;
    State *state = game->state;
    state->step = 0;
    for (int color = 0; color < rules->num_snakes; color++) state->snakes[color] = (Snake){0};
    for (int color = 0; color < rules->num_snakes; color++) {
        segments_of(game, color)[0] = draw_free_cell(game);
        state->snakes[color].length = 1;
    }
    place_food(game);
}

/* Pays for a snake that has grown. Returns whether its team is now complete. */
static bool score(eg_game *game, int color) {
    const Rules *rules = game->shared;
    const State *state = game->state;
    int team_size = rules->num_snakes / rules->num_players, team = color / team_size;
    if (team == 0) eg_reward(game, 0, 1 / ((rules->max_length - 1.0) * rules->num_snakes));
    for (int i = 0; i < team_size; i++)
        if (state->snakes[team * team_size + i].length != rules->max_length) return false;
    return true;
}

static void step(eg_game *game) {
    static const int dx[] = {0, 0, -1, 1}, dy[] = {1, -1, 0, 0};
    const Rules *rules = game->shared;
    State *state = game->state;
    Snake *snakes = state->snakes;
    int count = rules->num_snakes;
    for (int color = 0; color < count; color++) {
        Cell head = segments_of(game, color)[snakes[color].length - 1];
        int choice = eg_choice(game, 0, MOVE, color);
        snakes[color].next = (Cell){head.x + dx[choice], head.y + dy[choice]};
    }

    /* Every head is judged against the board as it was, so the order of snakes cannot matter. */
    bool over = false, hungry = false;
    for (int color = 0; color < count; color++) {
        Cell head = snakes[color].next;
        int food = food_at(game, head);
        bool crashes = !on_board(rules, head);
        crashes |= has_snake(game, head);
        crashes |= (food >= 0) & (food != color);
        for (int other = 0; other < count; other++)
            crashes |= (other != color) & same(snakes[other].next, head);
        snakes[color].eats = !crashes & (food == color);
        over |= crashes;
    }

    for (int color = 0; color < count; color++) {
        Snake *snake = &snakes[color];
        Cell *segments = segments_of(game, color);
        if (snake->eats) snake->has_food = false;
        if (snake->eats && snake->length < rules->max_length) {
            snake->length++;
            over |= score(game, color);
        } else if (snake->length > 1) {
            memmove(segments, segments + 1, (snake->length - 1) * sizeof(Cell));
        }
        segments[snake->length - 1] = snake->next;
        hungry |= !snake->has_food;
    }
    if (hungry) place_food(game);

    if (over) eg_terminate(game, 0);
    if (++state->step >= rules->max_steps) eg_truncate(game, 0);
}

static void observe(const eg_game *game, int player, eg_obs *obs) {
    (void)player;
    const Rules *rules = game->shared;
    const State *state = game->state;
    EG_ROW(obs, EG_GLOBAL, state->step);
    for (int color = 0; color < rules->num_snakes; color++) {
        const Snake *snake = &state->snakes[color];
        const Cell *cell = segments_of(game, color), *head = cell + snake->length - 1;
        for (; cell < head; cell++) EG_ROW(obs, BODY, cell->x, cell->y, color);
        EG_ROW(obs, HEAD, head->x, head->y, color);
        if (snake->has_food) EG_ROW(obs, FOOD, snake->food.x, snake->food.y, color);
    }
    eg_actors(obs, MOVE, HEAD);
}

static void render(const eg_game *game, uint8_t *rgb, int size) {
    const Rules *rules = game->shared;
    const State *state = game->state;
    Canvas canvas = {rgb, size};
    int cells = rules->board_size;
    draw_grid(canvas, cells, cells, cells);
    for (int color = 0; color < rules->num_snakes; color++) {
        const Snake *snake = &state->snakes[color];
        const Cell *segments = segments_of(game, color);
        if (snake->has_food)
            draw_cell(canvas, cells, snake->food.x, snake->food.y, 0.45, true, palette(color));
        for (int i = 0; i < snake->length; i++) {
            bool head = i == snake->length - 1;
            draw_cell(canvas, cells, segments[i].x, segments[i].y, head ? 0.9 : 0.7, head,
                      palette(color));
        }
    }
}

EG_EXPORT(.setup = setup, .reset = reset, .step = step, .observe = observe, .render = render)
