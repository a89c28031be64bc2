/* Graphs that a program builds node by node, as XLA does. Only nodes that take no memory are
 * modelled, and those do nothing. A graph does not keep them, so it lists none. */
#include "sim/driver/entry.h"
#include "sim/driver/nodes.h"
#include "sim/unmodelled.h"

#include <stdlib.h>

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    *graph = calloc(1, sizeof **graph);
    (*graph)->references = 1;
    return CUDA_SUCCESS;
}

/* A handle is a number, with the node's type in its low bits. */
enum { NODE_TYPES = 256 };

static CUresult make_node(CUgraphNode *node, CUgraphNodeType type) {
    static uintptr_t count;
    ENTER;
    *node = (CUgraphNode)(++count * NODE_TYPES + type);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    *type = (uintptr_t)node % NODE_TYPES;
    return CUDA_SUCCESS;
}

/* These go by their exported names, since their other parameters differ between headers. */
#define DEFINE(name, ...)                                                                          \
    CUresult built_##name(__VA_ARGS__) __asm__(#name);                                             \
    CUresult built_##name(__VA_ARGS__)
#define ADDS(name, type)                                                                           \
    DEFINE(name, CUgraphNode *node) { return make_node(node, CU_GRAPH_NODE_TYPE_##type); }
#define DOES_NOTHING(name)                                                                         \
    DEFINE(name, void) { return CUDA_SUCCESS; }
#define LISTS_NONE(name)                                                                           \
    DEFINE(name, CUgraph graph, CUgraphNode *nodes, size_t *count) {                               \
        *count = 0;                                                                                \
        return CUDA_SUCCESS;                                                                       \
    }

ADDS(cuGraphAddEmptyNode, EMPTY)
ADDS(cuGraphAddKernelNode_v2, KERNEL)
ADDS(cuGraphAddMemcpyNode, MEMCPY)
ADDS(cuGraphAddMemsetNode, MEMSET)
DOES_NOTHING(cuGraphKernelNodeSetAttribute)
DOES_NOTHING(cuGraphExecNodeSetParams)
DOES_NOTHING(cuGraphExecKernelNodeSetParams_v2)
DOES_NOTHING(cuGraphExecMemcpyNodeSetParams)
DOES_NOTHING(cuGraphExecMemsetNodeSetParams)
DOES_NOTHING(cuGraphExecChildGraphNodeSetParams)
LISTS_NONE(cuGraphGetNodes)
LISTS_NONE(cuGraphGetRootNodes)

static CUresult add_child(CUgraphNode *node, CUgraph child, const char *function) {
    return child->node_count ? (CUresult)unmodelled_call(function)
                             : make_node(node, CU_GRAPH_NODE_TYPE_GRAPH);
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count, CUgraph child) {
    return add_child(node, child, __func__);
}

/* What lies inside a node is as empty as any other graph, and is never destroyed. */
static struct CUgraph_st inner_graph = {.references = 1};

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *graph) {
    *graph = &inner_graph;
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12030
CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph,
                                        CUcontext context, unsigned value, unsigned flags) {
    *handle = 1;
    return CUDA_SUCCESS;
}

DEFINE(cuGraphAddNode_v2, CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
       const void *edges, size_t count, CUgraphNodeParams *wanted) {
    enum { MOST_BRANCHES = 64 };
    static CUgraph branches[MOST_BRANCHES] = {[0 ... MOST_BRANCHES - 1] = &inner_graph};
    bool branches_out = wanted->type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
    if (wanted->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return add_child(node, wanted->graph.graph, "cuGraphAddNode");
    if (wanted->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
        wanted->type == CU_GRAPH_NODE_TYPE_MEM_FREE ||
        (branches_out && wanted->conditional.size > MOST_BRANCHES))
        return (CUresult)unmodelled_call("cuGraphAddNode");
    if (branches_out)
        wanted->conditional.phGraph_out = branches;
    return make_node(node, wanted->type);
}
#endif
