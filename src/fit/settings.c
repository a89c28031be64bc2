#include "fit/settings.h"

#include "base/for_each.h"
#include "base/phrase.h"

#include <json-c/json.h>

static GRegex *regex_around(const char *before, const char *name, const char *after) {
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    return g_regex_new(phrase("%s%s%s", before, escaped, after), G_REGEX_RAW, 0, NULL);
}

static GRegex *placeholder(const char *name) { return regex_around("(?<!\\$)\\{", name, "\\}"); }

static bool any_word_matches(char *const *command, const GRegex *regex) {
    for (; *command; command++)
        if (g_regex_match(regex, *command, 0, NULL))
            return true;
    return false;
}

bool has_placeholder(char *const *command, const char *name) {
    g_autoptr(GRegex) regex = placeholder(name);
    return any_word_matches(command, regex);
}

char **command_with(const struct job *job) {
    char **command = g_strdupv(job->command);
    FOR_EACH(const struct assignment, setting, job->settings) {
        g_autoptr(GRegex) regex = placeholder(setting->name);
        for (char **word = command; *word; word++) {
            g_autofree char *old = *word;
            *word = g_regex_replace_literal(regex, old, -1, 0, setting->value, 0, NULL);
        }
    }
    return command;
}

char **environment_with_settings(char **environment, const struct job *job) {
    json_object *for_python = json_object_new_object();
    FOR_EACH(const struct assignment, setting, job->settings) {
        if (has_placeholder(job->command, setting->name))
            continue;
        environment = g_environ_setenv(environment, setting->name, setting->value, true);
        json_object_object_add(for_python, setting->name, json_object_new_string(setting->value));
    }
    environment = g_environ_setenv(environment, "OOMTRACE_FIT_SETTINGS",
                                   json_object_to_json_string(for_python), true);
    json_object_put(for_python);
    return environment;
}

enum uptake uptake_of(const struct job *job, const struct notes *notes, const char *name) {
    g_autoptr(GRegex) shell_variable = regex_around("\\$\\{?", name, "\\b");
    static const char *const read_in_c[] = {
        "PYTORCH_ALLOC_CONF",      "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_NO_CUDA_MEMORY_CACHING",
        "CUBLAS_WORKSPACE_CONFIG", "CUDA_VISIBLE_DEVICES",    NULL};
    if (g_strv_contains(read_in_c, name) || has_placeholder(job->command, name) ||
        any_word_matches(job->command, shell_variable) ||
        g_ptr_array_find(notes->settings_taken, intern(name), NULL))
        return SETTING_TAKEN;
    bool looks_like_variable = g_getenv(name) || !g_regex_match_simple("[a-z]", name, 0, 0);
    return looks_like_variable && !g_hash_table_contains(notes->suggestions, name)
               ? SETTING_UNSEEN
               : SETTING_IGNORED;
}
