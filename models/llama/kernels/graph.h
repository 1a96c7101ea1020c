// What the kernels know of ggml's graphs. The layout and the codes are those of the pinned llama-cpp-python,
// whose headers are not at hand when evogate is built. tests/test_kernels.py runs the kernels on ggml's own graphs.
#pragma once

#include <immintrin.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum { TYPE_F32 = 0, TYPE_F16 = 1, TYPE_Q8_0 = 8 };
enum { OP_MUL_MAT = 28, OP_FLASH_ATTN_EXT = 71, OP_CUSTOM = 93 };

typedef struct Tensor Tensor;

// Each of ggml's threads calls this once for the node.
typedef void Kernel(Tensor *node, int thread, int threads, void *unused);

// A node's parameters after it is taken over. ggml reads the first three.
typedef struct {
    Kernel *kernel;
    int threads;
    void *unused;
    float scale;
    int claimed;
} __attribute__((packed, aligned(4), may_alias)) Custom;

struct Tensor {
    int type;
    void *buffer;
    int64_t size[4];
    size_t stride[4];  // in bytes
    int op;
    union {
        int32_t integer[16];
        float real[16];
    } parameters;
    int32_t flags;
    Tensor *source[10];
    Tensor *viewed;
    size_t view_offset;
    char *data;
    char name[64];
    void *extra;  // set when ggml has rearranged the data for a kernel of its own
};

bool can_multiply(const Tensor *node);
bool can_attend(const Tensor *node);
Kernel multiply, attend;

// The number of a piece of the node's work, or -1 when none is left. A faster core thus takes more of them.
// Every thread is refused exactly once, and the last refusal readies the node for the graph's next use.
static inline int claim(Tensor *node, int pieces, int threads) {
    int *claimed = &((Custom *)&node->parameters)->claimed;
    int piece = __atomic_fetch_add(claimed, 1, __ATOMIC_RELAXED);
    if (piece == pieces + threads - 1) __atomic_store_n(claimed, 0, __ATOMIC_RELAXED);
    return piece < pieces ? piece : -1;
}

// A kernel has no way to fail, so this ends the process as ggml does when it runs out of memory.
static inline void *scratch(size_t bytes) {
    void *memory = _mm_malloc(bytes, 64);
    if (!memory) abort();
    return memory;
}

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }
