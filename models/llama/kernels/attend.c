// Attention over a cache that many episodes share.
//
// ggml attends for 64 tokens at a time, and each of them pays for the histories of them all. Here three queries at
// a time list the cells that they can see, and touch no others. A query is one head of one token, and the three
// share a head of the cache.
#include <string.h>

#include "graph.h"
#include "lanes.h"

enum {
    TEAM = 3,         // queries, which with 4 cells or 4 vectors of a value fill the 16 registers
    TEAMS = 16,       // in a piece of work
    STRETCH = 64,     // cells that the teams take turns at: neighbours see much the same, which is then at hand
    SPARE = 8,        // places past the end of a list, which a last vector covers to no effect
    HIDDEN = 0xFC00,  // minus infinity, as a mask's 16-bit float
};

typedef struct {
    int32_t place, column;
} Masked;

typedef struct {
    const uint16_t *mask;
    const float *values;  // with the result, for the cache's first head
    float *result, *scores;
} Query;

typedef struct {
    int size;
    Query queries[TEAM];
    int32_t *cells, count;  // that any of the queries can see
    Masked *masked;         // those of them whose mask is not zero for all
    int32_t masked_count;
} Team;

typedef struct {
    const char *data;
    size_t stride;
    int64_t width;
} Rows;

// One head of the cache, and how far its queries and their results lie from those of the first, in floats.
typedef struct {
    Rows keys, values;
    int64_t query_offset, result_offset;
    float scale;
} Head;

bool can_attend(const Tensor *node) {
    if (node->op != OP_FLASH_ATTN_EXT) return false;
    const Tensor *q = node->source[0], *k = node->source[1], *v = node->source[2], *mask = node->source[3];
    bool is_plain = !node->parameters.real[1] && !node->parameters.real[2] && !node->source[4];  // ALiBi, a cap, sinks
    return is_plain && q->type == TYPE_F32 && q->stride[0] == 4 && q->size[1] &&
           k->type == TYPE_F16 && k->stride[0] == 2 && k->size[0] % 32 == 0 && k->size[3] == 1 &&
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
        for (int query = 0; query < team->size; query++) {
            __m256i mask = _mm256_loadu_si256((const __m256i *)(team->queries[query].mask + start));
            seen |= lanes_unlike(mask, _mm256_set1_epi16((int16_t)HIDDEN));
            masked |= lanes_unlike(mask, _mm256_setzero_si256());
        }
        for (; seen; seen &= seen - 1) {
            int32_t bit = __builtin_ctz(seen), column = start + bit / 2;
            if (masked >> bit & 1) team->masked[masked_count++] = (Masked){count, column};
            team->cells[count++] = cells ? cells[column] : column;
        }
    }
    for (int spare = 0; spare < SPARE; spare++) team->cells[count + spare] = count ? team->cells[0] : 0;
    team->count = count;
    team->masked_count = masked_count;
}

static inline const uint16_t *row(const Rows *rows, int32_t cell) {
    return (const uint16_t *)(rows->data + cell * rows->stride);
}

SPECIALISED void score(const Team *team, const Head *head, int32_t start, int32_t end, int size) {
    const float *asking[TEAM];
    for (int query = 0; query < size; query++) asking[query] = team->queries[query].values + head->query_offset;
    for (int32_t i = start; i < end; i += 4) {
        const uint16_t *keys[4];
        UNROLLED for (int cell = 0; cell < 4; cell++) keys[cell] = row(&head->keys, team->cells[i + cell]);
        __m256 sums[TEAM][4] = {0};
        for (int64_t d = 0; d < head->keys.width; d += 8) {
            __m256 parts[TEAM];
            UNROLLED for (int query = 0; query < size; query++) parts[query] = _mm256_loadu_ps(asking[query] + d);
            UNROLLED for (int cell = 0; cell < 4; cell++) {
                __m256 part = eight_halves(keys[cell] + d);
                UNROLLED for (int query = 0; query < size; query++) add_product(&sums[query][cell], parts[query], part);
            }
        }
        UNROLLED for (int query = 0; query < size; query++)
            _mm_storeu_ps(team->queries[query].scores + i, four_sums(sums[query]) * head->scale);
    }
}

static void weigh(Team *team, const Head *head) {
    for (Query *query = team->queries; query < team->queries + team->size; query++) {
        for (const Masked *cell = team->masked; cell < team->masked + team->masked_count; cell++)
            query->scores[cell->place] += _cvtsh_ss(query->mask[cell->column]);
        softmax(query->scores, team->count);
        memset(query->result + head->result_offset, 0, head->values.width * sizeof(float));
    }
}

SPECIALISED void blend(const Team *team, const Head *head, int32_t start, int32_t end, int size) {
    for (int64_t line = 0; line < head->values.width; line += 32) {
        __m256 sums[TEAM][4] = {0};
        for (int32_t i = start; i < end; i++) {
            const uint16_t *value = row(&head->values, team->cells[i]) + line;
            __m256 weights[TEAM];
            UNROLLED for (int query = 0; query < size; query++)
                weights[query] = _mm256_set1_ps(team->queries[query].scores[i]);
            UNROLLED for (int n = 0; n < 4; n++) {
                __m256 part = eight_halves(value + 8 * n);
                UNROLLED for (int query = 0; query < size; query++) add_product(&sums[query][n], weights[query], part);
            }
        }
        UNROLLED for (int query = 0; query < size; query++) {
            float *result = team->queries[query].result + head->result_offset + line;
            UNROLLED for (int n = 0; n < 4; n++)
                _mm256_storeu_ps(result + 8 * n, _mm256_loadu_ps(result + 8 * n) + sums[query][n]);
        }
    }
}

