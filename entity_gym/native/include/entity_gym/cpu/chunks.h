/* Private: split the games into chunks, run them, and join their output in the host's buffers. */
#ifndef ENTITY_GYM_CPU_CHUNKS_H
#define ENTITY_GYM_CPU_CHUNKS_H

#include "step.h"
#include "threads.h"

enum { EG__CHUNKS_PER_THREAD = 12, EG__MAX_CHUNKS = 4096, EG__CACHE_LINE = 128 };
enum { EG__RAGGED, EG__PER_SLOT, EG__OPTIONAL };

EG__COLD void eg__add_column(eg__part *part, eg__column *column, int64_t row_bytes, int form) {
    column->row_bytes = row_bytes;
    column->per_slot = form == EG__PER_SLOT;
    column->optional = form == EG__OPTIONAL;
    part->columns[part->num_columns++] = column;
}

/* The columns are in the order of the ABI's buffers. Those that do not apply stay empty. */
EG__COLD void eg__prepare_part(eg__chunk *chunk, eg__part *part) {
    const eg__spaces *spaces = &chunk->batch->setup.spaces;
    part->spaces = *spaces;
    part->chunk = chunk;
    part->order = &chunk->batch->order;
    eg__add_column(part, &part->reward, 4, EG__PER_SLOT);
    eg__add_column(part, &part->done, 1, EG__PER_SLOT);
    eg__add_column(part, &part->truncated, 1, EG__PER_SLOT);
    eg__add_column(part, &part->ids, 8, EG__PER_SLOT);
    for (int type = 0; type <= spaces->num_types; type++) {
        eg__type_out *out = &part->types[type];
        eg__add_column(part, &out->values, 4 * (int64_t)spaces->types[type].width, EG__RAGGED);
        eg__add_column(part, &out->lengths, 8, type ? EG__PER_SLOT : EG__RAGGED);
        eg__add_column(part, &out->visible, 1, EG__OPTIONAL);
    }
    for (int action = 0; action < spaces->num_actions; action++) {
        eg__action_out *out = &part->actions[action];
        bool selects = spaces->actions[action].kind == EG_KIND_SELECT_ENTITY;
        int flags = selects ? 1 : spaces->actions[action].width;
        eg__add_column(part, &out->actors, 8, EG__RAGGED);
        eg__add_column(part, &out->actor_lengths, 8, EG__PER_SLOT);
        eg__add_column(part, &out->mask, flags, EG__OPTIONAL);
        eg__add_column(part, &out->actees, 8, EG__RAGGED);
        eg__add_column(part, &out->actee_lengths, 8, selects ? EG__PER_SLOT : EG__RAGGED);
    }
    for (int grid = 0; grid < spaces->num_grids; grid++)
        eg__add_column(part, &part->grids[grid], spaces->grids[grid].bytes, EG__PER_SLOT);
}

EG__COLD void eg__free_chunk(eg__chunk *chunk) {
    for (int i = 0; i < chunk->now.num_columns; i++) {
        free(chunk->now.columns[i]->own);
        free(chunk->final.columns[i]->own);
    }
    for (int grid = 0; grid < EG__MAX_GRIDS; grid++) free(chunk->grid_rooms[grid]);
    free(chunk);
}

EG__COLD eg__chunk *eg__new_chunk(eg__batch *batch) {
    size_t players = (size_t)batch->setup.spaces.players;
    size_t reports = players * (size_t)batch->setup.spaces.num_metrics;
    size_t extra = reports * sizeof(eg__summary) + players * (sizeof(float) + 1) + EG__CACHE_LINE;
    eg__chunk *chunk = calloc(1, sizeof *chunk + extra);
    if (!chunk) return NULL;
    chunk->batch = batch;
    chunk->play.game.shared = batch->setup.shared;
    chunk->play.game.players = batch->setup.spaces.players;
    chunk->play.reports = (eg__summary *)(chunk + 1);
    chunk->play.rewards = (float *)(chunk->play.reports + reports);
    chunk->play.ends = (uint8_t *)(chunk->play.rewards + players);
    eg__prepare_part(chunk, &chunk->now);
    eg__prepare_part(chunk, &chunk->final);
    for (int grid = 0; grid < batch->setup.spaces.num_grids; grid++) {
        size_t room = (size_t)batch->setup.spaces.grids[grid].room + EG__CACHE_LINE;
        if ((chunk->grid_rooms[grid] = malloc(room))) continue;
        eg__free_chunk(chunk);
        return NULL;
    }
    return chunk;
}

