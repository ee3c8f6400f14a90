/* Private: a pool of threads. The caller takes tasks from the front and the pool from the back, so
 * a thread that wakes late only does less, and each tends to get the games that it had before.
 */
#ifndef ENTITY_GYM_CPU_THREADS_H
#define ENTITY_GYM_CPU_THREADS_H

#include "core.h"

/* `in_order` says that this thread has already run all earlier tasks. */
typedef void eg__task(eg__batch *batch, int number, bool in_order);

#if defined(_WIN32) /* No pool: the caller runs every task. */

EG__API void eg__wake(eg__batch *batch) { (void)batch; }
EG__API void eg__stop_pool(eg__batch *batch) { (void)batch; }
EG__API void eg__run_tasks(eg__batch *batch, eg__task *task) {
    for (int number = 0; number < batch->num_chunks; number++) task(batch, number, true);
}

#else

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* A thread that has slept starts late and cold, so it first spins for a few times as long as it has
 * worked. That outlasts a quick policy, and is little beside the turn of a slow one. */
enum { EG__SPINS_PER_WORK = 4, EG__LEAST_SPIN_NS = 200000, EG__MOST_SPIN_NS = 5000000 };

typedef struct eg__pool {
    eg__batch *batch;
    eg__task *task;
    _Atomic uint32_t waiting; /* The first task nobody has taken << 16 | one past the last. */
    _Atomic int unfinished, callers_core;
    _Atomic bool stopping;
    _Atomic unsigned calls, steps;
    pthread_mutex_t lock;
    pthread_cond_t called;
    pid_t process;
    bool crowded; /* There are more threads than cores. */
    int size;
    pthread_t threads[];
} eg__pool;

EG__API bool eg__run_one(eg__pool *pool, bool front) {
    uint32_t waiting = atomic_load(&pool->waiting), first, end;
    do {
        first = waiting >> 16, end = waiting & 0xFFFF;
        if (first == end) return false;
    } while (!atomic_compare_exchange_weak(&pool->waiting, &waiting,
                                           front ? waiting + 0x10000 : waiting - 1));
    pool->task(pool->batch, (int)(front ? first : end - 1), front);
    atomic_fetch_sub(&pool->unfinished, 1);
    return true;
}

EG__API int64_t eg__nanoseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

EG__API bool eg__is_recent(int64_t time, int64_t worked) {
    uint64_t spin = EG__LEAST_SPIN_NS + EG__SPINS_PER_WORK * (uint64_t)worked;
    if (spin > EG__MOST_SPIN_NS) spin = EG__MOST_SPIN_NS;
    return (uint64_t)(eg__nanoseconds() - time) < spin;
}

/* Yielding hands the core to any other program for milliseconds, so it is the last resort. */
EG__API void eg__pause(const eg__pool *pool) {
    if (pool->crowded) sched_yield();
#if defined(__x86_64__) && defined(__GNUC__)
    __builtin_ia32_pause();
#endif
}

#if defined(__linux__) && defined(CPU_SET)
#define EG__CORE() sched_getcpu()
EG__API long eg__usable_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}
#else
#define EG__CORE() (-1)
EG__API long eg__usable_cores(void) { return sysconf(_SC_NPROCESSORS_ONLN); }
#endif

