/* Private: what the host gives a kernel, and how a kernel's threads start and stop.
 *
 * A kernel has one thread per game. It is plain C, which builds for an NVIDIA GPU and also for the
 * CPU, where a loop stands in for the threads. All that differs between the two is in this file
 * and in libc.h.
 */
#ifndef ENTITY_GYM_GPU_LAUNCH_H
#define ENTITY_GYM_GPU_LAUNCH_H

/* Setup runs on the host, in the game's ordinary library. Here it only has to compile. */
#include "../cpu/hints.h"

/* The caller's tensor for one action. The strides count elements. */
typedef struct eg__answer {
    void *values; /* NULL if the action was left out. */
    int64_t slot_stride, row_stride, dimension_stride;
} eg__answer;

/* Where a failure goes. */
typedef struct eg__alarm {
    int *raised;                 /* On the device. While it is set, no game moves. */
    struct eg__failure *failure; /* In the host's memory, which can look at it without waiting. */
    float *rewards;              /* Those that a failure spoils, or NULL. */
} eg__alarm;

/* The one argument of every kernel. entity_gym/device/_launch.py has the same fields. */
typedef struct eg__launch {
    int64_t first, end; /* The games to run. */
    eg__alarm alarm;
    int64_t first_id, autoreset, strict;
    const void *shared;
    const uint64_t *seed;
    /* By game. */
    int64_t game_pitch;
    char *states;
    uint64_t *random, *agent_random;
    uint8_t *awaits_seed, *out;
    /* By slot: see fields.h. */
    int64_t slot_pitch;
    char *batch;
    const bool *chosen; /* In a reset. */
    eg__summary *tallies, *metrics;
    /* For render, save and load: the bytes, the room in them, and what save needed. */
    char *bytes;
    int64_t room, *needed;
    eg__answer answers[EG__NUM_ACTIONS + 1];
} eg__launch;

#if defined(EG__ON_GPU)

/* For loops over the types or actions, whose fields are constants once the loop is gone. */
#define EG__UNROLLED _Pragma("unroll")

/* All threads of a block write the same values. An error then needs no pointer to a thread's own
 * variables, which would force them out of the registers. */
static __attribute__((address_space(3), loader_uninitialized)) struct {
    eg__alarm alarm;
    int64_t first;
} eg__running;

int eg__block(void) __asm__("llvm.nvvm.read.ptx.sreg.ctaid.x");
int eg__block_size(void) __asm__("llvm.nvvm.read.ptx.sreg.ntid.x");
int eg__thread_in_block(void) __asm__("llvm.nvvm.read.ptx.sreg.tid.x");

EG__HOT int64_t eg__running_game(void) {
    return eg__running.first + (int64_t)eg__block() * eg__block_size() + eg__thread_in_block();
}

/* entity_gym/device/_ptx.py makes a kernel of each function whose name starts with eg_kernel_. */
#define EG__KERNEL(name, run)                      \
    void name(eg__launch launch) {                 \
        eg__running.alarm = launch.alarm;          \
        eg__running.first = launch.first;          \
        int64_t game = eg__running_game();         \
        if (game < launch.end) run(&launch, game); \
    }

EG__HOT _Noreturn void eg__stop_thread(void) {
    __asm__ volatile("exit;" ::: "memory");
    __builtin_unreachable();
}

EG__HOT void eg__add_at_once(double *total, double value) {
    __atomic_fetch_add(total, value, __ATOMIC_RELAXED);
}

#else

#define EG__UNROLLED

static _Thread_local struct {
    eg__alarm alarm;
    int64_t game;
    jmp_buf stop;
} eg__running;

EG__HOT int64_t eg__running_game(void) { return eg__running.game; }

EG__APART void eg__run_threads(const eg__launch *launch, void (*run)(const eg__launch *, int64_t)) {
    eg__running.alarm = launch->alarm;
    eg__running.game = launch->first;
    if (setjmp(eg__running.stop)) eg__running.game++;
    for (; eg__running.game < launch->end; eg__running.game++) run(launch, eg__running.game);
}

#define EG__KERNEL(name, run) \
    EG__PUBLIC void name(const eg__launch *launch) { eg__run_threads(launch, run); }

EG__API _Noreturn void eg__stop_thread(void) { longjmp(eg__running.stop, 1); }

EG__HOT void eg__add_at_once(double *total, double value) { *total += value; }

#endif
#endif