/* There is always at least one chunk. If memory runs out, there are just fewer. */
EG__COLD void eg__split(eg__batch *batch) {
    int64_t wanted = batch->threads > 1 ? batch->threads * EG__CHUNKS_PER_THREAD : 1;
    if (wanted > batch->games) wanted = batch->games;
    if (wanted > EG__MAX_CHUNKS) wanted = EG__MAX_CHUNKS;
    eg__stop_pool(batch);
    while (batch->num_chunks > 1) eg__free_chunk(batch->chunks[--batch->num_chunks]);
    while (batch->num_chunks < wanted && (batch->chunks[batch->num_chunks] = eg__new_chunk(batch)))
        batch->num_chunks++;
    for (int i = 0; i < batch->num_chunks; i++) {
        batch->chunks[i]->first = batch->games * i / batch->num_chunks;
        batch->chunks[i]->end = batch->games * (i + 1) / batch->num_chunks;
    }
}

/* `before` is the same part of the chunk before, if that is known to be complete. */
EG__API void eg__begin_part(eg__part *part, const eg__part *before, bool in_order) {
    const eg__chunk *chunk = part->chunk;
    const eg_abi_output *output = chunk->batch->output;
    bool is_final = part == &chunk->final;
    int64_t slots = (chunk->end - chunk->first) * chunk->play.game.players;
    for (int i = 0; i < part->num_columns; i++) {
        eg__column *column = part->columns[i];
        int buffer = i + is_final * part->num_columns;
        int64_t offset = -1;
        if (column->per_slot && !is_final) offset = chunk->first * chunk->play.game.players;
        else if (before) offset = before->columns[i]->offset + before->columns[i]->rows;
        else if (in_order) offset = 0;
        column->offset = offset;
        column->rows = 0;
        column->given = !column->optional;
        if (offset >= 0 && offset <= output->capacities[buffer]) {
            column->data = output->buffers[buffer] + offset * column->row_bytes;
            column->capacity = output->capacities[buffer] - offset;
        } else {
            column->data = column->own;
            column->capacity = column->own_capacity;
        }
        int64_t needed = column->per_slot ? slots : 0;
        if (!column->data || column->capacity < needed) eg__spill(part, column, needed + 1);
    }
    for (int type = 0; type <= part->spaces.num_types; type++) part->types[type].mark = 0;
    for (int action = 0; action < part->spaces.num_actions; action++) {
        eg__action_out *out = &part->actions[action];
        out->actors_mark = out->actees_mark = out->mask_mark = 0;
    }
    memset(part->metrics, 0, sizeof(eg__summary) * (size_t)part->spaces.num_metrics);
    part->slots = 0;
    part->names_dropped_type = false;
}

EG__API void eg__complete(eg__part *part, eg__column *optional, int64_t rows) {
    if (optional->given) eg__pad(part, optional, rows);
    optional->rows = rows;
}

EG__API void eg__end_part(eg__part *part) {
    for (int i = 0; i < part->num_columns; i++)
        if (part->columns[i]->per_slot) part->columns[i]->rows = part->slots;
    for (int type = 0; type <= part->spaces.num_types; type++)
        eg__complete(part, &part->types[type].visible, part->types[type].values.rows);
    for (int action = 0; action < part->spaces.num_actions; action++)
        eg__complete(part, &part->actions[action].mask, part->actions[action].mask_mark);
}

/* Forgets what a call that failed halfway has left. */
EG__COLD void eg__clear_results(eg__chunk *chunk) {
    eg__play *play = &chunk->play;
    play->stepping = play->resetting = play->reported = false;
    memset(play->rewards, 0, (sizeof(float) + 1) * (size_t)play->game.players);
}

EG__APART void eg__fill_parts(eg__chunk *chunk, const eg__chunk *before, bool in_order) {
    for (int action = 0; action < chunk->now.spaces.num_actions; action++) {
        chunk->actors_at[action] = chunk->now.actions[action].actors.offset;
        chunk->actees_at[action] = chunk->now.actions[action].actees.offset;
    }
    eg__begin_part(&chunk->now, before ? &before->now : NULL, in_order);
    eg__begin_part(&chunk->final, before ? &before->final : NULL, in_order);
    if (chunk->batch->chosen) eg__reset_games(chunk);
    else eg__step_games(chunk);
    eg__end_part(&chunk->now);
    eg__end_part(&chunk->final);
}