typedef void Pass(const Team *team, const Head *head, int32_t start, int32_t end);

static void score_any(const Team *team, const Head *head, int32_t start, int32_t end) {
    if (team->size == 3) score(team, head, start, end, 3);
    else if (team->size == 2) score(team, head, start, end, 2);
    else score(team, head, start, end, 1);
}

static void blend_any(const Team *team, const Head *head, int32_t start, int32_t end) {
    if (team->size == 3) blend(team, head, start, end, 3);
    else if (team->size == 2) blend(team, head, start, end, 2);
    else blend(team, head, start, end, 1);
}

// Inlined, a pass would have to share the registers with all that is around it.
__attribute__((noinline))
static void in_stretches(Pass *pass, const Team *teams, int count, const Head *head, const Rows *read) {
    int32_t longest = 0;
    for (int team = 0; team < count; team++) longest = larger(longest, teams[team].count);
    for (int32_t start = 0; start < longest; start += STRETCH)
        for (const Team *team = teams; team < teams + count; team++) {
            int32_t end = smaller(team->count, start + STRETCH);
            // A CPU cannot guess where the cells lie, so each team fetches its share of the next stretch.
            for (int32_t i = end + (team - teams); i < smaller(team->count, end + STRETCH); i += count)
                for (int64_t d = 0; d < read->width; d += 32) __builtin_prefetch(row(read, team->cells[i]) + d, 0, 2);
            if (start < end) pass(team, head, start, end);
        }
}

static void attend_with_head(const Tensor *node, Team *teams, int count, int64_t number) {
    const Tensor *q = node->source[0], *k = node->source[1], *v = node->source[2];
    int64_t first = number * (q->size[2] / k->size[2]);
    Head head = {
        .keys = {k->data + number * k->stride[2], k->stride[1], k->size[0]},
        .values = {v->data + number * v->stride[2], v->stride[1], v->size[0]},
        .query_offset = first * q->stride[2] / sizeof(float), .result_offset = first * node->stride[1] / sizeof(float),
        .scale = ((const Custom *)&node->parameters)->scale,
    };
    in_stretches(score_any, teams, count, &head, &head.keys);
    for (int team = 0; team < count; team++) weigh(teams + team, &head);
    in_stretches(blend_any, teams, count, &head, &head.values);
}

// Queries are numbered by token, and within a token by their place in the group that shares a head of the cache.
static void form(Team *team, const Tensor *node, int64_t slice, int64_t first) {
    const Tensor *q = node->source[0], *mask = node->source[3], *cells = node->source[5];
    int64_t group = q->size[2] / node->source[1]->size[2];
    team->size = smaller(TEAM, q->size[1] * group - first);
    for (int n = 0; n < team->size; n++) {
        Query *query = team->queries + n;
        int64_t token = (first + n) / group, head = (first + n) % group;
        query->mask = (uint16_t *)(mask->data + token * mask->stride[1] + slice * mask->stride[3]);
        query->values = (float *)(q->data + token * q->stride[1] + head * q->stride[2] + slice * q->stride[3]);
        query->result =
            (float *)(node->data + head * node->stride[1] + token * node->stride[2] + slice * node->stride[3]);
    }
    list_cells(team, mask->size[0], cells ? (int32_t *)(cells->data + slice * cells->stride[1]) : NULL);
}

void attend(Tensor *node, int thread, int threads, void *unused) {
    const Tensor *q = node->source[0];
    // llama.cpp may cut the batch into slices, each with a mask and a list of cells of its own.
    int64_t slices = q->size[3], heads = node->source[1]->size[2];
    int64_t all_teams = parts(q->size[1] * q->size[2] / heads, TEAM), spans = parts(all_teams, TEAMS);
    // A piece of work is a span of teams, for all of the cache's heads if that leaves enough pieces to share out.
    int64_t shares = slices * spans < 4 * threads ? heads : 1;
    int64_t room = node->source[3]->size[0] + SPARE, most = smaller(TEAMS, all_teams);
    int32_t *cells = scratch(most * room * sizeof(int32_t));
    Masked *masked = scratch(most * room * sizeof(Masked));
    float *scores = scratch(most * TEAM * room * sizeof(float));
    Team teams[TEAMS];
    for (int n = 0; n < most; n++) {
        teams[n] = (Team){.cells = cells + n * room, .masked = masked + n * room};
        for (int query = 0; query < TEAM; query++) teams[n].queries[query].scores = scores + (n * TEAM + query) * room;
    }
    for (int piece; (piece = claim(node, slices * spans * shares, threads)) >= 0;) {
        int64_t span = piece / shares % spans, count = smaller(TEAMS, all_teams - span * TEAMS);
        for (int n = 0; n < count; n++) form(teams + n, node, piece / shares / spans, (span * TEAMS + n) * TEAM);
        for (int64_t head = piece % shares; head < heads; head += shares) attend_with_head(node, teams, count, head);
    }
    _mm_free(cells);
    _mm_free(masked);
    _mm_free(scores);
}
