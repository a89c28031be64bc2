/* The network of a trial that has its own: a loopback that answers to this machine's name. */
#pragma once

#include <ifaddrs.h>
#include <stdbool.h>

/* This machine's /etc/hosts, after a line that gives its name to the loopback. */
char *loopback_hosts(void);
/* It also takes the machine's IPv4 addresses, which a launcher may have been given. */
bool loopback_bring_up(const struct ifaddrs *addresses);
