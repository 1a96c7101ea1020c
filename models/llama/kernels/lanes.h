// Arithmetic on vectors of 8 floats.
#pragma once

#include <immintrin.h>
#include <math.h>
#include <stdint.h>

// For a function whose loops unroll once its constant arguments are known.
#define SPECIALISED static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")  // with GCC's words, it would not wait for those arguments
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif
// Left to itself, the compiler reorders a tile's sums, and then runs out of registers.
#define KEEP_IN_REGISTER(vector) __asm__ volatile("" : "+x"(vector))

static inline float sum_of_lanes(__m256 lanes) {
    __m128 half = _mm256_castps256_ps128(lanes) + _mm256_extractf128_ps(lanes, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

static inline __m256 eight_halves(const uint16_t *start) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)start));
}

SPECIALISED void add_product(__m256 *sum, __m256 a, __m256 b) {
    __m256 value = _mm256_fmadd_ps(a, b, *sum);
    KEEP_IN_REGISTER(value);
    *sum = value;
}

static inline __m128 four_sums(const __m256 *lanes) {
    __m256 low = _mm256_unpacklo_ps(lanes[0], lanes[1]) + _mm256_unpackhi_ps(lanes[0], lanes[1]);
    __m256 high = _mm256_unpacklo_ps(lanes[2], lanes[3]) + _mm256_unpackhi_ps(lanes[2], lanes[3]);
    __m256 sums = _mm256_shuffle_ps(low, high, 0x44) + _mm256_shuffle_ps(low, high, 0xEE);
    return _mm256_castps256_ps128(sums) + _mm256_extractf128_ps(sums, 1);
}

// e to the x, for x <= 0. What is negligible becomes zero, since denormal numbers are slow. NaN stays.
static inline __m256 exponential(__m256 x) {
    __m256 twos = _mm256_round_ps(x * 1.44269504f, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    __m256 rest = x - twos * 0.693147181f;
    __m256 series = 1.f / 24 + rest * (1.f / 120 + rest * (1.f / 720));
    series = 1 + rest * (1 + rest * (1.f / 2 + rest * (1.f / 6 + rest * series)));
    __m256i power = _mm256_slli_epi32(_mm256_add_epi32(_mm256_cvtps_epi32(twos), _mm256_set1_epi32(127)), 23);
    return _mm256_andnot_ps(_mm256_cmp_ps(x, _mm256_set1_ps(-40), _CMP_LT_OQ), series * (__m256)power);
}

// Turns scores into weights that sum to 1, or to 0 if all are minus infinity. It overwrites 8 more places.
static inline void softmax(float *scores, int32_t count) {
    _mm256_storeu_ps(scores + count, _mm256_set1_ps(-INFINITY));
    __m256 tops = _mm256_set1_ps(-__FLT_MAX__), sums = {0};
    for (int32_t i = 0; i < count; i += 8) tops = _mm256_max_ps(_mm256_loadu_ps(scores + i), tops);
    float top = tops[0];
    for (int lane = 1; lane < 8; lane++) top = tops[lane] > top ? tops[lane] : top;
    for (int32_t i = 0; i < count; i += 8) {
        __m256 weights = exponential(_mm256_loadu_ps(scores + i) - top);
        _mm256_storeu_ps(scores + i, weights);
        sums += weights;
    }
    float sum = sum_of_lanes(sums), factor = sum ? 1 / sum : 0;
    for (int32_t i = 0; i < count; i += 8) _mm256_storeu_ps(scores + i, _mm256_loadu_ps(scores + i) * factor);
}
