// Q8_0 weights times a batch of activations.
//
// ggml rounds each block of activations to 8 bits, and pays for a conversion and two scales on every 32 products.
// Here they are rounded to 16 bits, and a vector holds 8 tokens, so that 256 products share that cost. The weights
// are read where they lie in the model's file.
#include <string.h>

#include "graph.h"
#include "lanes.h"

enum {
    BLOCK = 32,             // weights that share a scale
    PAIRS = BLOCK / 2,      // a 32-bit lane multiplies two neighbours at once
    TILE_ROWS = 6,          // 6 rows by 2 vectors of sums, and their operands, fill the 16 registers
    TILE_TOKENS = 16,
    FEW_TOKENS = 4,         // up to here most lanes would be empty, so a vector holds one token's neighbours instead
    PANEL_BYTES = 1 << 18,  // the activations that a thread works on stay in its L2 cache
    PIECES = 8,             // of work for each thread
    BAND_ROWS = 128,        // with fewer rows to a piece, rounding its panel is a large part of it
    AHEAD = 2048,           // bytes of weights that are fetched before their turn
};

typedef struct {
    uint16_t scale;
    int8_t weights[BLOCK];
} Block;

// One block of the rounded activations of few tokens, or of a tile.
typedef struct {
    _Alignas(32) int32_t pairs[FEW_TOKENS][PAIRS];
    float scales[FEW_TOKENS];
} Few;

typedef struct {
    _Alignas(32) int32_t pairs[PAIRS][TILE_TOKENS];
    float scales[TILE_TOKENS];
} Many;

// The tokens that a thread works on.
typedef struct {
    int64_t first, tokens;
    union {
        Few *few;
        Many *many;  // tile after tile
    };
} Panel;

bool can_multiply(const Tensor *node) {
    if (node->op != OP_MUL_MAT) return false;
    const Tensor *weights = node->source[0], *input = node->source[1];
    bool is_plain = !node->parameters.integer[1];  // a hint makes it another operation
    return is_plain && weights->type == TYPE_Q8_0 && !weights->extra && weights->stride[0] == sizeof(Block) &&
           input->type == TYPE_F32 && input->stride[0] == sizeof(float) && input->size[2] * input->size[3] == 1 &&
           node->size[0] && node->size[1];
}

static inline __m256i widened(const Block *block, int half) {
    return _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)block->weights + half));
}

// Returns the scale. Magnitudes are compared as integers, where NaN is the largest, so that it reaches the result.
static inline float round_block(const float *values, int32_t *pairs, int step) {
    __m256i top = _mm256_setzero_si256();
    UNROLLED for (int i = 0; i < BLOCK; i += 8)
        top = _mm256_max_epi32(top, _mm256_loadu_si256((const __m256i *)(values + i)) & _mm256_set1_epi32(INT32_MAX));
    top = _mm256_max_epi32(top, _mm256_permute2x128_si256(top, top, 1));
    top = _mm256_max_epi32(top, _mm256_shuffle_epi32(top, 0x4E));
    top = _mm256_max_epi32(top, _mm256_shuffle_epi32(top, 0xB1));
    __m256 inverse = INT16_MAX / _mm256_max_ps((__m256)top, _mm256_set1_ps(1e-30f));
    UNROLLED for (int i = 0; i < BLOCK; i += 16) {
        __m256i low = _mm256_cvtps_epi32(_mm256_loadu_ps(values + i) * inverse);
        __m256i high = _mm256_cvtps_epi32(_mm256_loadu_ps(values + i + 8) * inverse);
        __v8si rounded = (__v8si)_mm256_permute4x64_epi64(_mm256_packs_epi32(low, high), 0xD8);
        UNROLLED for (int lane = 0; lane < 8; lane++) pairs[(i / 2 + lane) * step] = rounded[lane];
    }
    return ((__m256)top)[0] * (1.f / INT16_MAX);
}

