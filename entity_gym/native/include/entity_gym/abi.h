/* The binary interface between a library and its host. EG_EXPORT implements it; a library in
 * another language can do so by itself. docs/native.md describes the buffers and the JSON.
 */
#ifndef ENTITY_GYM_ABI_H
#define ENTITY_GYM_ABI_H

#include <stdint.h>

#define EG_ABI_VERSION 1

#if defined(_WIN32)
#define EG__PUBLIC __declspec(dllexport)
#else
#define EG__PUBLIC __attribute__((visibility("default")))
#endif

/* What a call returns. From EG_BAD_ARGUMENT on, eg_abi_text gives the reason. */
enum {
    EG_OK,
    EG_NEEDS_ROOM,  /* The work is done and `sizes` is set. Call eg_abi_collect with more room. */
    EG_BAD_ACTIONS, /* Nothing has stepped. */
    EG_BAD_ARGUMENT,
    EG_BAD_OBSERVATION,
    EG_UNSUPPORTED,
    EG_FAILED,
};

enum { EG_SETTING_INT, EG_SETTING_REAL, EG_SETTING_FLAG, EG_SETTING_TEXT, EG_SETTING_DATA };

typedef struct eg_abi_setting {
    const char *key;
    int64_t kind;
    int64_t integer; /* Also a flag, or the size of `data`. */
    double real;
    const void *data; /* Also text: UTF-8 that ends with a zero. */
} eg_abi_setting;

/* One action of all slots: an int64, or a float per dimension, for each actor. */
typedef struct eg_abi_action {
    const void *values;
    int64_t rows;
    const int64_t *lengths; /* The actors in each slot. NULL if the host has compared them. */
} eg_abi_action;

/* Where a batch goes. The host leaves its indices and lengths unchanged until the next batch is
 * complete, so that the next step can read them. */
typedef struct eg_abi_output {
    char *const *buffers;      /* Each is aligned to at least 8 bytes. */
    const int64_t *capacities; /* Per buffer: the rows that fit. */
    int64_t *sizes;            /* Per buffer, set by the library: its rows, or -1 if absent. */
    double *metrics; /* Count, sum, min and max of each metric; then the same for `final`. */
} eg_abi_output;

#ifdef __cplusplus
extern "C" {
#endif

EG__PUBLIC int32_t eg_abi_version(void);
/* Sets `*handle` even if it fails, unless memory ran out. The settings outlive the handle. */
EG__PUBLIC int32_t eg_abi_open(void **handle, const eg_abi_setting *settings, int64_t count,
                               int64_t first_id, int64_t threads);
/* After a successful eg_abi_open, the description in JSON; after a failure, its reason. */
EG__PUBLIC const char *eg_abi_text(void *handle);
/* Seeds new games, and the others at their next eg_abi_reset. */
EG__PUBLIC int32_t eg_abi_seed(void *handle, uint64_t seed);
/* Adds or closes games at the end. eg_abi_reset must then start the new ones. */
EG__PUBLIC int32_t eg_abi_resize(void *handle, int64_t games);
/* The types that entity indices count from now on, in order. */
EG__PUBLIC int32_t eg_abi_order(void *handle, const int64_t *types, int64_t count);
/* Restarts the games whose flag is set, and shows all. */
EG__PUBLIC int32_t eg_abi_reset(void *handle, const uint8_t *chosen, const eg_abi_output *output);
EG__PUBLIC int32_t eg_abi_step(void *handle, const eg_abi_action *actions, int32_t autoreset,
                               const eg_abi_output *output);
/* Finishes a call that needed room. The buffers which that call got must still exist. */
EG__PUBLIC int32_t eg_abi_collect(void *handle, const eg_abi_output *output);
/* `rgb` is games x size x size x 3 zeros. */
EG__PUBLIC int32_t eg_abi_render(void *handle, uint8_t *rgb, int64_t size);
/* `*size` is the room in `bytes`, and becomes what is needed. */
EG__PUBLIC int32_t eg_abi_save(void *handle, int64_t game, void *bytes, int64_t *size);
EG__PUBLIC int32_t eg_abi_load(void *handle, int64_t game, const void *bytes, int64_t size);
/* Closes the games, stops the threads and frees the handle. */
EG__PUBLIC void eg_abi_close(void *handle);

#ifdef __cplusplus
}
#endif

#endif
