#include "symbols/sidecar.h"

#include "base/file_lock.h"
#include "base/folder.h"
#include "base/strings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <json.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_NEIGHBOURS = 8, MAX_FILE_SIZE = 256 << 20, KEY_SIZE = 24, LOCK_WAIT_MS = 500 };
enum { FUNCTION_FIELD, FILE_FIELD, LINE_FIELD };

struct sidecar {
    char *path;    /* NULL if the trace's name is not one that a sidecar can go with */
    char *opening; /* of the first line */
    /* {"symbols": {BINARY: {ADDRESS: frames}}, "source": {FILE: {LINE: text}}} */
    json_object *content;
    json_object *neighbours; /* the same, from other sidecars in the folder; NULL until needed */
    struct strings *strings;
    bool has_news;
};

/* The first line names the trace, and ends with this, which shows any damage to the rest. */
static char *seal(const char *body) {
    g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_MD5, body, -1);
    return g_strdup_printf("\"md5\":\"%s\"}\n", checksum);
}

static json_object *read_content(const char *path, const char *opening) {
    struct stat file;
    g_autofree char *text = NULL;
    if (!path || stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size > MAX_FILE_SIZE ||
        !g_file_get_contents(path, &text, NULL, NULL) || !g_str_has_prefix(text, opening))
        return NULL;
    const char *body = strchr(text, '\n');
    g_autofree char *expected = body ? seal(++body) : NULL;
    bool is_sound = expected && g_strstr_len(text, body - text, expected);
    json_object *content = is_sound ? json_tokener_parse(body) : NULL;
    if (json_object_is_type(content, json_type_object))
        return content;
    json_object_put(content);
    return NULL;
}

struct sidecar *sidecar_read(const char *trace_path, const struct trace_header *header) {
    struct sidecar *sidecar = g_new0(struct sidecar, 1);
    sidecar->strings = strings_new();
    sidecar->opening =
        g_strdup_printf(SIDECAR_OPENING "\"pid\":%" PRIu32 ",\"start_ns\":%" PRIu64 ",",
                        header->pid, header->start_realtime_ns);
    if (g_str_has_suffix(trace_path, TRACE_SUFFIX))
        sidecar->path = g_strdup_printf(
            "%.*s" SIDECAR_SUFFIX, (int)(strlen(trace_path) - strlen(TRACE_SUFFIX)), trace_path);
    sidecar->content = read_content(sidecar->path, sidecar->opening) ?: json_object_new_object();
    return sidecar;
}

void sidecar_free(struct sidecar *sidecar) {
    json_object_put(sidecar->content);
    json_object_put(sidecar->neighbours);
    g_free(sidecar->opening);
    g_free(sidecar->path);
    strings_free(sidecar->strings);
    g_free(sidecar);
}

/* These take NULL, and values of the wrong type. */
static json_object *member(json_object *object, const char *key) {
    return json_object_object_get(object, key);
}

