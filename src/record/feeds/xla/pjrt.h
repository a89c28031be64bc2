/* The little that the feed uses of PJRT, the C interface between jaxlib and its plug-ins. It is a
 * table of functions that each take one struct and return an error or NULL. The table and the
 * structs grow only at their ends, and each begins with its size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Entries were reordered in 0.57. */
enum { PJRT_MAJOR = 0, PJRT_FIRST_MINOR = 57 };

typedef struct pjrt_error pjrt_error;
typedef struct pjrt_event pjrt_event;
typedef struct pjrt_client pjrt_client;
typedef struct pjrt_device pjrt_device;
typedef struct pjrt_memory pjrt_memory;
typedef struct pjrt_buffer pjrt_buffer;
typedef struct pjrt_program pjrt_program; /* an executable, apart from any device */
typedef struct pjrt_executable pjrt_executable;

struct pjrt_head {
    size_t size;
    void *extensions;
};

typedef pjrt_error *(*pjrt_function)(void *arguments);

struct pjrt_table {
    struct pjrt_head head, version_head;
    int major, minor;
    pjrt_function entries[];
};

struct pjrt_option {
    struct pjrt_head head;
    const char *name;
    size_t name_length;
    enum { PJRT_TEXT = 0, PJRT_FLAG = 4 } type;
    union {
        const char *text;
        bool flag;
    };
    size_t length;
};

struct pjrt_figure {
    int64_t value;
    bool is_set;
};

typedef void (*pjrt_callback)(pjrt_error *error, void *context);

/* X(PJRT's name, its place in the table, the start of its struct after the head). */
/* clang-format off */
#define PJRT_ENTRIES(X) \
    X(Error_Destroy, 0, pjrt_error *error;) \
    X(Error_Message, 1, pjrt_error *error; const char *text; size_t length;) \
    X(Event_Destroy, 5, pjrt_event *event;) \
    X(Event_IsReady, 6, pjrt_event *event; bool is_ready;) \
    X(Event_Error, 7, pjrt_event *event;) \
    X(Event_Await, 8, pjrt_event *event;) \
    X(Event_OnReady, 9, pjrt_event *event; pjrt_callback callback; void *context;) \
    X(Client_Create, 10, const struct pjrt_option *options; size_t option_count; \
      void *unused[4]; pjrt_client *client;) \
    X(Client_Destroy, 11, pjrt_client *client;) \
    X(Client_AddressableDevices, 16, pjrt_client *client; pjrt_device *const *devices; \
      size_t count;) \
    X(Client_Compile, 20, pjrt_client *client;) \
    X(Client_BufferFromHostBuffer, 22, void *unused[2]; int type; const int64_t *sizes; \
      size_t rank; void *unused_layout[3]; pjrt_device *device; pjrt_memory *memory; \
      void *unused_more[2]; pjrt_buffer *made;) \
    X(Device_LocalHardwareId, 31, pjrt_device *device; int ordinal;) \
    X(Device_MemoryStats, 34, pjrt_device *device; int64_t in_use; struct pjrt_figure unused[3]; \
      struct pjrt_figure limit; struct pjrt_figure unused_more[3]; \
      struct pjrt_figure largest_hole; struct pjrt_figure reserved;) \
    X(Memory_Kind, 36, pjrt_memory *memory; const char *text; size_t length;) \
    X(Memory_AddressableByDevices, 39, pjrt_memory *memory; pjrt_device *const *devices; \
      size_t count;) \
    X(Executable_Destroy, 40, pjrt_program *program;) \
    X(Executable_Name, 41, pjrt_program *program; const char *text; size_t length;) \
    X(Executable_OutputMemoryKinds, 47, pjrt_program *program; size_t count; \
      const char *const *texts; const size_t *lengths;) \
    X(LoadedExecutable_Destroy, 50, pjrt_executable *executable;) \
    X(LoadedExecutable_GetExecutable, 51, pjrt_executable *executable; pjrt_program *program;) \
    X(LoadedExecutable_AddressableDevices, 52, pjrt_executable *executable; \
      pjrt_device *const *devices; size_t count;) \
    X(LoadedExecutable_Execute, 55, pjrt_executable *executable; void *unused; \
      pjrt_buffer *const *const *arguments; size_t device_count; size_t argument_count; \
      pjrt_buffer **const *outputs; void *unused_events; pjrt_device *only_device;) \
    X(Executable_DeserializeAndLoad, 56, pjrt_client *client;) \
    X(Buffer_Destroy, 58, pjrt_buffer *buffer;) \
    X(Buffer_ElementType, 59, pjrt_buffer *buffer; int type;) \
    X(Buffer_Dimensions, 60, pjrt_buffer *buffer; const int64_t *sizes; size_t rank;) \
    X(Buffer_Memory, 66, pjrt_buffer *buffer; pjrt_memory *memory;) \
    X(Buffer_Delete, 67, pjrt_buffer *buffer;) \
    X(Buffer_IsDeleted, 68, pjrt_buffer *buffer; bool is_deleted;) \
    X(Buffer_CopyToDevice, 69, pjrt_buffer *buffer; pjrt_device *device; pjrt_buffer *made;) \
    X(Buffer_ReadyEvent, 72, pjrt_buffer *buffer; pjrt_event *event;) \
    X(Executable_OutputElementTypes, 90, pjrt_program *program; const int *types; size_t count;) \
    X(Executable_OutputDimensions, 91, pjrt_program *program; size_t count; \
      const int64_t *sizes; const size_t *ranks;) \
    X(Buffer_CopyToMemory, 92, pjrt_buffer *buffer; pjrt_memory *memory; pjrt_buffer *made;) \
    X(Executable_GetCompiledMemoryStats, 96, pjrt_program *program; int64_t unused; \
      int64_t arguments; int64_t outputs; int64_t aliased; int64_t temporaries;) \
    /* A table may end before any of the rest. */ \
    X(Client_CreateBuffersForAsyncHostToDevice, 103, void *unused[5]; pjrt_memory *memory;) \
    X(AsyncHostToDeviceTransferManager_RetrieveBuffer, 104, void *unused[2]; pjrt_buffer *made;) \
    X(Client_CreateUninitializedBuffer, 112, void *unused; const int64_t *sizes; size_t rank; \
      int type; void *unused_layout; pjrt_device *device; pjrt_memory *memory; \
      pjrt_buffer *made;) \
    X(Buffer_DonateWithControlDependency, 125, pjrt_buffer *buffer; void *unused[2]; \
      pjrt_buffer *made;) \
    X(Client_Load, 129, pjrt_client *client;) \
    X(Buffer_Bitcast, 131, pjrt_buffer *buffer; void *unused[4]; pjrt_buffer *made;)

#define PJRT_PLACE(name, place, ...) PJRT_##name = (place),
enum { PJRT_ENTRIES(PJRT_PLACE) PJRT_LAST_NEEDED = PJRT_Executable_GetCompiledMemoryStats };

#define PJRT_STRUCT(name, place, ...) struct pjrt_##name { struct pjrt_head head; __VA_ARGS__ };
PJRT_ENTRIES(PJRT_STRUCT)
/* clang-format on */
