/* The values of nccl.h's enumerations. A CUDA install lacks that header. */
#pragma once

enum nccl_result {
    NCCL_SUCCESS,
    NCCL_CUDA_ERROR,
    NCCL_SYSTEM_ERROR,
    NCCL_INTERNAL_ERROR,
    NCCL_INVALID_ARGUMENT,
    NCCL_INVALID_USAGE,
    NCCL_REMOTE_ERROR,
};

enum nccl_type {
    NCCL_INT8,
    NCCL_UINT8,
    NCCL_INT32,
    NCCL_UINT32,
    NCCL_INT64,
    NCCL_UINT64,
    NCCL_FLOAT16,
    NCCL_FLOAT32,
    NCCL_FLOAT64,
    NCCL_BFLOAT16,
    NCCL_FLOAT8_E4M3,
    NCCL_FLOAT8_E5M2,
    NCCL_TYPE_COUNT,
};

/* Those from NCCL_FIRST_SCALED_SUM on are made by ncclRedOpCreatePreMulSum. */
enum nccl_operation {
    NCCL_SUM,
    NCCL_PRODUCT,
    NCCL_MAX,
    NCCL_MIN,
    NCCL_AVERAGE,
    NCCL_FIRST_SCALED_SUM
};
