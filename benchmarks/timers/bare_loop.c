/* Call a library's step again and again with no Python in between. */
#include "entity_gym/abi.h"

typedef int32_t Step(void *, const eg_abi_action *, int32_t, const eg_abi_output *);

/* The outputs take turns, since a step reads the last batch. Returns the steps that succeeded. */
EG__PUBLIC int64_t bare_loop(Step *step, void *handle, const eg_abi_action *const *actions,
                             int64_t steps, const eg_abi_output *const *outputs) {
    int64_t done = 0;
    while (done < steps && step(handle, actions[done], 1, outputs[done % 2]) == EG_OK) done++;
    return done;
}
