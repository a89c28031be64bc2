/* A PJRT plug-in whose table stand_in_host.py fills. */
void *table;

void *GetPjrtApi(void) { return table; }
