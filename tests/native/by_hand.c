/* The ABI without the header's loop: games with no entities that pay 7. -D options break it. */
#include "entity_gym/abi.h"

#ifndef VERSION
#define VERSION EG_ABI_VERSION
#endif
#ifndef DESCRIPTION
#define DESCRIPTION "[[\"players\",1]]"
#endif
#ifndef STEP_STATUS
#define STEP_STATUS eg_abi_collect(handle, output)
#endif
#ifndef EXTRA_ROWS
#define EXTRA_ROWS 0
#endif

enum { REWARD, DONE, TRUNCATED, IDS, BUFFERS = 2 * (4 + 3) };
static int64_t games;

int32_t eg_abi_collect(void *handle, const eg_abi_output *output) {
    for (int buffer = 0; buffer < BUFFERS; buffer++)
        output->sizes[buffer] = buffer <= IDS ? games : 0;
    if (output->capacities[REWARD] < games) return EG_NEEDS_ROOM;
    for (int64_t slot = 0; slot < games; slot++) {
        ((float *)output->buffers[REWARD])[slot] = 7;
        output->buffers[DONE][slot] = output->buffers[TRUNCATED][slot] = 0;
        ((int64_t *)output->buffers[IDS])[slot] = slot;
    }
    output->sizes[DONE] += EXTRA_ROWS;
    return EG_OK;
}

int32_t eg_abi_open(void **handle, const eg_abi_setting *settings, int64_t count, int64_t first_id,
                    int64_t threads) {
    *handle = &games;
    return EG_OK;
}

int32_t eg_abi_reset(void *handle, const uint8_t *chosen, const eg_abi_output *output) {
    return eg_abi_collect(handle, output);
}

int32_t eg_abi_step(void *handle, const eg_abi_action *actions, int32_t autoreset,
                    const eg_abi_output *output) {
    return STEP_STATUS;
}

int32_t eg_abi_resize(void *handle, int64_t count) {
    games = count;
    return EG_OK;
}

int32_t eg_abi_version(void) { return VERSION; }
const char *eg_abi_text(void *handle) { return DESCRIPTION; }
int32_t eg_abi_seed(void *handle, uint64_t seed) { return EG_OK; }
int32_t eg_abi_order(void *handle, const int64_t *types, int64_t count) { return EG_OK; }
int32_t eg_abi_render(void *handle, uint8_t *rgb, int64_t size) { return EG_UNSUPPORTED; }
int32_t eg_abi_save(void *handle, int64_t game, void *to, int64_t *size) { return EG_UNSUPPORTED; }
#ifndef NO_LOAD
int32_t eg_abi_load(void *handle, int64_t game, const void *from, int64_t size) { return EG_OK; }
#endif
void eg_abi_close(void *handle) {}
