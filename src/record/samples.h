/* Readings of the card and of the host. Call these without the session's lock. */
#pragma once

#include "trace/host_memory.h"

/* Records what the device is, its free memory, its pools and its other holders. Unless `urgent`,
 * does so at most once a second. */
void sample_device(int ordinal, bool urgent);

/* After a sticky error the driver is asked nothing more. */
void sample_devices_no_more(void);

struct host_memory sample_host(void);
/* Unlike the rest, this needs the session's lock. */
void sample_host_if_due(void);

void samples_forget(void);
