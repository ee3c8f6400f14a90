/* A stand-in for NVIDIA's driver, which prints what it is asked to do. $GPUS says how many it has,
 * and $FULL that they have no memory left. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_CONTEXT = 201 };
static int contexts;

int cuDeviceGetCount(int *count) { return *count = atoi(getenv("GPUS")), 0; }
int cuInit(unsigned flags) { return atoi(getenv("GPUS")) ? 0 : NO_DEVICE; }
int cuDeviceGet(int *device, int index) { return *device = index, 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &contexts, 0; }
int cuCtxPushCurrent(void *context) { return contexts += context == &contexts, 0; }
int cuCtxPopCurrent(void **context) { return contexts--, 0; }

int cuMemHostGetDevicePointer(uint64_t *address, void *pinned, unsigned flags) {
    return *address = (uint64_t)pinned + 1, contexts == 1 ? 0 : INVALID_CONTEXT;
}

int cuModuleLoadData(char **module, const char *ptx) {
    if (getenv("FULL")) return OUT_OF_MEMORY;
    return *module = strdup(ptx), contexts == 1 ? 0 : INVALID_CONTEXT;
}

int cuModuleGetFunction(char **function, const char *module, const char *name) {
    return *function = strdup(name), !strstr(module, name);
}

int cuFuncGetAttribute(int *value, int attribute, const char *function) { return *value = 500, 0; }
int cuCtxGetLimit(size_t *value, int limit) { return *value = 1024, 0; }
int cuCtxSetLimit(int limit, size_t value) { return printf("limit %d: %zu\n", limit, value), 0; }

int cuLaunchKernel(const char *function, unsigned blocks, unsigned y, unsigned z, unsigned threads,
                   unsigned thread_y, unsigned thread_z, unsigned shared, void *stream,
                   int64_t **arguments, void **extra) {
    printf("%s: %u x %u threads on stream %ld, games %ld to %ld\n", function, blocks * y * z,
           threads * thread_y * thread_z, (long)stream, arguments[0][0], arguments[0][1]);
    fflush(stdout);
    return contexts == 1 ? 0 : INVALID_CONTEXT;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found) {
    return *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name), 0;
}
