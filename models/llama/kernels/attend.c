// Attention over a cache that many episodes share.
//
// ggml attends for 64 tokens at a time, and each of them pays for the histories of them all. Here three queries at
// a time list the cells that they can see, and touch no others. A query is one head of one token, and the three
// share a head of the cache.
#include <math.h>

#include "graph.h"

enum {
    TEAM = 3,    // queries, which with 4 cells or 4 vectors of a value fill the 16 registers
    TEAMS = 16,  // in a piece of work: they read much the same cells, which then stay in the CPU's cache
    HIDDEN = 0xFC00,  // minus infinity, as a mask's 16-bit float
    AHEAD = 8,   // how many cells early to fetch, since a CPU cannot guess their places
};

typedef struct {
    int32_t place, column;
} Masked;

typedef struct {
    int queries;
    int64_t first;
    const uint16_t *masks[TEAM];
    int32_t *cells, count;  // that any of the queries can see
    Masked *masked;         // those of them whose mask is not zero for all
    int32_t masked_count;
} Team;

bool can_attend(const Tensor *node) {
    if (node->op != OP_FLASH_ATTN_EXT) return false;
    const Tensor *q = node->source[0], *k = node->source[1], *v = node->source[2], *mask = node->source[3];
    bool is_plain = !node->parameters.real[1] && !node->parameters.real[2] && !node->source[4];  // ALiBi, a cap, sinks
    return is_plain && q->type == TYPE_F32 && q->stride[0] == 4 && q->size[1] &&
           k->type == TYPE_F16 && k->stride[0] == 2 && k->size[0] % 8 == 0 && k->size[3] == 1 &&
           v->type == TYPE_F16 && v->stride[0] == 2 && v->size[0] % 32 == 0 && v->size[2] == k->size[2] &&
           mask && mask->size[0] % 16 == 0 && mask->size[2] == 1 && mask->size[3] == q->size[3];
}

// A bit for every other position, since each 16-bit lane gives two.
static inline uint32_t lanes_unlike(__m256i lanes, __m256i value) {
    return ~_mm256_movemask_epi8(_mm256_cmpeq_epi16(lanes, value)) & 0x55555555;
}

// `cells` gives the cell of each of the mask's columns. Without it they are the same.
static void list_cells(Team *team, int64_t columns, const int32_t *cells) {
    int32_t count = 0, masked_count = 0;
    for (int32_t start = 0; start < columns; start += 16) {
        uint32_t seen = 0, masked = 0;
        for (int query = 0; query < team->queries; query++) {
            __m256i mask = _mm256_loadu_si256((const __m256i *)(team->masks[query] + start));
            seen |= lanes_unlike(mask, _mm256_set1_epi16((int16_t)HIDDEN));
            masked |= lanes_unlike(mask, _mm256_setzero_si256());
        }
        for (; seen; seen &= seen - 1) {
            int32_t bit = __builtin_ctz(seen), column = start + bit / 2;
            if (masked >> bit & 1) team->masked[masked_count++] = (Masked){count, column};
            team->cells[count++] = cells ? cells[column] : column;
        }
    }
    for (int spare = 0; spare < 2 * AHEAD; spare++) team->cells[count + spare] = count ? team->cells[0] : 0;
    team->count = count;
    team->masked_count = masked_count;
}

static inline __m256 eight_halves(const char *start, int64_t offset) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(start + 2 * offset)));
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
    __m256 series = 1 + rest * (1 + rest * (1.f / 2 + rest * (1.f / 6 + rest * (1.f / 24 + rest * (1.f / 120 + rest * (1.f / 720))))));
    __m256i power = _mm256_slli_epi32(_mm256_add_epi32(_mm256_cvtps_epi32(twos), _mm256_set1_epi32(127)), 23);
    return _mm256_andnot_ps(_mm256_cmp_ps(x, _mm256_set1_ps(-40), _CMP_LT_OQ), series * (__m256)power);
}

// Turns scores into weights, in place. Returns the factor that makes them sum to 1, or 0 if all are hidden.
static float softmax(float *scores, int32_t count) {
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
    float sum = sum_of_lanes(sums);
    return sum ? 1 / sum : 0;
}

SPECIALISED void score(const Team *team, const Tensor *k, int64_t head, const float **asking, float scale,
                       float **scores, int queries) {
    const char *keys = k->data + head * k->stride[2];
    int64_t width = k->size[0];
    size_t stride = k->stride[1];
    for (int32_t i = 0; i < team->count; i += 4) {
        const char *key[4];
        UNROLLED for (int cell = 0; cell < 4; cell++) {
            key[cell] = keys + team->cells[i + cell] * stride;
            for (int64_t byte = 0; byte < 2 * width; byte += 64)
                __builtin_prefetch(keys + team->cells[i + cell + AHEAD] * stride + byte);
        }
        __m256 sums[TEAM][4] = {0};
        for (int64_t d = 0; d < width; d += 8) {
            __m256 parts[TEAM];
            UNROLLED for (int query = 0; query < queries; query++) parts[query] = _mm256_loadu_ps(asking[query] + d);
            UNROLLED for (int cell = 0; cell < 4; cell++) {
                __m256 part = eight_halves(key[cell], d);
                UNROLLED for (int query = 0; query < queries; query++)
                    sums[query][cell] = _mm256_fmadd_ps(parts[query], part, sums[query][cell]);
            }
        }
        UNROLLED for (int query = 0; query < queries; query++)
            _mm_storeu_ps(scores[query] + i, four_sums(sums[query]) * scale);
    }
}

