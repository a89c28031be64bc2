#include "load/glance.h"

#include "base/folder.h"
#include "system/process_stat.h"
#include "system/uuid.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The facts that are wanted come before the command line, and so well within this. */
enum { OPENING_SIZE = 16 << 10 };

char *trouble_mark_path(const char *trace) {
    g_autofree char *folder = g_path_get_dirname(trace), *name = g_path_get_basename(trace);
    return g_strdup_printf("%s/.%s" TROUBLE_MARK_SUFFIX, folder, name);
}

/* Returns the length that was read. */
static size_t read_start(const char *path, void *buffer, size_t size, struct stat *file) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = fstat(fd, file) == 0 && S_ISREG(file->st_mode) ? read(fd, buffer, size) : 0;
    close(fd);
    return (size_t)MAX(length, 0);
}

static void take_fact(const struct trace_record *record, const char *name, char **value) {
    if (!*value && record->fact.name.length == strlen(name) &&
        memcmp(record->fact.name.data, name, strlen(name)) == 0)
        *value = g_strndup((const char *)record->fact.value.data, record->fact.value.length);
}

/* Returns its fact `local_path`, if it has one. */
static char *read_opening(struct glance *glance, const char *path) {
    _Alignas(uint64_t) char opening[OPENING_SIZE];
    struct stat file = {0};
    struct trace_reader reader;
    size_t length = read_start(path, opening, sizeof opening, &file);
    if (trace_reader_open(&reader, opening, length) != TRACE_SOUND ||
        (glance->is_readable && !trace_is_same_process(&reader.header, &glance->header)))
        return NULL;
    glance->is_readable = true;
    glance->header = reader.header;
    glance->written_us =
        (uint64_t)file.st_mtim.tv_sec * G_USEC_PER_SEC + file.st_mtim.tv_nsec / 1000;
    g_free(glance->original);
    glance->original = g_strdup(path);
    char *local_path = NULL;
    struct trace_record record;
    reader.skips = TRAFFIC_ALL;
    while (trace_reader_next(&reader, &record)) {
        if (record.type != RECORD_FACT)
            continue;
        take_fact(&record, "host", &glance->host);
        take_fact(&record, "identity", &glance->identity);
        take_fact(&record, "launch", &glance->launch);
        take_fact(&record, "local_path", &local_path);
    }
    return local_path;
}

static struct trouble_mark read_mark(const struct glance *glance) {
    g_autofree char *path = trouble_mark_path(glance->path);
    struct trouble_mark mark = {0};
    struct stat file;
    bool is_its = read_start(path, &mark, sizeof mark, &file) == sizeof mark &&
                  mark.start_ns == glance->header.start_realtime_ns;
    return is_its ? mark : (struct trouble_mark){0};
}

struct glance *glance_at(const char *path) {
    struct glance *glance = g_new0(struct glance, 1);
    const struct trace_header *header = &glance->header;
    glance->path = g_strdup(path);
    g_autofree char *local_path = read_opening(glance, path);
    if (!glance->is_readable)
        return glance;
    glance->is_recorded_elsewhere = local_path != NULL;
    if (local_path && header->ending == ENDING_NONE)
        g_free(read_opening(glance, local_path));
    char identity[PROCESS_IDENTITY_SIZE];
    glance->is_alive = process_identity((pid_t)header->pid, identity) &&
                       g_strcmp0(identity, glance->identity) == 0;
    glance->written_us = header->ending == ENDING_NONE
                             ? MAX(glance->written_us, header->start_realtime_ns / 1000)
                             : glance_ended_at_us(glance);
    glance->trouble = read_mark(glance);
    return glance;
}

void glance_free(struct glance *glance) {
    g_free(glance->path);
    g_free(glance->original);
    g_free(glance->host);
    g_free(glance->identity);
    g_free(glance->launch);
    g_free(glance);
}

GPtrArray *glances_in(const char *folder) {
    GPtrArray *glances = g_ptr_array_new_with_free_func((GDestroyNotify)glance_free);
    g_autoptr(GPtrArray) paths = folder_entries(folder, TRACE_SUFFIX, NULL);
    FOR_EACH(const char, path, paths)
        g_ptr_array_add(glances, glance_at(path));
    return glances;
}

bool glance_is_of(const struct glance *glance, const struct process *process) {
    return strcmp(glance->path, catalog_home_path(process->catalog)) == 0 ||
           (glance->is_readable && trace_is_same_process(&glance->header, &process->header));
}

bool glance_is_on_this_host(const struct glance *glance) {
    return g_strcmp0(glance->host, g_get_host_name()) == 0;
}

uint64_t glance_ended_at_us(const struct glance *glance) {
    const struct trace_header *header = &glance->header;
    return header->ending == ENDING_NONE ? UINT64_MAX
                                         : header->start_realtime_ns / 1000 + header->ended_us;
}

/* A card's definition holds its UUID as plain bytes, and compaction keeps it. */
bool glance_has_card(const struct glance *glance, const struct card *card, size_t length) {
    uint8_t uuid[UUID_BYTES];
    struct parts parts;
    if (!card->uuid || !parts_open(&parts, glance->original, NULL))
        return true;
    uuid_parse(card->uuid, uuid);
    bool has_it = memmem(parts.start.data, MIN(parts.start.end, length), uuid, sizeof uuid);
    parts_clear(&parts);
    return has_it;
}
