/* Prints fields from all along cudaDeviceProp, as NVIDIA's header lays it out. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHOW(field) printf("%s %lld\n", #field, (long long)card->field)

int main(void) {
    struct cudaDeviceProp cards[2], *card = cards;
    memset(cards, 0xff, sizeof cards);
    if (cudaGetDeviceProperties(card, 1) != cudaSuccess)
        return EXIT_FAILURE;
    printf("name %s\n", card->name);
    printf("last_byte %d\n", ((unsigned char *)&cards[1])[-1]);
    printf("byte_beyond %d\n", ((unsigned char *)&cards[1])[0]);
    SHOW(totalGlobalMem);
    SHOW(maxGridSize[2]);
    SHOW(major);
    SHOW(minor);
    SHOW(multiProcessorCount);
    SHOW(surfaceAlignment);
    SHOW(pciBusID);
    SHOW(l2CacheSize);
    SHOW(maxThreadsPerMultiProcessor);
    SHOW(sharedMemPerMultiprocessor);
    SHOW(sharedMemPerBlockOptin);
    SHOW(maxBlocksPerMultiProcessor);
    SHOW(reservedSharedMemPerBlock);
    return EXIT_SUCCESS;
}
