/* Helper calls as numbers, and declarations as data, for games that tests put together. */
#include "entity_gym.h"

enum { INIT, RESET, STEP, OBSERVE, RENDER, CLOSE };
enum {
    END, FAIL, REWARD, TERMINATE, TRUNCATE, REPORT, CHOICE, VALUE, TARGET, BELOW, FILL,
    ROW, HIDE, ACTORS, ACTOR, ACTEES, ACTEE, ASK, MASK,
};
enum { WIDEST = 64 };

typedef struct {
    int kind, id, count;
    const char *name;
    const eg_label *labels;
} Declaration;

/* `target` is the observation or the picture, if the event has one. */
static void carry_out(const eg_game *shown, const double *at, void *target) {
    eg_game *game = (eg_game *)shown;
    float floats[WIDEST];
    bool flags[WIDEST];
    /* An instruction is its code, the count of its arguments, and those. */
    for (; at[0] != END; at += 2 + (int)at[1]) {
        const double *a = at + 2;
        int size = (int)at[1];
        switch ((int)at[0]) {
        case FAIL: eg_fail(game, "the script failed");
        case REWARD: eg_reward(game, a[0], a[1]); break;
        case TERMINATE: eg_terminate(game, a[0]); break;
        case TRUNCATE: eg_truncate(game, a[0]); break;
        case REPORT: eg_report(game, a[0], a[1], a[2]); break;
        case CHOICE: eg_choice(game, a[0], a[1], a[2]); break;
        case VALUE: eg_value(game, a[0], a[1], a[2], a[3]); break;
        case TARGET: eg_target(game, a[0], a[1], a[2]); break;
        case BELOW: eg_random_below(game, a[0]); break;
        case FILL:
            for (int i = 0; i < size; i++) ((uint8_t *)target)[i] = a[i];
            break;
        case ROW:
            for (int i = 1; i < size; i++) floats[i - 1] = a[i];
            eg_row(target, a[0], floats, size - 1);
            break;
        case HIDE: eg_hide(target, a[0], a[1]); break;
        case ACTORS: eg_actors(target, a[0], a[1]); break;
        case ACTOR: eg_actor(target, a[0], a[1], a[2]); break;
        case ACTEES: eg_actees(target, a[0], a[1]); break;
        case ACTEE: eg_actee(target, a[0], a[1], a[2]); break;
        case ASK: eg_ask(target, a[0]); break;
        case MASK:
            for (int i = 3; i < size; i++) flags[i - 3] = a[i];
            eg_mask(target, a[0], a[1], flags, a[2]);
            break;
        }
    }
}
