#include "sim/driver/nodes.h"

#include "sim/driver/blocks.h"
#include "sim/driver/cards.h"
#include "sim/driver/reserves.h"

#include <stdlib.h>

CUmemoryPool graph_memory_of(int device) {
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
    graph_memory_of(block->place)->used -= block->bytes;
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
