/* Private: the functions of abi.h, which EG_EXPORT defines. */
#ifndef ENTITY_GYM_CPU_EXPORTS_H
#define ENTITY_GYM_CPU_EXPORTS_H

#include "../game/saving.h"
#include "chunks.h"

/* All states lie in one block, so AddressSanitizer sees an overrun only if gaps part them. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define EG__SANITIZED
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(EG__SANITIZED)
#include <sanitizer/asan_interface.h>
enum { EG__GAP = 64 };
#define EG__FORBID(memory, bytes) __asan_poison_memory_region(memory, bytes)
#else
enum { EG__GAP = 0 };
#define EG__FORBID(memory, bytes) ((void)0)
#endif

EG__COLD int eg__because(eg__batch *batch, int status, const char *reason) {
    batch->text = reason;
    return status;
}

/* What a call on a single game needs beside the game. */
typedef struct eg__errand {
    void *into;
    const void *from;
    size_t size;
} eg__errand;

EG__COLD int eg__with_game(eg__batch *batch, int64_t game, void (*work)(eg__play *, eg__errand *),
                           eg__errand *errand) {
    eg__chunk *chunk = batch->chunks[0];
    chunk->trap.status = EG_OK;
    if (!setjmp(chunk->trap.jump)) work(eg__take_game(chunk, game), errand);
    eg__clear_results(chunk);
    return eg__because(batch, chunk->trap.status, chunk->trap.message);
}

EG__COLD void eg__run_init(eg__play *play, eg__errand *errand) {
    (void)errand;
    eg__init_game(play, ((eg__chunk *)play)->batch->seed);
}

EG__COLD void eg__run_close(eg__play *play, eg__errand *errand) {
    (void)errand;
    if (eg__game.close) eg__game.close(&play->game);
}

EG__COLD void eg__run_render(eg__play *play, eg__errand *errand) {
    eg__render_game(play, errand->into, (int)errand->size);
}

EG__COLD void eg__run_save(eg__play *play, eg__errand *errand) {
    errand->size = eg__save_game(play, errand->into, errand->size);
}

EG__COLD void eg__run_load(eg__play *play, eg__errand *errand) {
    eg__load_game(play, errand->from, errand->size);
}

EG__COLD int eg__order_types(eg__batch *batch, const int64_t *types, int64_t count) {
    /* The dropped types follow the kept ones. */
    bool kept[EG__MAX_TYPES] = {false};
    eg__order order = {0, {0}};
    for (; order.count < count; order.count++) {
        int64_t type = types[order.count];
        if (type < 0 || type >= batch->setup.spaces.num_types || kept[type])
            return eg__because(batch, EG_BAD_ARGUMENT, "the order needs distinct declared types");
        kept[order.types[order.count] = (int)type] = true;
    }
    for (int type = 0; type < batch->setup.spaces.num_types; type++)
        if (!kept[type]) order.types[count++] = type;
    batch->order = order;
    return EG_OK;
}

EG__COLD int eg__open(void **handle, const eg_abi_setting *settings, int64_t count,
                      int64_t first_id, int64_t threads) {
    eg__batch *batch = *handle = calloc(1, sizeof *batch);
    if (!batch) return EG_FAILED;
    eg_setup *setup = &batch->setup;
    setup->settings = settings;
    setup->num_settings = count;
    int status = eg__run_setup(setup);
    if (status) return eg__because(batch, status, setup->trap.message);
    batch->first_id = first_id;
    batch->threads = threads < EG__MAX_CHUNKS ? threads : EG__MAX_CHUNKS;
    /* Nothing is aligned more strictly than its size, so small states can lie closer. */
    size_t state_size = setup->spaces.state_size, alignment = state_size < 16 ? 8 : 16;
    batch->stride = (state_size + alignment - 1) / alignment * alignment + EG__GAP;
    eg__order_types(batch, NULL, 0);
    batch->order.count = setup->spaces.num_types;
    batch->chunks = calloc(EG__MAX_CHUNKS, sizeof *batch->chunks);
    if (!batch->chunks || !(batch->chunks[0] = eg__new_chunk(batch)))
        return eg__because(batch, EG_FAILED, "no memory for a game");
    batch->num_chunks = 1;
    return eg__because(batch, EG_OK, setup->json);
}

EG__COLD int eg__seed(eg__batch *batch, uint64_t seed) {
    batch->seed = seed;
    if (batch->games) memset(batch->awaits_seed, true, (size_t)batch->games);
    return EG_OK;
}

/* Returns the memory with zeros for the added games, or as it was, with `*failed` set. */
EG__COLD void *eg__extend(void *memory, size_t each, int64_t had, int64_t games, bool *failed) {
    bool countable = !each || (uint64_t)games < SIZE_MAX / 2 / each;
    char *grown = countable && !*failed ? realloc(memory, each * (size_t)games + 1) : NULL;
    if (grown) memset(grown + each * (size_t)had, 0, each * (size_t)(games - had));
    else *failed = true;
    return grown ? grown : memory;
}

