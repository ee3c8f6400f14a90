/* Private: the helpers of `setup`. They describe the game to the host, as a JSON list. */
#ifndef ENTITY_GYM_CPU_SETUP_H
#define ENTITY_GYM_CPU_SETUP_H

#include "trap.h"

/* Memory that the games may read. A device needs its own copy. */
typedef struct eg__region {
    const void *start;
    int64_t size;
} eg__region;

struct eg_setup {
    eg__trap trap;
    const eg_abi_setting *settings;
    int64_t num_settings;
    eg__spaces spaces;
    void *shared;
    eg__region *regions; /* The shared memory, if there is any, and each text and data. */
    int64_t num_regions;
    char *json;
    size_t json_size;
};

#define EG__NAMED(setup, kind, id, ...) \
    eg__declare_names(setup, kind, id, (const char *const[]){__VA_ARGS__, NULL})

EG__RAISES void eg_refuse(eg_setup *setup, const char *format, ...) {
    EG__RAISE(&setup->trap, EG_BAD_ARGUMENT, "%.0lld", 0, format);
}

EG__COLD void *eg__allocate(eg_setup *setup, size_t bytes) {
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory) eg_refuse(setup, "no memory for %zu bytes", bytes);
    return memory;
}

EG__COLD void eg__add_region(eg_setup *setup, const void *start, size_t size) {
    size_t bytes = sizeof(eg__region) * (size_t)(setup->num_regions + 1);
    eg__region *grown = realloc(setup->regions, bytes);
    if (!grown) eg_refuse(setup, "no memory for the description");
    setup->regions = grown;
    grown[setup->num_regions++] = (eg__region){start, (int64_t)size};
}

EG__COLD void eg__json(eg_setup *setup, const char *format, ...) {
    enum { LONGEST = 64 };
    char *grown = realloc(setup->json, setup->json_size + LONGEST);
    if (!grown) eg_refuse(setup, "no memory for the description");
    setup->json = grown;
    va_list arguments;
    va_start(arguments, format);
    setup->json_size += (size_t)vsnprintf(grown + setup->json_size, LONGEST, format, arguments);
    va_end(arguments);
}

