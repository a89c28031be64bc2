/* Every function that the library interposes. */
#pragma once

#if !defined(__x86_64__)
#error "the hooks follow the x86-64 calling convention"
#endif

#define EXPORTED __attribute__((visibility("default")))

/* clang-format off */

/* X(ELF symbol, name at the resolver, first CUDA version with this ABI, parameters, arguments).
 * Rows that share a name go from the oldest ABI to the newest. */
#define DRIVER_HOOKS(X) \
    X(cuGetProcAddress, cuGetProcAddress, 11030, \
      (const char *name, void **function, int version, cuuint64_t flags), \
      (name, function, version, flags)) \
    X(cuGetProcAddress_v2, cuGetProcAddress, 12000, \
      (const char *name, void **function, int version, cuuint64_t flags, \
       CUdriverProcAddressQueryResult *found), \
      (name, function, version, flags, found)) \
    X(cuMemAlloc_v2, cuMemAlloc, 3020, (CUdeviceptr *address, size_t bytes), (address, bytes)) \
    X(cuMemFree_v2, cuMemFree, 3020, (CUdeviceptr address), (address)) \
    X(cuMemAllocHost_v2, cuMemAllocHost, 3020, (void **address, size_t bytes), (address, bytes)) \
    X(cuMemHostAlloc, cuMemHostAlloc, 2020, \
      (void **address, size_t bytes, unsigned flags), (address, bytes, flags)) \
    X(cuMemFreeHost, cuMemFreeHost, 2000, (void *address), (address)) \
    X(cuMemCreate, cuMemCreate, 10020, \
      (CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties, \
       unsigned long long flags), \
      (handle, bytes, properties, flags)) \
    X(cuMemRelease, cuMemRelease, 10020, (CUmemGenericAllocationHandle handle), (handle)) \
    X(cuMemRetainAllocationHandle, cuMemRetainAllocationHandle, 11000, \
      (CUmemGenericAllocationHandle *handle, void *address), (handle, address)) \
    X(cuMemMap, cuMemMap, 10020, \
      (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle, \
       unsigned long long flags), \
      (address, bytes, offset, handle, flags)) \
    X(cuMemUnmap, cuMemUnmap, 10020, (CUdeviceptr address, size_t bytes), (address, bytes)) \
    X(cuMemSetAccess, cuMemSetAccess, 10020, \
      (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count), \
      (address, bytes, access, count)) \
    X(cuMemAddressReserve, cuMemAddressReserve, 10020, \
      (CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr wanted, \
       unsigned long long flags), \
      (address, bytes, alignment, wanted, flags)) \
    X(cuMemAddressFree, cuMemAddressFree, 10020, \
      (CUdeviceptr address, size_t bytes), (address, bytes))

/* The newest CUDA whose cudaTypedefs.h is known to hold no later ABI for these names. */
enum { DRIVER_HOOKS_CHECKED_UP_TO = 13050 };

/* X(our name, the library that defines it, mangled symbol, result, parameters, arguments).
 * An object returned by value travels as a hidden first parameter. */
#define TORCH_HOOKS(X) \
    X(report_block, "libc10.so", "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", void, \
      (void *address, int64_t bytes, size_t allocated, size_t reserved, struct torch_device device), \
      (address, bytes, allocated, reserved, device)) \
    X(report_oom, "libc10.so", "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE", void, \
      (int64_t bytes, size_t allocated, size_t reserved, struct torch_device device), \
      (bytes, allocated, reserved, device)) \
    X(empty, "libtorch_cpu.so", \
      "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetE" \
      "NS1_10ScalarTypeESt8optionalINS1_12MemoryFormatEE", void *, \
      TORCH_EMPTY_PARAMETERS, (result, sizes, rank, allocator, keys, dtype, format)) \
    X(empty_c10_optional, "libtorch_cpu.so", \
      "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetE" \
      "NS1_10ScalarTypeENS1_8optionalINS1_12MemoryFormatEEE", void *, \
      TORCH_EMPTY_PARAMETERS, (result, sizes, rank, allocator, keys, dtype, format)) \
    X(empty_strided, "libtorch_cpu.so", \
      "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorE" \
      "NS1_14DispatchKeySetENS1_10ScalarTypeE", void *, \
      (void *result, const int64_t *sizes, size_t rank, const int64_t *strides, \
       size_t stride_count, void *allocator, uint64_t keys, uint64_t dtype), \
      (result, sizes, rank, strides, stride_count, allocator, keys, dtype)) \
    X(error_message, "libtorch_python.so", \
      "_ZN5torch15processErrorMsgENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE", void *, \
      (void *result, const struct std_string *message), (result, message)) \
    X(error_message_old_abi, "libtorch_python.so", "_ZN5torch15processErrorMsgESs", void *, \
      (void *result, const struct std_string *message), (result, message)) \
    X(wants_stack_trace, "libtorch_cpu.so", "_ZN5torch27get_cpp_stacktraces_enabledEv", bool, \
      (void), ())

#define TORCH_EMPTY_PARAMETERS \
    (void *result, const int64_t *sizes, size_t rank, void *allocator, uint64_t keys, \
     uint64_t dtype, uint64_t format)

/* The ways out that skip exit handlers. X(symbol, ending, exit status, parameters, arguments). */
#define EXIT_HOOKS(X) \
    X(_exit, ENDING_EXITED, status, (int status), (status)) \
    X(_Exit, ENDING_EXITED, status, (int status), (status)) \
    X(quick_exit, ENDING_EXITED, status, (int status), (status)) \
    X(abort, ENDING_ABORTED, 0, (void), ()) \
    X(__assert_fail, ENDING_ABORTED, 0, \
      (const char *condition, const char *file, unsigned line, const char *function), \
      (condition, file, line, function))

/* clang-format on */

/* dlsym is the one other export: see dlsym_entry.S. */

#define UNPACK(...) __VA_ARGS__
#define AND_THEN(...) , ##__VA_ARGS__
