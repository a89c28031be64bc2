/* Named facts about the process and its host. Needs the session's lock. */
#pragma once

void facts_write(const char *name, const char *value);
void facts_write_process(void);