EG__COLD void eg__json_text(eg_setup *setup, const char *text) {
    if (!text) eg_refuse(setup, "setup gave NULL for a name");
    eg__json(setup, "\"");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        eg__json(setup, *at < 32 || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    eg__json(setup, "\"");
}

/* Ends an entry with these texts. */
EG__COLD void eg__json_end_with(eg_setup *setup, const char *const *texts, int count) {
    for (int i = 0; i < count; i++) {
        eg__json(setup, ",");
        eg__json_text(setup, texts[i]);
    }
    eg__json(setup, "],");
}

/* As its bits, since printf follows the locale and JSON has no infinity. */
EG__COLD void eg__json_real(eg_setup *setup, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    eg__json(setup, ",%llu", (unsigned long long)bits);
}

EG__COLD const eg_abi_setting *eg__find(eg_setup *setup, const char *key) {
    for (int64_t i = 0; i < setup->num_settings; i++)
        if (!strcmp(setup->settings[i].key, key)) return &setup->settings[i];
    return NULL;
}

/* Starts the key's entry in the description. The caller adds the value in force, and "],". */
EG__COLD const eg_abi_setting *eg__setting(eg_setup *setup, const char *key, int kind, int also) {
    static const char *const kinds[] = {"an integer", "a number", "true or false", "text", "data"};
    eg__json(setup, "[\"key\",");
    eg__json_text(setup, key);
    const eg_abi_setting *given = eg__find(setup, key);
    if (given && given->kind != kind && given->kind != also)
        eg_refuse(setup, "%s must be %s, got %s", key, kinds[kind], kinds[given->kind]);
    return given;
}

EG__API int64_t eg_int(eg_setup *setup, const char *key, int64_t fallback, int64_t low,
                       int64_t high) {
    const eg_abi_setting *given = eg__setting(setup, key, EG_SETTING_INT, EG_SETTING_INT);
    long long value = given ? given->integer : fallback;
    if (value < low || value > high)
        eg_refuse(setup, "%s must be an integer from %lld to %lld, got %lld", key, (long long)low,
                  (long long)high, value);
    eg__json(setup, ",%lld],", value);
    return value;
}

EG__API double eg_real(eg_setup *setup, const char *key, double fallback) {
    const eg_abi_setting *given = eg__setting(setup, key, EG_SETTING_REAL, EG_SETTING_INT);
    double value = fallback;
    if (given) value = given->kind == EG_SETTING_INT ? (double)given->integer : given->real;
    if (given && eg__is_nan((float)value)) eg_refuse(setup, "%s must be a number, got nan", key);
    eg__json_real(setup, value);
    eg__json(setup, "],");
    return value;
}

EG__API bool eg_flag(eg_setup *setup, const char *key, bool fallback) {
    const eg_abi_setting *given = eg__setting(setup, key, EG_SETTING_FLAG, EG_SETTING_INT);
    long long value = given ? given->integer : fallback;
    if (value != 0 && value != 1)
        eg_refuse(setup, "%s must be true or false, got %lld", key, value);
    eg__json(setup, ",%lld],", value);
    return value;
}

EG__API const char *eg_text(eg_setup *setup, const char *key, const char *fallback) {
    const eg_abi_setting *given = eg__setting(setup, key, EG_SETTING_TEXT, EG_SETTING_TEXT);
    const char *value = given ? given->data : fallback;
    if (value) eg__add_region(setup, value, strlen(value) + 1);
    eg__json(setup, ",");
    eg__json_text(setup, value ? value : "");
    eg__json(setup, "],");
    return value;
}

EG__API const void *eg_data(eg_setup *setup, const char *key, size_t *size) {
    const eg_abi_setting *given = eg__setting(setup, key, EG_SETTING_DATA, EG_SETTING_DATA);
    *size = given ? (size_t)given->integer : 0;
    if (given) eg__add_region(setup, given->data, *size);
    eg__json(setup, ",%zu],", *size);
    return given ? given->data : NULL;
}

EG__API void eg_require(eg_setup *setup, const char *key) {
    if (!eg__find(setup, key)) eg_refuse(setup, "the key \"%s\" is missing", key);
}

EG__API void eg_state_size(eg_setup *setup, size_t bytes) {
    if (bytes > (size_t)INT32_MAX) eg_refuse(setup, "a state of %zu bytes is over 2 GiB", bytes);
    setup->spaces.state_size = bytes;
}

EG__API void eg_players(eg_setup *setup, int players) {
    if (players < 1) eg_refuse(setup, "a game needs at least 1 player, got %d", players);
    setup->spaces.players = players;
}

EG__API void *eg_shared(eg_setup *setup, size_t bytes) {
    if (setup->shared) eg_refuse(setup, "eg_shared was called twice; ask once, for all of it");
    setup->shared = eg__allocate(setup, bytes);
    eg__add_region(setup, setup->shared, bytes);
    return setup->shared;
}

EG__COLD int eg__next_id(eg_setup *setup, const char *name, int id, int *count, int limit) {
    if (id != *count)
        eg_refuse(setup, "\"%s\" is declared as number %d; expected %d, the next of its kind", name,
                  id, *count);
    if (id == limit) eg_refuse(setup, "\"%s\" is over the limit of %d of its kind", name, limit);
    return (*count)++;
}

/* Everything about a declaration but its labels. */
EG__COLD eg__declared *eg__declare(eg_setup *setup, eg_kind kind, int id, const char *name,
                                   int count) {
    static const char *const kinds[] = {
        "entity",        "metric",     "categorical",      "global categorical",
        "select entity", "continuous", "global continuous"};
    if ((unsigned)kind > EG_KIND_GLOBAL_CONTINUOUS) eg_refuse(setup, "%d is no eg_kind", kind);
    bool global = kind == EG_KIND_ENTITY && id == EG_GLOBAL;
    eg__json(setup, "[\"%s\",", global ? "global features" : kinds[kind]);
    eg__json_text(setup, name);
    bool bare = kind == EG_KIND_METRIC || kind == EG_KIND_SELECT_ENTITY;
    if (bare ? count != 0 : count < (kind != EG_KIND_ENTITY))
        eg_refuse(setup, "the %s \"%s\" cannot have %d labels", kinds[kind], name, count);
    if (kind == EG_KIND_METRIC) {
        eg__next_id(setup, name, id, &setup->spaces.num_metrics, EG__MAX_METRICS);
        return NULL;
    }
    eg__declared *declared = setup->spaces.types;
    if (kind != EG_KIND_ENTITY)
        declared = setup->spaces.actions +
                   eg__next_id(setup, name, id, &setup->spaces.num_actions, EG__MAX_ACTIONS);
    else if (!global)
        declared += 1 + eg__next_id(setup, name, id, &setup->spaces.num_types, EG__MAX_TYPES);
    else if (declared->name)
        eg_refuse(setup, "the global features are declared twice");
    declared->kind = kind;
    declared->width = count;
    declared->name = strcpy(eg__allocate(setup, strlen(name) + 1), name);
    return declared;
}

EG__API void eg_declare(eg_setup *setup, eg_kind kind, int id, const char *name,
                        const eg_label *labels, int count) {
    eg__declared *declared = eg__declare(setup, kind, id, name, count);
    float *bounds = NULL;
    if (eg__is_continuous(kind))
        declared->bounds = bounds = eg__allocate(setup, 2 * sizeof(float) * (size_t)count);
    for (int i = 0; i < count; i++) {
        eg__json(setup, ",");
        eg__json_text(setup, labels[i].name);
        if (!bounds) continue;
        eg__json_real(setup, labels[i].low);
        eg__json_real(setup, labels[i].high);
        bounds[2 * i] = (float)labels[i].low;
        bounds[2 * i + 1] = (float)labels[i].high;
    }
    eg__json(setup, "],");
}

EG__COLD void eg__declare_names(eg_setup *setup, eg_kind kind, int id, const char *const *names) {
    int count = 0;
    while (names[count + 1]) count++;
    eg__declare(setup, kind, id, names[0], count);
    eg__json_end_with(setup, names + 1, count);
}

EG__API void eg_declare_grid(eg_setup *setup, eg_cell_type type, int grid, const char *name,
                             int width, int height, const char *const *channels, int count) {
    if ((unsigned)type > EG_CELL_FLOAT) eg_refuse(setup, "%d is no eg_cell_type", type);
    eg__json(setup, "[\"%s grid\",", type == EG_CELL_BYTE ? "byte" : "float");
    eg__json_text(setup, name);
    if (width < 1 || height < 1 || count < 1)
        eg_refuse(setup, "grid \"%s\" needs a width, a height and channels of at least 1, got %d, "
                  "%d and %d", name, width, height, count);
    int64_t cell = count * (int64_t)(type == EG_CELL_BYTE ? 1 : sizeof(float));
    if ((int64_t)width * height > EG__MAX_GRID_BYTES / cell)
        eg_refuse(setup, "grid \"%s\" of %d x %d cells is over 256 MiB", name, width, height);
    eg__next_id(setup, name, grid, &setup->spaces.num_grids, EG__MAX_GRIDS);
    /* A margin holds every neighbour of a cell. entity_gym/device/_layout.py has the same sums. */
    int64_t bytes = cell * width * height, margin = (cell * (width + 1) + 15) / 16 * 16;
    setup->spaces.grids[grid] = (eg__grid){
        type,  width,  height, count, strcpy(eg__allocate(setup, strlen(name) + 1), name),
        bytes, margin, (bytes + 15) / 16 * 16 + 2 * margin};
    eg__json(setup, ",%d,%d", width, height);
    eg__json_end_with(setup, channels, count);
}

EG__COLD void eg__require_declared(eg_setup *setup, const char *helper, const char *kind, int id,
                                   int count) {
    if ((unsigned)id >= (unsigned)count)
        eg_refuse(setup, "%s got the %s %d, but setup has declared %d so far", helper, kind, id,
                  count);
}

/* Returns its name. */
EG__COLD const char *eg__declared_type(eg_setup *setup, const char *helper, int type) {
    eg__require_declared(setup, helper, "type", type, setup->spaces.num_types);
    return setup->spaces.types[type + 1].name;
}

EG__API void eg_max_entities(eg_setup *setup, int type, int64_t count) {
    const char *name = eg__declared_type(setup, "eg_max_entities", type);
    if (count < 0)
        eg_refuse(setup, "\"%s\" cannot have at most %lld entities", name, (long long)count);
    eg__json(setup, "[\"max entities\",");
    eg__json_text(setup, name);
    eg__json(setup, ",%lld],", (long long)count);
}

EG__API void eg_actor_type(eg_setup *setup, int action, int type) {
    const eg__spaces *spaces = &setup->spaces;
    eg__require_declared(setup, "eg_actor_type", "action", action, spaces->num_actions);
    const char *name = spaces->actions[action].name;
    if (eg__is_global(spaces->actions[action].kind))
        eg_refuse(setup, "action \"%s\" is global, so no type takes it", name);
    eg__json(setup, "[\"actor type\",");
    eg__json_text(setup, name);
    eg__json(setup, ",");
    eg__json_text(setup, eg__declared_type(setup, "eg_actor_type", type));
    eg__json(setup, "],");
}

EG__COLD int eg__run_setup(eg_setup *setup) {
    if (setjmp(setup->trap.jump)) return setup->trap.status;
    if (!eg__game.setup || !eg__game.reset || !eg__game.step || !eg__game.observe)
        eg_refuse(setup, "EG_EXPORT needs .setup, .reset, .step and .observe");
    if (!eg__game.save != !eg__game.load)
        eg_refuse(setup, "EG_EXPORT needs both .save and .load, or neither");
    setup->spaces.players = 1;
    setup->spaces.state_size = SIZE_MAX;
    eg__json(setup, "[");
    eg__game.setup(setup);
    if (setup->spaces.state_size == SIZE_MAX) eg_refuse(setup, "setup must call eg_state_size");
    eg__json(setup, "[\"players\",%d],", setup->spaces.players);
    eg__json(setup, "[\"state size\",%zu]]", setup->spaces.state_size);
    return EG_OK;
}

EG__COLD void eg__free_setup(eg_setup *setup) {
    for (int type = 0; type <= setup->spaces.num_types; type++)
        free((void *)setup->spaces.types[type].name);
    for (int action = 0; action < setup->spaces.num_actions; action++) {
        free((void *)setup->spaces.actions[action].name);
        free((void *)setup->spaces.actions[action].bounds);
    }
    for (int grid = 0; grid < setup->spaces.num_grids; grid++)
        free((void *)setup->spaces.grids[grid].name);
    free(setup->shared);
    free(setup->regions);
    free(setup->json);
}

#endif
