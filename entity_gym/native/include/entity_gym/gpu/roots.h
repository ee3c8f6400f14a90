/* Private: a build that is only read, by entity_gym/device/_needs.py, to find what the functions of
 * a game call and which variables they use. Each root refers to the functions of one module.
 */
#ifndef ENTITY_GYM_GPU_ROOTS_H
#define ENTITY_GYM_GPU_ROOTS_H

#include "../cpu/step.h"

#define EG__ROOT(name) __attribute__((used)) void eg_root_##name(eg_functions *into)

/* Setup never runs on the device. But without it, the compiler would take a variable that only
 * setup writes for a constant zero. */
#define EG__DEFINE_ABI                                     \
    EG__ROOT(setup) { into->setup = eg__game.setup; }      \
    EG__ROOT(render) { into->render = eg__game.render; }   \
    EG__ROOT(play) {                                       \
        into->init = eg__game.init;                        \
        into->close = eg__game.close;                      \
        into->reset = eg__game.reset;                      \
        into->step = eg__game.step;                        \
        into->observe = eg__game.observe;                  \
        into->save = eg__game.save;                        \
        into->load = eg__game.load;                        \
    }

#endif