static void fill(Panel *panel, const Tensor *input) {
    int64_t blocks = input->size[0] / BLOCK, tokens = panel->tokens;
    bool are_few = input->size[1] <= FEW_TOKENS;
    if (!are_few && tokens % TILE_TOKENS) memset(panel->many + tokens / TILE_TOKENS * blocks, 0, blocks * sizeof(Many));
    for (int64_t token = 0; token < tokens; token++) {
        const float *values = (const float *)(input->data + (panel->first + token) * input->stride[1]);
        Many *tile = panel->many + token / TILE_TOKENS * blocks;
        int lane = token % TILE_TOKENS;
        for (int64_t b = 0; b < blocks; b++, values += BLOCK)
            if (are_few) panel->few[b].scales[token] = round_block(values, panel->few[b].pairs[token], 1);
            else tile[b].scales[lane] = round_block(values, (int32_t *)tile[b].pairs + lane, TILE_TOKENS);
    }
}

static inline float *result(const Tensor *node, const Panel *panel, int64_t token) {
    return (float *)(node->data + (panel->first + token) * node->stride[1]);
}

SPECIALISED void multiply_few(const Tensor *node, const Panel *panel, int64_t start, int64_t end, int tokens) {
    const Tensor *weights = node->source[0];
    int64_t blocks = weights->size[0] / BLOCK;
    for (int64_t row = start; row < end; row++) {
        const Block *block = (const Block *)(weights->data + row * weights->stride[1]);
        __m256 sums[FEW_TOKENS] = {0};
        for (int64_t b = 0; b < blocks; b++, block++) {
            __builtin_prefetch((const char *)block + AHEAD);
            __m256i low = widened(block, 0), high = widened(block, 1);
            __m256 scale = _mm256_cvtph_ps(_mm_set1_epi16(block->scale));
            UNROLLED for (int token = 0; token < tokens; token++) {
                const __m256i *input = (const __m256i *)panel->few[b].pairs[token];
                __m256i products = _mm256_madd_epi16(low, input[0]);
                products = _mm256_add_epi32(products, _mm256_madd_epi16(high, input[1]));
                add_product(sums + token, _mm256_cvtepi32_ps(products), scale * panel->few[b].scales[token]);
            }
        }
        UNROLLED for (int token = 0; token < tokens; token++)
            result(node, panel, token)[row] = sum_of_lanes(sums[token]);
    }
}

// One block of each of a tile's rows, widened once for all of a panel's tokens.
typedef struct {
    union {
        __m256i halves[2];
        int32_t pairs[PAIRS];
    } rows[TILE_ROWS];
    float scales[TILE_ROWS];
} Wide;

static void widen(Wide *wide, const Tensor *weights, int64_t start, int64_t rows) {
    for (int row = 0; row < TILE_ROWS; row++) {
        const Block *block = (const Block *)(weights->data + (start + smaller(row, rows - 1)) * weights->stride[1]);
        for (int64_t b = 0, blocks = weights->size[0] / BLOCK; b < blocks; b++, block++) {
            wide[b].rows[row].halves[0] = widened(block, 0);
            wide[b].rows[row].halves[1] = widened(block, 1);
            wide[b].scales[row] = _cvtsh_ss(block->scale);
        }
    }
}

