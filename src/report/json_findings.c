#include "report/json_findings.h"

#include "diagnose/findings.h"

json_object *sentences(const GPtrArray *list) {
    json_object *array = json_object_new_array();
    for (guint i = 0; i < list->len; i++)
        append(array, text(list->pdata[i]));
    return array;
}

json_object *findings_array(const struct scene *scene) {
    g_autoptr(GArray) findings = findings_for(scene);
    json_object *array = json_object_new_array();
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        json_object *object = json_object_new_object();
        set(object, "cause", text(finding->cause));
        set(object, "summary", text(finding->summary));
        set(object, "evidence", sentences(finding->evidence));
        set(object, "advice", sentences(finding->advice));
        append(array, object);
    }
    return array;
}
