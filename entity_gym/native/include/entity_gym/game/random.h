/* Private: each game's random stream, which is SplitMix64. */
#ifndef ENTITY_GYM_GAME_RANDOM_H
#define ENTITY_GYM_GAME_RANDOM_H

#include "base.h"

EG__HOT uint64_t eg__mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBu;
    return bits ^ (bits >> 31);
}

/* The start of a game's stream. */
EG__HOT uint64_t eg__stream(uint64_t seed, int64_t id) {
    return eg__mix(seed + eg__mix((uint64_t)id));
}

EG__HOT uint64_t eg_random_bits(eg_game *game) {
    return eg__mix(*((eg__play *)game)->random += 0x9E3779B97F4A7C15u);
}

EG__HOT int eg_random_below(eg_game *game, int count) {
    if (count < 1) eg_fail(game, "eg_random_below needs a count of at least 1, got %d", count);
    /* The top of a 64 x 32 bit product, so the bias is under 2^-32. */
    uint64_t bits = eg_random_bits(game), n = (uint64_t)count;
    return (int)(((bits >> 32) * n + ((bits & 0xFFFFFFFFu) * n >> 32)) >> 32);
}

EG__HOT double eg_uniform(eg_game *game, double low, double high) {
    return low + (high - low) * ((double)(int64_t)(eg_random_bits(game) >> 11) * 0x1p-53);
}

#endif
