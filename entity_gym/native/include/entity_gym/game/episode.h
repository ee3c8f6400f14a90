/* Private: the life of one game, with the reset rule. */
#ifndef ENTITY_GYM_GAME_EPISODE_H
#define ENTITY_GYM_GAME_EPISODE_H

#include "step.h"

/* ---- The backend defines these. They write a player's slot of the batch, in this order. ---- */

/* Adds a player's reports to the batch's metrics and, if `ended`, to those of `final`. */
EG__HOT void eg__add_report(eg__play *play, int metric, const eg__summary *report, bool ended);
/* With `ended`, the episode ended in this step, so the observation also goes to `final`. */
EG__HOT void eg__show_outcome(eg__play *play, int player, float reward, int end, bool ended);
/* A player who is out gets no actors. */
EG__HOT void eg__show_player(eg__play *play, int player, bool out);

/* ---- The rule. ---- */

/* Hands over what the game has reported for the players who are in. */
EG__APART void eg__take_reports(eg__play *play) {
    int metrics = eg__played_spaces(&play->game)->num_metrics;
    for (int player = 0; player < play->game.players; player++)
        for (int metric = 0; !play->out[player] && metric < metrics; metric++)
            eg__add_report(play, metric, &play->reports[player * metrics + metric],
                           play->ends[player]);
    play->reported = false;
}

EG__APART void eg__start_episode(eg__play *play) {
    for (int player = 0; player < play->game.players; player++) play->out[player] = EG__PLAYING;
    play->resetting = true;
    eg__game.reset(&play->game);
    play->resetting = false;
}

EG__HOT void eg__init_game(eg__play *play, uint64_t seed) {
    *play->random = eg__stream(~seed, play->game.id); /* Not the stream of the first reset. */
    if (eg__game.init) eg__game.init(&play->game);
}

EG__HOT void eg__render_game(const eg__play *play, uint8_t *rgb, int size) {
    if (eg__game.render) eg__game.render(&play->game, rgb, size);
    else eg__refuse_call(&play->game, EG_UNSUPPORTED, "the game has no .render");
}

/* Restarts the game if it is chosen, and shows it with no reward. A seed that the game awaits takes
 * effect now. */
EG__HOT void eg__reset_game(eg__play *play, bool chosen, uint8_t *awaits_seed, uint64_t seed) {
    if (chosen) {
        if (*awaits_seed) *play->random = eg__stream(seed, play->game.id);
        *awaits_seed = false;
        eg__start_episode(play);
        if (play->reported) eg__take_reports(play);
    }
    for (int player = 0; player < play->game.players; player++)
        eg__show_outcome(play, player, 0, play->out[player], false);
    for (int player = 0; player < play->game.players; player++)
        eg__show_player(play, player, play->out[player]);
}

/* `players` is the game's own number. As a constant, it lets the compiler drop the loops. */
EG__HOT void eg__step_game(eg__play *play, int players, bool autoreset) {
    uint8_t *out = play->out;
    int playing = 0;
    for (int player = 0; player < players; player++) playing += !out[player];
    if (playing) {
        play->stepping = true;
        eg__game.step(&play->game);
        play->stepping = false;
        if (play->reported) eg__take_reports(play);
    }
    for (int player = 0; player < players; player++) {
        float reward = out[player] ? 0 : play->rewards[player];
        int end = out[player] ? out[player] : play->ends[player];
        bool ended = end != out[player];
        play->rewards[player] = 0;
        play->ends[player] = EG__PLAYING;
        eg__show_outcome(play, player, reward, end, ended);
        if (!ended) continue;
        out[player] = (uint8_t)end;
        playing--;
    }
    if (!playing && autoreset) {
        eg__start_episode(play);
        play->reported = false; /* The batch has the metrics of the episode that ended. */
    }
    for (int player = 0; player < players; player++) eg__show_player(play, player, out[player]);
}

#endif
