/* The simulated driver's graphs, which keep only their memory nodes. An address is fixed at
 * capture; the memory comes at upload or launch, from one pool for each device. */
#include "sim/driver/driver.h"

#include <stdlib.h>
#include <sys/param.h>

struct node {
    struct block *block;
    bool frees;
};

struct CUgraphExec_st {
    CUgraph graph;
    bool frees_on_launch;
};

static CUmemoryPool memory_of(int device) {
    static struct CUmemPoolHandle_st memory[MAX_CARDS];
    memory[device].place = device;
    return &memory[device];
}

static void add_node(CUgraph graph, struct block *block, bool frees) {
    graph->nodes = reallocarray(graph->nodes, graph->node_count + 1, sizeof *graph->nodes);
    graph->nodes[graph->node_count++] = (struct node){block, frees};
    block->references++;
}

static void release_block(struct block *block) {
    if (--block->references == 0)
        block_remove(block);
}

CUresult graph_add_allocation(CUgraph graph, int place, size_t bytes, CUdeviceptr *address) {
    if (place == SIMGPU_HOST)
        return CUDA_ERROR_NOT_SUPPORTED;
    struct block *block = block_add((struct block){.bytes = bytes, .kind = GRAPH, .place = place});
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    add_node(graph, block, false);
    *address = block->address;
    return CUDA_SUCCESS;
}

CUresult graph_add_free(CUgraph graph, struct block *block) {
    if (block->kind != GRAPH)
        return CUDA_ERROR_INVALID_VALUE;
    add_node(graph, block, true);
    return CUDA_SUCCESS;
}

CUresult graph_block_free(struct block *block) {
    if (!block->live)
        return CUDA_ERROR_INVALID_VALUE;
    block->live = false;
    memory_of(block->place)->used -= block->bytes;
    release_block(block);
    return CUDA_SUCCESS;
}

void graph_release(CUgraph graph) {
    if (--graph->references)
        return;
    for (size_t i = 0; i < graph->node_count; i++)
        release_block(graph->nodes[i].block);
    free(graph->nodes);
    free(graph);
}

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
        if (!pool_make_room(memory_of(device), (uint64_t)peak[device]))
            return CUDA_ERROR_OUT_OF_MEMORY;
    return CUDA_SUCCESS;
}

static CUresult launch(CUgraphExec executable) {
    CUgraph graph = executable->graph;
    for (size_t i = 0; i < graph->node_count; i++)
        if (!graph->nodes[i].frees && graph->nodes[i].block->live && !executable->frees_on_launch)
            return CUDA_ERROR_INVALID_VALUE;
    TRY(upload(graph));
    for (size_t i = 0; i < graph->node_count; i++) {
        struct block *block = graph->nodes[i].block;
        if (graph->nodes[i].frees) {
            TRY(graph_block_free(block));
        } else if (!block->live) {
            block->live = true;
            block->references++;
            pool_use(memory_of(block->place), block->bytes);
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
    pool_trim(memory_of(device), 0);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void *value) {
    ENTER;
    if (!cards_exist(device))
        return CUDA_ERROR_INVALID_DEVICE;
    CUmemoryPool memory = memory_of(device);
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
