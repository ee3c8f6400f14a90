/* Private: the kernels, which EG_EXPORT defines. The one that renders is a module of its own, so
 * that a game whose pictures need more than a GPU has can still be played there. */
#ifndef ENTITY_GYM_GPU_KERNELS_H
#define ENTITY_GYM_GPU_KERNELS_H

#include "actions.h"

#include "../game/saving.h"

EG__API void eg__run_init(eg__thread *thread) {
    eg__init_game(&thread->play, *thread->launch->seed);
}

EG__API void eg__run_close(eg__thread *thread) {
    if (eg__game.close) eg__game.close(&thread->play.game);
}

EG__API void eg__run_reset(eg__thread *thread) {
    const eg__launch *launch = thread->launch;
    bool chosen = launch->chosen[thread->game * EG__PLAYERS];
    uint8_t *awaits_seed = &launch->awaits_seed[thread->game];
    uint64_t seed = *launch->seed;
    if (chosen && *awaits_seed) /* Random actions start anew too, from another seed. */
        launch->agent_random[thread->game] = eg__stream(eg__mix(seed + 1), thread->play.game.id);
    eg__reset_game(&thread->play, chosen, awaits_seed, seed);
}

EG__API void eg__run_step(eg__thread *thread) {
    eg__step_game(&thread->play, EG__PLAYERS, thread->launch->autoreset);
}

EG__API void eg__run_save(eg__thread *thread) {
    const eg__launch *launch = thread->launch;
    *launch->needed = (int64_t)eg__save_game(&thread->play, launch->bytes, (size_t)launch->room);
}

EG__API void eg__run_load(eg__thread *thread) {
    eg__load_game(&thread->play, thread->launch->bytes, (size_t)thread->launch->room);
}

/* Here `room` is the side of a picture. */
EG__API void eg__run_render(eg__thread *thread) {
    int64_t size = thread->launch->room;
    uint8_t *rgb = (uint8_t *)thread->launch->bytes + thread->game * size * size * 3;
    eg__render_game(&thread->play, rgb, (int)size);
}

#define EG__GAME_KERNEL(name)                                                   \
    EG__API void eg__thread_##name(const eg__launch *launch, int64_t game) {    \
        eg__with_game(launch, game, eg__run_##name);                            \
    }                                                                           \
    EG__KERNEL(eg_kernel_##name, eg__thread_##name)

#if defined(EG__MODULE_RENDER)
#define EG__DEFINE_ABI EG__GAME_KERNEL(render)
#else
#define EG__DEFINE_ABI                                         \
    EG__GAME_KERNEL(init)                                      \
    EG__GAME_KERNEL(close)                                     \
    EG__GAME_KERNEL(reset)                                     \
    EG__GAME_KERNEL(step)                                      \
    EG__GAME_KERNEL(save)                                      \
    EG__GAME_KERNEL(load)                                      \
    EG__KERNEL(eg_kernel_check_actions, eg__check_actions)     \
    EG__KERNEL(eg_kernel_check_chosen, eg__check_chosen)       \
    EG__KERNEL(eg_kernel_draw_actions, eg__draw_actions)       \
    EG__KERNEL(eg_kernel_total_metrics, eg__total_metric)
#endif

#endif
