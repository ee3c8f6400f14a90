/* Private: the helpers of `observe` that hand out a grid's cells.
 *
 * A game writes to the cells directly, so nothing can check its indices. Instead the cells lie
 * between two margins of zeros. A write just outside the grid lands there, harms no other slot,
 * and is found when `observe` returns.
 */
#ifndef ENTITY_GYM_GAME_GRIDS_H
#define ENTITY_GYM_GAME_GRIDS_H

#include "observe.h"

/* ---- The backend defines these. ---- */

/* Where the observation in hand has room for a grid and its margins, aligned to 16 bytes. */
EG__HOT char *eg__grid_room(const eg_obs *obs, int grid);
EG__HOT void eg__clear_room(char *room, int64_t bytes);
/* Called once for each grid, when its cells are complete. */
EG__HOT void eg__store_grid(eg_obs *obs, int grid, const char *cells);

/* ---- The helpers. ---- */

EG__HOT void *eg__cells(eg_obs *obs, int grid, eg_cell_type type, int width, int height,
                        int channels) {
    const eg__spaces *spaces = eg__observed_spaces(obs);
    if ((unsigned)grid >= (unsigned)spaces->num_grids)
        eg__bad_obs(obs, "grid %d is not declared; setup declared %d", grid, spaces->num_grids);
    const eg__grid *declared = &spaces->grids[grid];
    if (type != declared->type) {
        const char *held = declared->type == EG_CELL_BYTE ? "byte" : "float";
        eg__bad_obs(obs, "grid \"%s\" holds %ss; use eg_%s_cells", declared->name, held, held);
    }
    if (width != declared->width || height != declared->height || channels != declared->channels)
        eg__bad_obs(obs, "grid \"%s\" is given the shape (%d, %d, %d); expected (%d, %d, %d), "
                    "which is its height, width and channels", declared->name, height, width,
                    channels, declared->height, declared->width, declared->channels);
    char *room = eg__grid_room(obs, grid);
    if (!(obs->grids_given >> grid & 1)) eg__clear_room(room, declared->room);
    obs->grids_given |= (uint16_t)(1u << grid);
    return room + declared->margin;
}

EG__HOT uint8_t *eg_byte_cells(eg_obs *obs, int grid, int width, int height, int channels) {
    return eg__cells(obs, grid, EG_CELL_BYTE, width, height, channels);
}

EG__HOT float *eg_float_cells(eg_obs *obs, int grid, int width, int height, int channels) {
    return eg__cells(obs, grid, EG_CELL_FLOAT, width, height, channels);
}

/* ---- For the backend, after a game's `observe`. ---- */

/* Whether the bytes from `first` up to `end`, which is a multiple of 8, are all zero. */
EG__HOT bool eg__is_blank(const char *room, int64_t first, int64_t end) {
    uint64_t found = 0, word;
    for (; first % 8; first++) found |= (uint8_t)room[first];
    for (int64_t i = first / 8; i < end / 8; i++) {
        memcpy(&word, room + 8 * i, sizeof word);
        found |= word;
    }
    return !found;
}

EG__HOT void eg__finish_grid(eg_obs *obs, int grid) {
    const eg__grid *declared = &eg__observed_spaces(obs)->grids[grid];
    if (!(obs->grids_given >> grid & 1))
        eg__bad_obs(obs, "grid \"%s\" is missing; call eg_%s_cells in every observation",
                    declared->name, declared->type == EG_CELL_BYTE ? "byte" : "float");
    const char *room = eg__grid_room(obs, grid);
    bool before = !eg__is_blank(room, 0, declared->margin);
    if (before || !eg__is_blank(room, declared->margin + declared->bytes, declared->room))
        eg__bad_obs(obs, "observe wrote %s cell of grid \"%s\"; x runs from 0 to %d, and y from 0 "
                    "to %d", before ? "before the first" : "past the last", declared->name,
                    declared->width - 1, declared->height - 1);
    eg__store_grid(obs, grid, room + declared->margin);
}

#endif
