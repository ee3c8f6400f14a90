/* Private: errors in a kernel. A GPU has no vsnprintf, so the first thread that fails writes down
 * the format and its arguments, and entity_gym/device/_failure.py makes the message. */
#ifndef ENTITY_GYM_GPU_FAILURE_H
#define ENTITY_GYM_GPU_FAILURE_H

#include "launch.h"

enum { EG__BAD_RESET = EG_FAILED + 1 }; /* As with EG_BAD_ACTIONS, no game has changed. */
enum { EG__WHOLE_GAME = -1, EG__MAX_ARGUMENTS = 32 };

typedef struct eg__failure {
    int64_t status, game, player, count;
    union {
        int64_t integer; /* For a string, its place in `texts`. */
        double real;
    } arguments[EG__MAX_ARGUMENTS];
    char format[EG__MESSAGE], texts[EG__MESSAGE];
} eg__failure;

/* Copies at most `most` characters and a zero, and returns the place for the next text. */
EG__API int eg__keep_text(char *into, int at, const char *text, int64_t most) {
    for (; text && most-- && *text && at < EG__MESSAGE - 1; at++) into[at] = *text++;
    into[at] = 0;
    return at < EG__MESSAGE - 1 ? at + 1 : at;
}

EG__API void eg__keep_arguments(eg__failure *failure, const char *at, va_list arguments) {
    int count = 0, texts = 0;
    /* A conversion takes up to three arguments. */
    while ((at = strchr(at, '%')) && count <= EG__MAX_ARGUMENTS - 3) {
        bool wide = false, dotted = false;
        int64_t precision = 0;
        for (at++; *at && strchr("-+ #.*0123456789hlzjtL", *at); at++) {
            wide |= *at == 'l' || *at == 'z' || *at == 'j' || *at == 't';
            if (*at >= '0' && *at <= '9') precision = 10 * precision + (*at - '0');
            if (*at == '*')
                precision = failure->arguments[count++].integer = va_arg(arguments, int);
            if (*at == '.') dotted = true, precision = 0;
        }
        if (!*at) break;
        char kind = *at++;
        if (kind == '%') continue;
        if (kind == 's') {
            failure->arguments[count++].integer = texts;
            texts = eg__keep_text(failure->texts, texts, va_arg(arguments, const char *),
                                  dotted ? precision : -1);
        } else if (strchr("aAeEfFgG", kind)) {
            failure->arguments[count++].real = va_arg(arguments, double);
        } else if (wide || kind == 'p') {
            failure->arguments[count++].integer = va_arg(arguments, int64_t);
        } else {
            failure->arguments[count++].integer = va_arg(arguments, int);
        }
    }
    failure->count = count;
}

/* So that a caller who reads on without asking for errors cannot take the result for a good one. */
EG__HOT void eg__spoil_rewards(float *rewards, int64_t game) {
    const int32_t not_a_number = 0x7FC00000;
    for (int player = 0; rewards && player < EG__PLAYERS; player++)
        memcpy(&rewards[game * EG__PLAYERS + player], &not_a_number, sizeof not_a_number);
}

/* Ends this thread. */
EG__COLD _Noreturn __attribute__((format(printf, 3, 4))) void eg__raise(int status, int player,
                                                                        const char *format, ...) {
    eg__alarm alarm = eg__running.alarm;
    eg__spoil_rewards(alarm.rewards, eg__running_game());
    if (!__atomic_exchange_n(alarm.raised, 1, __ATOMIC_RELAXED)) {
        va_list arguments;
        va_start(arguments, format);
        eg__keep_arguments(alarm.failure, format, arguments);
        va_end(arguments);
        eg__keep_text(alarm.failure->format, 0, format, -1);
        alarm.failure->game = eg__running_game();
        alarm.failure->player = player;
        alarm.failure->status = status;
    }
    eg__stop_thread();
}

#define eg_fail(game, ...) ((void)(game), eg__raise(EG_FAILED, EG__WHOLE_GAME, __VA_ARGS__))
#define eg__bad_obs(obs, ...) eg__raise(EG_BAD_OBSERVATION, (obs)->player, __VA_ARGS__)

EG__COLD _Noreturn void eg__refuse_call(const eg_game *game, int status, const char *reason) {
    (void)game;
    eg__raise(status, EG__WHOLE_GAME, "%s", reason);
}

/* What `assert` calls. */
void eg__assert_fail(const char *, const char *, int, const char *) __asm__("__assert_fail");
__attribute__((visibility("hidden"))) void eg__assert_fail(const char *test, const char *file,
                                                           int line, const char *function) {
    (void)file;
    eg__raise(EG_FAILED, EG__WHOLE_GAME, "assert(%s) failed in %s, line %d", test, function, line);
}

#endif
