/* What the recorder runs from inside the traced program: oomtrace-replay --live-TASK TRACE [HOME].
 */
#pragma once

/* Returns an exit status. */
/* `home` may be NULL. It is read if the trace has been moved there, as its process ended. */
int perform_task(const char *name, const char *trace, const char *home);
