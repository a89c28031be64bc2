#include "output/json_values.h"

json_object *set_object(json_object *object, const char *key) {
    json_object *member = json_object_new_object();
    set(object, key, member);
    return member;
}

json_object *set_array(json_object *object, const char *key) {
    json_object *member = json_object_new_array();
    set(object, key, member);
    return member;
}

json_object *append_object(json_object *array) {
    json_object *element = json_object_new_object();
    append(array, element);
    return element;
}

json_object *pair(json_object *first, json_object *second) {
    json_object *array = json_object_new_array();
    append(array, first);
    append(array, second);
    return array;
}

json_object *sentences(const GPtrArray *list) {
    json_object *array = json_object_new_array();
    FOR_EACH(const char, sentence, list)
        append(array, text(sentence));
    return array;
}

static char *written_as(json_object *root, int layout) {
    int style = layout | JSON_C_TO_STRING_NOSLASHESCAPE;
    GString *written = g_string_new(NULL);
    /* json-c leaves raw the controls above 0x7e and the marks that reorder text. */
    for (const char *at = json_object_to_json_string_ext(root, style); *at;) {
        size_t plain = 0;
        while (at[plain] && (guchar)at[plain] < 0x7f)
            plain++;
        g_string_append_len(written, at, (gssize)plain);
        at += plain;
        if (!*at)
            break;
        gunichar character = g_utf8_get_char(at);
        if (character <= 0xffff && !g_unichar_isprint(character))
            g_string_append_printf(written, "\\u%04x", character);
        else
            g_string_append_unichar(written, character);
        at = g_utf8_next_char(at);
    }
    json_object_put(root);
    return g_string_free(g_string_append_c(written, '\n'), false);
}

char *json_document(json_object *root) {
    return written_as(root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

char *json_line(json_object *root) { return written_as(root, JSON_C_TO_STRING_PLAIN); }
