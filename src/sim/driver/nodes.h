/* A graph's memory nodes, which are all that it keeps. */
#pragma once

#include "sim/driver/blocks.h"

#include <pthread.h>

#pragma GCC visibility push(hidden)

struct node {
    struct block *block;
    bool frees;
};

struct CUgraph_st {
    struct node *nodes;
    size_t node_count;
    unsigned references;
    /* The capture that made it. */
    uint64_t id;
    pthread_t thread;
    CUstreamCaptureMode mode;
    bool spoiled;
    CUgraph next_capture;
};

/* The one pool from which all graphs on a device draw. */
CUmemoryPool graph_memory_of(int device);
CUresult graph_add_allocation(CUgraph graph, int place, size_t bytes, CUdeviceptr *address);
CUresult graph_add_free(CUgraph graph, struct block *block);
CUresult graph_block_free(struct block *block);
void graph_release(CUgraph graph);

#pragma GCC visibility pop
