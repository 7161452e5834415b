#include "core/random.h"

#include <math.h>
#include <stdbool.h>

/* SplitMix64's finaliser (Steele, Lea and Flood 2014). */
static uint64_t mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

uint64_t random_bits(uint64_t stream, int64_t index) {
    return mix(mix(stream) + ((uint64_t)index + 1) * 0x9e3779b97f4a7c15U);
}

uint64_t random_stream(uint64_t seed, const char *purpose) {
    for (; *purpose; purpose++)
        seed = random_bits(seed, (unsigned char)*purpose);
    return seed;
}

double random_uniform(uint64_t stream, int64_t index) {
    return ((double)(random_bits(stream, index) >> 12) + 0.5) * 0x1p-52;
}

double random_normal(uint64_t stream, int64_t index) {
    return sqrt(-2 * log(random_uniform(stream, 2 * index))) *
           cos(2 * M_PI * random_uniform(stream, 2 * index + 1));
}

/* A Feistel network permutes [0, 4^half); walking its cycles confines it to [0, n). */
static int64_t permute(uint64_t stream, int64_t n, int64_t index, bool inverse) {
    enum { ROUNDS = 8 };
    int half = 2;
    while (((uint64_t)1 << (2 * half)) < (uint64_t)n)
        half++;
    uint64_t mask = ((uint64_t)1 << half) - 1;
    uint64_t value = (uint64_t)index;
    do {
        uint64_t sides[2] = {value >> half, value & mask};
        for (int step = 0; step < ROUNDS; step++) {
            int round = inverse ? ROUNDS - 1 - step : step;
            int64_t key = (int64_t)sides[1 - round % 2] * ROUNDS + round;
            sides[round % 2] ^= random_bits(stream, key) & mask;
        }
        value = sides[0] << half | sides[1];
    } while (value >= (uint64_t)n);
    return (int64_t)value;
}

int64_t shuffle_position(uint64_t stream, int64_t n, int64_t row) {
    return permute(stream, n, row, false);
}

int64_t shuffle_row(uint64_t stream, int64_t n, int64_t position) {
    return permute(stream, n, position, true);
}