static size_t length_of(json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static json_object *element(json_object *array, size_t index) {
    return index < length_of(array) ? json_object_array_get_idx(array, index) : NULL;
}

static const char *text_of(json_object *value) {
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

static json_object *string_or_null(const char *text) {
    return text ? json_object_new_string(text) : NULL;
}

static json_object *made_member(json_object *object, const char *key) {
    json_object *inner = member(object, key);
    if (!json_object_is_type(inner, json_type_object)) {
        inner = json_object_new_object();
        json_object_object_add(object, key, inner);
    }
    return inner;
}

static json_object *entry(json_object *content, const char *part, const char *file,
                          uint64_t position) {
    char key[KEY_SIZE];
    (void)snprintf(key, sizeof key, "%" PRIu64, position);
    return member(member(member(content, part), file), key);
}

static void add_entry(struct sidecar *sidecar, const char *part, const char *file,
                      uint64_t position, json_object *value) {
    char key[KEY_SIZE];
    (void)snprintf(key, sizeof key, "%" PRIu64, position);
    json_object_object_add(made_member(made_member(sidecar->content, part), file), key, value);
    sidecar->has_news = true;
}

bool sidecar_has_frames(const struct sidecar *sidecar, const char *binary, uint64_t address) {
    return length_of(entry(sidecar->content, "symbols", binary, address)) > 0;
}

GArray *sidecar_frames(const struct sidecar *sidecar, const char *binary, struct frame at) {
    json_object *list = entry(sidecar->content, "symbols", binary, at.address);
    GArray *frames = length_of(list) ? g_array_new(false, false, sizeof at) : NULL;
    for (size_t i = 0; i < length_of(list); i++) {
        json_object *fields = element(list, i);
        at.function = strings_add(sidecar->strings, text_of(element(fields, FUNCTION_FIELD)));
        at.file = strings_add(sidecar->strings, text_of(element(fields, FILE_FIELD)));
        at.line = json_object_get_int(element(fields, LINE_FIELD));
        g_array_append_val(frames, at);
    }
    return frames;
}

void sidecar_add_frames(struct sidecar *sidecar, const char *binary, uint64_t address,
                        const GArray *frames) {
    json_object *list = json_object_new_array();
    FOR_EACH(const struct frame, frame, frames) {
        json_object *fields = json_object_new_array();
        json_object_array_put_idx(fields, FUNCTION_FIELD, string_or_null(frame->function));
        json_object_array_put_idx(fields, FILE_FIELD, string_or_null(frame->file));
        json_object_array_put_idx(fields, LINE_FIELD, json_object_new_int(frame->line));
        json_object_array_add(list, fields);
    }
    add_entry(sidecar, "symbols", binary, address, list);
}

const char *sidecar_line(const struct sidecar *sidecar, const struct frame *frame) {
    return text_of(entry(sidecar->content, "source", frame->file, (uint64_t)frame->line));
}

void sidecar_add_line(struct sidecar *sidecar, const struct frame *frame, const char *text) {
    add_entry(sidecar, "source", frame->file, (uint64_t)frame->line, json_object_new_string(text));
}

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth
static void add_missing(json_object *own, json_object *other) {
    if (!json_object_is_type(own, json_type_object) ||
        !json_object_is_type(other, json_type_object))
        return;
    json_object_object_foreach(other, key, value) {
        if (member(own, key))
            add_missing(member(own, key), value);
        else
            json_object_object_add(own, key, json_object_get(value));
    }
}

static void add_file(json_object *content, const char *path, const char *opening) {
    json_object *other = read_content(path, opening);
    add_missing(content, other);
    json_object_put(other);
}

/* Ranks run the same code, so a few have nearly all that a thousand have. */
static json_object *read_neighbours(const char *path) {
    json_object *content = json_object_new_object();
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GPtrArray) paths = folder_entries(folder, SIDECAR_SUFFIX, NULL);
    for (guint i = 0; i < MIN(paths->len, MAX_NEIGHBOURS); i++)
        add_file(content, paths->pdata[i], SIDECAR_OPENING);
    return content;
}

bool sidecar_borrow_frames(struct sidecar *sidecar, const char *binary, uint64_t address) {
    if (!sidecar->neighbours && sidecar->path)
        sidecar->neighbours = read_neighbours(sidecar->path);
    json_object *list = entry(sidecar->neighbours, "symbols", binary, address);
    if (length_of(list))
        add_entry(sidecar, "symbols", binary, address, json_object_get(list));
    return length_of(list) > 0;
}

static void replace_file(const struct sidecar *sidecar) {
    g_autofree char *body = g_strconcat(
        json_object_to_json_string_ext(sidecar->content, JSON_C_TO_STRING_NOSLASHESCAPE), "\n",
        NULL);
    g_autofree char *body_seal = seal(body);
    g_autofree char *text = g_strconcat(sidecar->opening, body_seal, body, NULL);
    /* Under `ulimit -f`, this must not cost a report, or oomtrace-run its command's status. */
    sighandler_t before = signal(SIGXFSZ, SIG_IGN);
    g_file_set_contents(sidecar->path, text, -1, NULL);
    (void)signal(SIGXFSZ, before);
}

void sidecar_write(struct sidecar *sidecar) {
    if (!sidecar->has_news || !sidecar->path)
        return;
    /* A failing rank also writes its siblings' files, since they are about to be killed. */
    g_autofree char *folder = g_path_get_dirname(sidecar->path);
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        return;
    lock_within(lock, LOCK_WAIT_MS);
    add_file(sidecar->content, sidecar->path, sidecar->opening);
    replace_file(sidecar);
    close(lock);
    sidecar->has_news = false;
}
