/* Readings of the card and of the host. Call these without the session's lock. */
#pragma once

#include "system/host_memory.h"

/* Records what the device is, its free memory, its pools and its other processes. Unless `urgent`,
 * does so at most once a second. Returns the free memory, or UINT64_MAX if it was not read. */
uint64_t sample_device(int ordinal, bool urgent);
/* An urgent one, whose free memory is read even if recording has stopped. */
uint64_t sample_at_refusal(int ordinal);
/* The share of the card that anyone had at the latest reading, or 0. This one is not recorded. */
float sample_fullness(int ordinal, bool afresh);

/* After a sticky error the driver is asked nothing more. */
void sample_devices_no_more(void);

struct host_memory sample_host(void);
/* Unlike the rest, this needs the session's lock. */
void sample_host_if_due(void);

void samples_forget(void);
