/* Private: leave a game's function at once, with a status and a message. */
#ifndef ENTITY_GYM_CPU_TRAP_H
#define ENTITY_GYM_CPU_TRAP_H

#include <setjmp.h>

#include "../game/base.h"

typedef struct eg__trap {
    jmp_buf jump;
    int status;
    char message[EG__MESSAGE];
} eg__trap;

#define EG__RAISE(trap, code, prefix, id, format)                                   \
    do {                                                                            \
        va_list arguments;                                                          \
        va_start(arguments, format);                                                \
        int used = snprintf((trap)->message, EG__MESSAGE, prefix, (long long)(id)); \
        vsnprintf((trap)->message + used, EG__MESSAGE - used, format, arguments);   \
        va_end(arguments);                                                          \
        (trap)->status = code;                                                      \
        longjmp((trap)->jump, 1);                                                   \
    } while (0)

#endif