EG__COLD int eg__resize(eg__batch *batch, int64_t games) {
    if (games == batch->games) return EG_OK;
    int status = EG_OK;
    while (batch->games > games) {
        int closed = eg__with_game(batch, --batch->games, eg__run_close, NULL);
        if (closed) status = closed;
    }
    if (batch->games < games) {
        bool failed = false;
        int64_t had = batch->games;
        const eg__spaces *spaces = &batch->setup.spaces;
        batch->states = eg__extend(batch->states, batch->stride, had, games, &failed);
        batch->random = eg__extend(batch->random, sizeof(uint64_t), had, games, &failed);
        batch->awaits_seed = eg__extend(batch->awaits_seed, 1, had, games, &failed);
        batch->out = eg__extend(batch->out, (size_t)spaces->players, had, games, &failed);
        if (failed) return eg__because(batch, EG_FAILED, "no memory for so many games");
        for (int64_t game = 0; EG__GAP && game < games; game++)
            EG__FORBID(batch->states + (size_t)game * batch->stride + spaces->state_size,
                       batch->stride - spaces->state_size);
    }
    while (batch->games < games && !status) {
        batch->awaits_seed[batch->games] = true;
        status = eg__with_game(batch, batch->games, eg__run_init, NULL);
        if (!status) batch->games++;
    }
    eg__split(batch);
    return status;
}

EG__APART int eg__step(eg__batch *batch, const eg_abi_action *actions, bool autoreset,
                       const eg_abi_output *output) {
    eg__wake(batch);
    if (!eg__accept(batch, actions)) return EG_BAD_ACTIONS;
    batch->autoreset = autoreset;
    return eg__run(batch, NULL, output);
}

EG__COLD int eg__render(eg__batch *batch, uint8_t *rgb, int64_t size) {
    int status = EG_OK;
    for (int64_t game = 0; game < batch->games && !status; game++) {
        eg__errand errand = {rgb + game * size * size * 3, NULL, (size_t)size};
        status = eg__with_game(batch, game, eg__run_render, &errand);
    }
    return status;
}

EG__COLD int eg__save(eg__batch *batch, int64_t game, char *bytes, int64_t *size) {
    eg__errand errand = {bytes, NULL, (size_t)*size};
    int status = eg__with_game(batch, game, eg__run_save, &errand);
    *size = (int64_t)errand.size;
    return status;
}

EG__COLD int eg__load(eg__batch *batch, int64_t game, const char *bytes, int64_t size) {
    return eg__with_game(batch, game, eg__run_load, &(eg__errand){NULL, bytes, (size_t)size});
}

EG__COLD void eg__close(eg__batch *batch) {
    if (!batch) return;
    if (batch->num_chunks) {
        eg__resize(batch, 0); /* This also stops the pool, and frees the other chunks. */
        eg__free_chunk(batch->chunks[0]);
    }
    eg__free_setup(&batch->setup);
    free(batch->chunks);
    free(batch->states);
    free(batch->random);
    free(batch->awaits_seed);
    free(batch->out);
    free(batch);
}

/* The last function is no part of the ABI: entity_gym.device builds the libraries that it asks. */
#define EG__DEFINE_ABI                                                                           \
    int32_t eg_abi_version(void) { return EG_ABI_VERSION; }                                      \
    int32_t eg_abi_open(void **handle, const eg_abi_setting *settings, int64_t count,            \
                        int64_t first_id, int64_t threads) {                                     \
        return eg__open(handle, settings, count, first_id, threads);                             \
    }                                                                                            \
    const char *eg_abi_text(void *handle) {                                                      \
        return handle ? ((eg__batch *)handle)->text : "no memory";                               \
    }                                                                                            \
    int32_t eg_abi_seed(void *handle, uint64_t seed) { return eg__seed(handle, seed); }          \
    int32_t eg_abi_resize(void *handle, int64_t games) { return eg__resize(handle, games); }     \
    int32_t eg_abi_order(void *handle, const int64_t *types, int64_t count) {                    \
        return eg__order_types(handle, types, count);                                            \
    }                                                                                            \
    int32_t eg_abi_reset(void *handle, const uint8_t *chosen, const eg_abi_output *output) {     \
        eg__wake(handle);                                                                        \
        return eg__run(handle, chosen, output);                                                  \
    }                                                                                            \
    int32_t eg_abi_step(void *handle, const eg_abi_action *actions, int32_t autoreset,           \
                        const eg_abi_output *output) {                                           \
        return eg__step(handle, actions, autoreset, output);                                     \
    }                                                                                            \
    int32_t eg_abi_collect(void *handle, const eg_abi_output *output) {                          \
        return eg__collect(handle, output);                                                      \
    }                                                                                            \
    int32_t eg_abi_render(void *handle, uint8_t *rgb, int64_t size) {                            \
        return eg__render(handle, rgb, size);                                                    \
    }                                                                                            \
    int32_t eg_abi_save(void *handle, int64_t game, void *bytes, int64_t *size) {                \
        return eg__save(handle, game, bytes, size);                                              \
    }                                                                                            \
    int32_t eg_abi_load(void *handle, int64_t game, const void *bytes, int64_t size) {           \
        return eg__load(handle, game, bytes, size);                                              \
    }                                                                                            \
    void eg_abi_close(void *handle) { eg__close(handle); }                                       \
    EG__PUBLIC int64_t eg__regions(void *handle, const eg__region **regions, void **shared) {    \
        const eg_setup *setup = &((eg__batch *)handle)->setup;                                   \
        return *regions = setup->regions, *shared = setup->shared, setup->num_regions;           \
    }

#endif
