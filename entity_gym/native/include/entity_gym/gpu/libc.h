/* Private: the part of the C library that a game has on a GPU. It comes before a game's own text,
 * so the system headers' later declarations of these names refer to the definitions here.
 * entity_gym/device/_needs.py reads the names from this file.
 */
#ifndef ENTITY_GYM_GPU_LIBC_H
#define ENTITY_GYM_GPU_LIBC_H

#include <stddef.h>

#define EG__LIBC static inline __attribute__((always_inline, unused))

/* ---- math.h, from NVIDIA's libdevice. Each is defined for double and for float. ---- */

#define EG__NVIDIA(result, name, parameters, ...) \
    result __nv_##name parameters;                \
    EG__LIBC result name parameters { return (result)__nv_##name(__VA_ARGS__); }
#define EG__MATH_1(name) \
    EG__NVIDIA(double, name, (double x), x) EG__NVIDIA(float, name##f, (float x), x)
#define EG__MATH_2(name)                                 \
    EG__NVIDIA(double, name, (double x, double y), x, y) \
    EG__NVIDIA(float, name##f, (float x, float y), x, y)
#define EG__MATH_WITH(name, other)                      \
    EG__NVIDIA(double, name, (double x, other y), x, y) \
    EG__NVIDIA(float, name##f, (float x, other y), x, y)
#define EG__MATH_TO(name, integer, rounded)                         \
    EG__LIBC integer name(double x) { return (integer)rounded(x); } \
    EG__LIBC integer name##f(float x) { return (integer)rounded##f(x); }

EG__MATH_1(sin) EG__MATH_1(cos) EG__MATH_1(tan) EG__MATH_1(asin) EG__MATH_1(acos) EG__MATH_1(atan)
EG__MATH_1(sinh) EG__MATH_1(cosh) EG__MATH_1(tanh) EG__MATH_1(asinh) EG__MATH_1(acosh)
EG__MATH_1(atanh) EG__MATH_1(exp) EG__MATH_1(exp2) EG__MATH_1(expm1) EG__MATH_1(log)
EG__MATH_1(log2) EG__MATH_1(log10) EG__MATH_1(log1p) EG__MATH_1(logb) EG__MATH_1(cbrt)
EG__MATH_1(erf) EG__MATH_1(erfc) EG__MATH_1(tgamma) EG__MATH_1(lgamma) EG__MATH_1(fabs)
EG__MATH_1(floor) EG__MATH_1(ceil) EG__MATH_1(trunc) EG__MATH_1(round) EG__MATH_1(rint)
EG__MATH_1(nearbyint)
EG__MATH_2(atan2) EG__MATH_2(pow) EG__MATH_2(hypot) EG__MATH_2(fmod) EG__MATH_2(remainder)
EG__MATH_2(fmin) EG__MATH_2(fmax) EG__MATH_2(fdim) EG__MATH_2(copysign) EG__MATH_2(nextafter)
EG__MATH_WITH(ldexp, int) EG__MATH_WITH(scalbn, int) EG__MATH_WITH(frexp, int *)
EG__MATH_TO(lround, long, round) EG__MATH_TO(llround, long long, round)
EG__MATH_TO(lrint, long, rint) EG__MATH_TO(llrint, long long, rint)
EG__NVIDIA(double, modf, (double x, double *whole), x, whole)
EG__NVIDIA(float, modff, (float x, float *whole), x, whole)
EG__NVIDIA(void, sincos, (double x, double *sine, double *cosine), x, sine, cosine)
EG__NVIDIA(void, sincosf, (float x, float *sine, float *cosine), x, sine, cosine)

/* These are single instructions, which round as a CPU's do. */
EG__LIBC double sqrt(double x) { return __builtin_sqrt(x); }
EG__LIBC float sqrtf(float x) { return __builtin_sqrtf(x); }
EG__LIBC double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
EG__LIBC float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }

/* ---- stdlib.h and string.h ---- */

EG__LIBC int abs(int x) { return x < 0 ? -x : x; }
EG__LIBC long labs(long x) { return x < 0 ? -x : x; }
EG__LIBC long long llabs(long long x) { return x < 0 ? -x : x; }

EG__LIBC void *memset(void *to, int byte, size_t n) { return __builtin_memset(to, byte, n); }

EG__LIBC void *memcpy(void *to, const void *from, size_t n) {
    return __builtin_memcpy(to, from, n);
}

EG__LIBC void *memmove(void *to, const void *from, size_t n) {
    return __builtin_memmove(to, from, n);
}

EG__LIBC int memcmp(const void *left, const void *right, size_t n) {
    for (const unsigned char *a = left, *b = right; n--; a++, b++)
        if (*a != *b) return *a - *b;
    return 0;
}

EG__LIBC void *memchr(const void *bytes, int byte, size_t n) {
    for (const unsigned char *at = bytes; n--; at++)
        if (*at == (unsigned char)byte) return (void *)at;
    return NULL;
}

EG__LIBC size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

EG__LIBC int strncmp(const char *a, const char *b, size_t n) {
    for (; n && *a && *a == *b; n--) a++, b++;
    return n ? (unsigned char)*a - (unsigned char)*b : 0;
}

EG__LIBC int strcmp(const char *a, const char *b) { return strncmp(a, b, (size_t)-1); }
EG__LIBC char *strchr(const char *text, int c) { return memchr(text, c, strlen(text) + 1); }
EG__LIBC char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }

#endif
