/* Memory that earlier work should have let go of is still there. */
#include "diagnose/growth.h"

bool diagnose_growth(const struct scene *scene, struct finding *finding) {
    const struct workload *workload = workload_of(scene);
    return workload && (find_leftovers(workload, finding) || find_rising_floor(workload, finding));
}