EG__APART void eg__play_chunk(eg__batch *batch, int number, bool in_order) {
    eg__chunk *chunk = batch->chunks[number];
    const eg__chunk *before = number && in_order ? batch->chunks[number - 1] : NULL;
    chunk->trap.status = EG_OK;
    if (before && before->trap.status) chunk->trap.status = before->trap.status;
    else if (setjmp(chunk->trap.jump)) eg__clear_results(chunk);
    else eg__fill_parts(chunk, before, in_order);
}

EG__API eg__column *eg__buffer_column(eg__chunk *chunk, int buffer) {
    int columns = chunk->now.num_columns;
    return buffer < columns ? chunk->now.columns[buffer] : chunk->final.columns[buffer - columns];
}

EG__APART void eg__copy_chunk(eg__batch *batch, int number, bool in_order) {
    (void)in_order;
    const eg_abi_output *output = batch->output;
    eg__chunk *chunk = batch->chunks[number];
    for (int buffer = 0; buffer < 2 * chunk->now.num_columns; buffer++) {
        if (output->sizes[buffer] <= 0) continue;
        const eg__column *column = eg__buffer_column(chunk, buffer);
        char *target = output->buffers[buffer] + column->offset * column->row_bytes;
        size_t bytes = (size_t)(column->rows * column->row_bytes);
        if (!column->given) memset(target, 1, bytes);
        else if (target != column->data) memcpy(target, column->data, bytes);
    }
}

/* Where the next step finds what this batch asks. */
EG__API void eg__note_requests(eg__batch *batch) {
    const eg_abi_output *output = batch->output;
    const eg__spaces *spaces = &batch->setup.spaces;
    int buffer = 4 + 3;
#define EG__INDICES(number) ((const int64_t *)output->buffers[number])
    for (int type = 0; type < spaces->num_types; type++, buffer += 3)
        batch->shown_lengths[type] = EG__INDICES(buffer + 1);
    for (int action = 0; action < spaces->num_actions; action++, buffer += 5) {
        bool selects = spaces->actions[action].kind == EG_KIND_SELECT_ENTITY;
        batch->requests[action] = (eg__request){
            .rows = output->sizes[buffer],
            .actor_lengths = EG__INDICES(buffer + 1),
            .actees = selects ? EG__INDICES(buffer + 3) : NULL,
            .actee_lengths = EG__INDICES(buffer + 4),
        };
    }
    batch->shown_order = batch->order;
}

EG__APART int eg__collect(eg__batch *batch, const eg_abi_output *output) {
    batch->output = output;
    int buffers = 2 * batch->chunks[0]->now.num_columns, metrics = batch->setup.spaces.num_metrics;
    bool given[2 * EG__MAX_COLUMNS] = {false}, fits = true;
    eg__summary *totals = (eg__summary *)output->metrics;
    memset(output->sizes, 0, 8 * (size_t)buffers);
    for (int metric = 0; metric < 2 * metrics; metric++) totals[metric] = (eg__summary){0, 0, 0, 0};
    for (int number = 0; number < batch->num_chunks; number++) {
        eg__chunk *chunk = batch->chunks[number];
        for (int buffer = 0; buffer < buffers; buffer++) {
            eg__column *column = eg__buffer_column(chunk, buffer);
            column->offset = output->sizes[buffer];
            output->sizes[buffer] += column->rows;
            given[buffer] |= column->given;
        }
        for (int metric = 0; metric < metrics; metric++) {
            eg__merge(&totals[metric], &chunk->now.metrics[metric]);
            eg__merge(&totals[metrics + metric], &chunk->final.metrics[metric]);
        }
    }
    for (int buffer = 0; buffer < buffers; buffer++) {
        if (!given[buffer]) output->sizes[buffer] = -1;
        fits = fits && output->sizes[buffer] <= output->capacities[buffer];
    }
    if (!fits) return EG_NEEDS_ROOM;
    eg__run_tasks(batch, eg__copy_chunk);
    eg__note_requests(batch);
    return EG_OK;
}

/* Resets the chosen games, or with none chosen steps all. */
EG__APART int eg__run(eg__batch *batch, const uint8_t *chosen, const eg_abi_output *output) {
    batch->chosen = chosen;
    batch->output = output;
    eg__run_tasks(batch, eg__play_chunk);
    for (int number = 0; number < batch->num_chunks; number++) {
        const eg__trap *trap = &batch->chunks[number]->trap;
        if (trap->status == EG_OK) continue;
        batch->text = trap->message;
        return trap->status;
    }
    return eg__collect(batch, output);
}

#endif