// A block's integer sum cannot overflow: it is at most 32 * 2^7 * 2^15.
SPECIALISED void multiply_tile(const Wide *wide, int64_t blocks, const Many *many, __m256 sums[][2],
                               const char *upcoming, int vectors) {
    for (int64_t b = 0; b < blocks; b++, wide++, many++) {
        UNROLLED for (int line = 0; line < 4; line++)
            __builtin_prefetch(upcoming + b * TILE_ROWS * sizeof(Block) + 64 * line);
        __m256i products[TILE_ROWS][2];
        UNROLLED for (int pair = 0; pair < PAIRS; pair++) {
            const __m256i *input = (const __m256i *)many->pairs[pair];
            UNROLLED for (int row = 0; row < TILE_ROWS; row++) {
                __m256i weight = _mm256_set1_epi32(wide->rows[row].pairs[pair]);
                UNROLLED for (int v = 0; v < vectors; v++) {
                    __m256i product = _mm256_madd_epi16(weight, input[v]);
                    products[row][v] = pair ? _mm256_add_epi32(products[row][v], product) : product;
                    KEEP_IN_REGISTER(products[row][v]);
                }
            }
        }
        UNROLLED for (int row = 0; row < TILE_ROWS; row++) {
            __m256 scale = _mm256_set1_ps(wide->scales[row]);
            UNROLLED for (int v = 0; v < vectors; v++) {
                __m256 scales = scale * _mm256_load_ps(many->scales + 8 * v);
                sums[row][v] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(products[row][v]), scales, sums[row][v]);
            }
        }
    }
}

static void multiply_many(const Tensor *node, const Panel *panel, int64_t start, int64_t end, Wide *wide) {
    const Tensor *weights = node->source[0];
    int64_t blocks = weights->size[0] / BLOCK;
    for (; start < end; start += TILE_ROWS) {
        int64_t rows = smaller(TILE_ROWS, end - start);
        widen(wide, weights, start, rows);
        const char *upcoming = weights->data + (start + TILE_ROWS) * weights->stride[1];
        for (int64_t first = 0; first < panel->tokens; first += TILE_TOKENS) {
            int64_t tokens = smaller(TILE_TOKENS, panel->tokens - first);
            const Many *input = panel->many + first / TILE_TOKENS * blocks;
            __m256 sums[TILE_ROWS][2] = {0};
            if (tokens > 8) multiply_tile(wide, blocks, input, sums, upcoming, 2);
            else multiply_tile(wide, blocks, input, sums, upcoming, 1);
            for (int64_t token = 0; token < tokens; token++) {
                float *out = result(node, panel, first + token) + start;
                for (int row = 0; row < rows; row++) out[row] = sums[row][token / 8][token % 8];
            }
        }
    }
}

void multiply(Tensor *node, int thread, int threads, void *unused) {
    const Tensor *input = node->source[1];
    int64_t width = input->size[0], rows = node->size[0], tokens = node->size[1];
    // A piece of work is a panel of tokens by a band of rows. Threads that share a panel each round it.
    int64_t tiles = larger(1, smaller(4, PANEL_BYTES / (2 * width * TILE_TOKENS)));
    while (tiles > 1 && rows * parts(tokens, tiles * TILE_TOKENS) < PIECES * threads * BAND_ROWS) tiles--;
    int64_t panel_tokens = tiles * TILE_TOKENS, panels = parts(tokens, panel_tokens);
    int64_t band_rows = parts(parts(rows, parts(PIECES * threads, panels)), TILE_ROWS) * TILE_ROWS;
    int64_t bands = parts(rows, band_rows);
    Panel panel = {.first = -1, .many = scratch(tiles * width / BLOCK * sizeof(Many))};
    Wide *wide = scratch(width / BLOCK * sizeof(Wide));
    for (int piece; (piece = claim(node, panels * bands, threads)) >= 0;) {
        int64_t first = piece / bands * panel_tokens, start = piece % bands * band_rows;
        int64_t end = smaller(rows, start + band_rows);
        if (panel.first != first) {
            panel.first = first;
            panel.tokens = smaller(panel_tokens, tokens - first);
            fill(&panel, input);
        }
        switch (tokens) {  // not the panel's, or the order of the sums would depend on the number of threads
            case 1: multiply_few(node, &panel, start, end, 1); break;
            case 2: multiply_few(node, &panel, start, end, 2); break;
            case 3: multiply_few(node, &panel, start, end, 3); break;
            case 4: multiply_few(node, &panel, start, end, 4); break;
            default: multiply_many(node, &panel, start, end, wide);
        }
    }
    _mm_free(panel.many);
    _mm_free(wide);
}
