/* The simulated driver's graphs, which keep only their memory nodes. An address is fixed at
 * capture; the memory comes at upload or launch, from one pool for each device. */
#include "sim/driver/blocks.h"
#include "sim/driver/cards.h"
#include "sim/driver/entry.h"
#include "sim/driver/nodes.h"
#include "sim/driver/queue.h"
#include "sim/driver/refusals.h"
#include "sim/driver/reserves.h"
#include "sim/driver/streams.h"

#include <stdlib.h>
#include <sys/param.h>

struct CUgraphExec_st {
    CUgraph graph;
    bool frees_on_launch;
};

CUresult cuGraphDestroy(CUgraph graph) {
    ENTER;
    graph_release(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    ENTER;
    TRY(own_use_error());
    *executable = malloc(sizeof **executable);
    **executable =
        (struct CUgraphExec_st){graph, flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH};
    graph->references++;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    ENTER;
    graph_release(executable->graph);
    free(executable);
    return CUDA_SUCCESS;
}

/* Reserves for the graph's peak, since a node can reuse what an earlier one freed. */
static CUresult upload(CUgraph graph) {
    int64_t growth[MAX_CARDS] = {0}, peak[MAX_CARDS] = {0};
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct block *block = graph->nodes[i].block;
        if (graph->nodes[i].frees)
            growth[block->place] -= (int64_t)block->bytes;
        else if (!block->live)
            growth[block->place] += (int64_t)block->bytes;
        peak[block->place] = MAX(peak[block->place], growth[block->place]);
    }
    for (int device = 0; device < cards_count(); device++)
        if (!pool_make_room(graph_memory_of(device), (uint64_t)peak[device]))
            return CUDA_ERROR_OUT_OF_MEMORY;
    return CUDA_SUCCESS;
}

static CUresult launch(CUgraphExec executable) {
    CUgraph graph = executable->graph;
    for (size_t i = 0; i < graph->node_count; i++)
        if (!graph->nodes[i].frees && graph->nodes[i].block->live && !executable->frees_on_launch)
            return CUDA_ERROR_INVALID_VALUE;
    TRY(upload(graph));
    queue_add_kernel();
    for (size_t i = 0; i < graph->node_count; i++) {
        struct block *block = graph->nodes[i].block;
        if (graph->nodes[i].frees) {
            TRY(graph_block_free(block));
        } else if (!block->live) {
            block->live = true;
            block->references++;
            pool_use(graph_memory_of(block->place), block->bytes);
        }
    }
    return CUDA_SUCCESS;
}

WITH_TWIN(cuGraphUpload, (CUgraphExec executable, CUstream stream),
          find_stream(&stream) ?: uncapturable_error(stream) ?: upload(executable->graph))

WITH_TWIN(cuGraphLaunch, (CUgraphExec executable, CUstream stream),
          find_stream(&stream) ?: uncapturable_error(stream) ?: launch(executable))

CUresult cuDeviceGraphMemTrim(CUdevice device) {
    ENTER;
    if (!cards_exist(device))
        return CUDA_ERROR_INVALID_DEVICE;
    pool_trim(graph_memory_of(device), 0);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void *value) {
    ENTER;
    if (!cards_exist(device))
        return CUDA_ERROR_INVALID_DEVICE;
    CUmemoryPool memory = graph_memory_of(device);
    const uint64_t values[] = {
        [CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT] = memory->used,
        [CU_GRAPH_MEM_ATTR_USED_MEM_HIGH] = memory->used_high,
        [CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT] = memory->reserved,
        [CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH] = memory->reserved_high,
    };
    if (attribute >= sizeof values / sizeof *values)
        return CUDA_ERROR_INVALID_VALUE;
    *(cuuint64_t *)value = values[attribute];
    return CUDA_SUCCESS;
}
