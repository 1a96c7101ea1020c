// llama.cpp shows each node of a graph to a callback just before it computes them. This one turns the nodes that
// a kernel here can compute into ggml's custom operation. It asks for no results, so the graph runs in one go.
#include "graph.h"

__attribute__((visibility("default"))) bool take_over(Tensor *node, bool asking, void *unused) {
    Kernel *kernel = can_multiply(node) ? multiply : can_attend(node) ? attend : NULL;
    if (kernel) {
        Custom custom = {.kernel = kernel, .threads = -1 /* all */, .scale = node->parameters.real[0]};
        *(Custom *)&node->parameters = custom;
        node->op = OP_CUSTOM;
    }
    return false;
}
