/* Private: a saved game is its random stream, a byte per player that says who is out, and its
 * state. Every backend reads what any other wrote. */
#ifndef ENTITY_GYM_GAME_SAVING_H
#define ENTITY_GYM_GAME_SAVING_H

#include "step.h"

EG__HOT void eg__require_saving(const eg_game *game) {
    if (!eg__game.save && (eg__game.init || eg__game.close))
        eg__refuse_call(game, EG_UNSUPPORTED,
                        "the state of a game with .init or .close may hold pointers; give .save "
                        "and .load");
}

/* Returns the bytes needed, and writes them if they fit in `room`. */
EG__HOT size_t eg__save_game(const eg__play *play, char *bytes, size_t room) {
    const eg_game *game = &play->game;
    eg__require_saving(game);
    size_t head = 8 + (size_t)game->players, size = eg__played_spaces(game)->state_size;
    if (room >= head) {
        memcpy(bytes, play->random, 8);
        memcpy(bytes + 8, play->out, (size_t)game->players);
        bytes += head;
    }
    room = room >= head ? room - head : 0;
    if (eg__game.save) size = eg__game.save(game, bytes, room);
    else if (size <= room) memcpy(bytes, game->state, size);
    return head + size;
}

EG__HOT void eg__load_game(eg__play *play, const char *bytes, size_t size) {
    eg_game *game = &play->game;
    eg__require_saving(game);
    size_t head = 8 + (size_t)game->players, state_size = eg__played_spaces(game)->state_size;
    if (size < head || (!eg__game.load && size != head + state_size))
        eg__refuse_call(game, EG_BAD_ARGUMENT, "the state has the wrong size");
    if (eg__game.load) eg__game.load(game, bytes + head, size - head);
    else memcpy(game->state, bytes + head, state_size);
    memcpy(play->random, bytes, 8);
    memcpy(play->out, bytes + 8, (size_t)game->players);
}

#endif
