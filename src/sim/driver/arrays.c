/* The simulated driver's arrays, which have no padding. A handle is its block's address. */
#include "sim/driver/blocks.h"
#include "sim/driver/entry.h"
#include "sim/driver/memory.h"

/* 0 for the formats that are left out, such as compressed and planar ones. */
static size_t format_bytes(CUarray_format format) {
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        return 0;
    }
}

static size_t extent_at(size_t extent, unsigned level) { return extent >> level ?: 1; }

static CUresult create(enum kind kind, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels,
                       CUdeviceptr *handle) {
    unsigned channels = shape->NumChannels;
    if (!shape->Width || (channels != 1 && channels != 2 && channels != 4))
        return CUDA_ERROR_INVALID_VALUE;
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return CUDA_ERROR_NOT_SUPPORTED;
    /* Layers and cube faces are not a dimension: each level has all of them. */
    bool layered = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    size_t extents = shape->Width | shape->Height | (layered ? 0 : shape->Depth), texels = 0;
    /* As cuda.h says, the levels stop at the one that is a single texel. */
    for (unsigned level = 0; level < (levels ?: 1) && extents; level++, extents >>= 1)
        texels += extent_at(shape->Width, level) * extent_at(shape->Height, level) *
                  extent_at(shape->Depth, layered ? 0 : level);
    return block_allocate(kind, texels * channels * format_bytes(shape->Format), handle);
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat) {
    ENTER;
    CUDA_ARRAY3D_DESCRIPTOR shape = {.Width = flat->Width,
                                     .Height = flat->Height,
                                     .Format = flat->Format,
                                     .NumChannels = flat->NumChannels};
    return create(ARRAY, &shape, 1, (CUdeviceptr *)array);
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    ENTER;
    return create(ARRAY, shape, 1, (CUdeviceptr *)array);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned levels) {
    ENTER;
    return create(MIPMAP, shape, levels, (CUdeviceptr *)array);
}

CUresult cuArrayDestroy(CUarray array) {
    ENTER;
    return block_free(ARRAY, (CUdeviceptr)array) ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) {
    ENTER;
    return block_free(MIPMAP, (CUdeviceptr)array) ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}