SPECIALISED void blend(const Team *team, const Tensor *v, int64_t head, float **weights, const float *factors,
                       float **results, int queries) {
    size_t stride = v->stride[1];
    for (int64_t d = 0; d < v->size[0]; d += 32) {
        const char *values = v->data + head * v->stride[2] + 2 * d;
        __m256 sums[TEAM][4] = {0};
        for (int32_t i = 0; i < team->count; i++) {
            __builtin_prefetch(values + team->cells[i + 2 * AHEAD] * stride);
            const char *value = values + team->cells[i] * stride;
            __m256 shares[TEAM];
            UNROLLED for (int query = 0; query < queries; query++) shares[query] = _mm256_set1_ps(weights[query][i]);
            UNROLLED for (int n = 0; n < 4; n++) {
                __m256 part = eight_halves(value, 8 * n);
                UNROLLED for (int query = 0; query < queries; query++)
                    sums[query][n] = _mm256_fmadd_ps(shares[query], part, sums[query][n]);
            }
        }
        UNROLLED for (int query = 0; query < queries; query++)
            UNROLLED for (int n = 0; n < 4; n++)
                _mm256_storeu_ps(results[query] + d + 8 * n, sums[query][n] * factors[query]);
    }
}

SPECIALISED void attend_team(const Tensor *node, const Team *team, int64_t slice, int64_t head, float **scores,
                             int queries) {
    const Tensor *q = node->source[0], *k = node->source[1];
    int64_t group = q->size[2] / k->size[2];
    const float *asking[TEAM];
    float *results[TEAM], factors[TEAM];
    for (int query = 0; query < queries; query++) {
        int64_t token = (team->first + query) / group, own_head = head * group + (team->first + query) % group;
        asking[query] = (float *)(q->data + token * q->stride[1] + own_head * q->stride[2] + slice * q->stride[3]);
        results[query] = (float *)(node->data + own_head * node->stride[1] + token * node->stride[2] + slice * node->stride[3]);
    }
    score(team, k, head, asking, ((const Custom *)&node->parameters)->scale, scores, queries);
    for (int query = 0; query < queries; query++) {
        for (const Masked *cell = team->masked; cell < team->masked + team->masked_count; cell++)
            scores[query][cell->place] += _cvtsh_ss(team->masks[query][cell->column]);
        factors[query] = softmax(scores[query], team->count);
    }
    blend(team, node->source[2], head, scores, factors, results, queries);
}

void attend(Tensor *node, int thread, int threads, void *unused) {
    const Tensor *q = node->source[0], *mask = node->source[3], *cells = node->source[5];
    // llama.cpp may cut the batch into slices, each with a mask and a list of cells of its own.
    int64_t slices = q->size[3], heads = node->source[1]->size[2], group = q->size[2] / heads;
    int64_t queries = q->size[1] * group, spans = parts(queries, TEAMS * TEAM);
    // A piece of work is a span of queries, for all of the cache's heads if that leaves enough pieces to share out.
    int64_t shares = slices * spans < 4 * threads ? heads : 1, room = mask->size[0] + 4 * AHEAD;
    int32_t *listed = scratch(TEAMS * room * sizeof(int32_t));
    Masked *masked = scratch(TEAMS * room * sizeof(Masked));
    float *all_scores = scratch(TEAM * room * sizeof(float)), *scores[TEAM];
    for (int query = 0; query < TEAM; query++) scores[query] = all_scores + query * room;
    for (int piece; (piece = claim(node, slices * spans * shares, threads)) >= 0;) {
        int64_t share = piece % shares, span = piece / shares % spans, slice = piece / shares / spans;
        Team teams[TEAMS], *end = teams;
        for (int64_t first = span * TEAMS * TEAM; first < queries && end < teams + TEAMS; first += TEAM, end++) {
            *end = (Team){.queries = smaller(TEAM, queries - first), .first = first,
                          .cells = listed + (end - teams) * room, .masked = masked + (end - teams) * room};
            for (int query = 0; query < end->queries; query++)
                end->masks[query] = (uint16_t *)(mask->data + (first + query) / group * mask->stride[1] + slice * mask->stride[3]);
            list_cells(end, mask->size[0], cells ? (int32_t *)(cells->data + slice * cells->stride[1]) : NULL);
        }
        for (int64_t head = share; head < heads; head += shares)
            for (const Team *team = teams; team < end; team++)
                switch (team->queries) {
                    case 1: attend_team(node, team, slice, head, scores, 1); break;
                    case 2: attend_team(node, team, slice, head, scores, 2); break;
                    case 3: attend_team(node, team, slice, head, scores, 3); break;
                }
    }
    _mm_free(listed);
    _mm_free(masked);
    _mm_free(all_scores);
}