/* Linux tends to wake a thread on its waker's core, so this one sleeps barred from that core. */
EG__API void eg__sleep(eg__pool *pool, unsigned calls) {
#if defined(__linux__) && defined(CPU_SET)
    cpu_set_t allowed, others;
    int core = atomic_load(&pool->callers_core);
    bool barred = (unsigned)core < CPU_SETSIZE && !sched_getaffinity(0, sizeof allowed, &allowed);
    if (barred) {
        others = allowed;
        CPU_CLR(core, &others);
        barred = !sched_setaffinity(0, sizeof others, &others);
    }
#endif
    pthread_mutex_lock(&pool->lock);
    while (atomic_load(&pool->calls) == calls) pthread_cond_wait(&pool->called, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
#if defined(__linux__) && defined(CPU_SET)
    if (barred) sched_setaffinity(0, sizeof allowed, &allowed);
#endif
}

EG__APART void *eg__serve(void *argument) {
    eg__pool *pool = argument;
    int64_t idle_since = eg__nanoseconds(), worked = 0; /* In the step with the number `step`. */
    for (unsigned step = 0;;) {
        unsigned calls = atomic_load(&pool->calls), latest = atomic_load(&pool->steps);
        if (atomic_load(&pool->stopping)) return NULL;
        int64_t now = eg__nanoseconds();
        if (step != latest) step = latest, worked = 0, idle_since = now;
        /* Spinning on the caller's core helps nobody, and sleeping moves it away. */
        int core = EG__CORE();
        bool in_the_way = core >= 0 && core == atomic_load(&pool->callers_core);
        if (eg__run_one(pool, false)) {
            idle_since = eg__nanoseconds();
            worked += idle_since - now;
        } else if (!in_the_way && eg__is_recent(idle_since, worked)) {
            eg__pause(pool);
        } else {
            eg__sleep(pool, calls);
            idle_since = eg__nanoseconds();
        }
    }
}

EG__API void eg__call(eg__pool *pool) {
    pthread_mutex_lock(&pool->lock);
    atomic_fetch_add(&pool->calls, 1);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->called);
}

EG__COLD void eg__stop_pool(eg__batch *batch) {
    eg__pool *pool = batch->pool;
    if (pool && pool->process == getpid()) { /* A forked child has none of the threads. */
        atomic_store(&pool->stopping, true);
        eg__call(pool);
        for (int i = 0; i < pool->size; i++) pthread_join(pool->threads[i], NULL);
        pthread_mutex_destroy(&pool->lock);
        pthread_cond_destroy(&pool->called);
    }
    free(pool);
    batch->pool = NULL;
}

/* If the system refuses some threads, the others do their work. */
EG__COLD void eg__start_pool(eg__batch *batch) {
    eg__stop_pool(batch);
    int64_t size = (batch->threads < batch->num_chunks ? batch->threads : batch->num_chunks) - 1;
    eg__pool *pool = batch->pool = calloc(1, sizeof *pool + sizeof(pthread_t) * (size_t)size);
    if (!pool) return;
    pool->batch = batch;
    pool->process = getpid();
    pool->crowded = size >= eg__usable_cores();
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->called, NULL);
#if defined(SIG_BLOCK) /* Signals such as Ctrl-C belong to the host's threads; crashes do not. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) sigdelset(&blocked, crashes[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
#endif
    while (pool->size < size && !pthread_create(&pool->threads[pool->size], NULL, eg__serve, pool))
        pool->size++;
#if defined(SIG_BLOCK)
    pthread_sigmask(SIG_SETMASK, &before, NULL);
#endif
}

/* Call it before eg__run_tasks, and early: waking takes as long as stepping hundreds of games. */
EG__API void eg__wake(eg__batch *batch) {
    if (batch->num_chunks < 2) return;
    if (!batch->pool || batch->pool->process != getpid()) eg__start_pool(batch);
    if (!batch->pool) return;
    atomic_store(&batch->pool->callers_core, EG__CORE());
    atomic_fetch_add(&batch->pool->steps, 1);
    eg__call(batch->pool);
}

/* Runs a task per chunk, and returns when all are done. */
EG__API void eg__run_tasks(eg__batch *batch, eg__task *task) {
    eg__pool *pool = batch->pool;
    if (!pool || pool->process != getpid()) {
        for (int number = 0; number < batch->num_chunks; number++) task(batch, number, true);
        return;
    }
    pool->task = task;
    atomic_store(&pool->unfinished, batch->num_chunks);
    atomic_store(&pool->waiting, (uint32_t)batch->num_chunks);
    eg__call(pool);
    while (eg__run_one(pool, true)) continue;
    for (int64_t start = eg__nanoseconds(); atomic_load(&pool->unfinished);) {
        if (eg__is_recent(start, 0)) eg__pause(pool);
        else sched_yield();
    }
}

#endif
#endif
