/* A dry run's Python gets its agent through PYTHONPATH, which scripts often replace, as in
 * `PYTHONPATH=. python train.py`. This library enters every process, and puts the agent back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void keep_agent_first(void) {
    const char *agent = getenv("OOMTRACE_FIT_PYTHON"), *path = getenv("PYTHONPATH") ?: "";
    char *longer = NULL;
    if (!agent || strncmp(path, agent, strlen(agent)) == 0 ||
        asprintf(&longer, "%s%s%s", agent, *path ? ":" : "", path) < 0)
        return;
    setenv("PYTHONPATH", longer, 1);
    free(longer);
}
