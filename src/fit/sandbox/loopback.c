#include "fit/sandbox/loopback.h"

#include <glib.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

char *loopback_hosts(void) {
    g_autofree char *real = NULL;
    g_file_get_contents("/etc/hosts", &real, NULL, NULL);
    return g_strdup_printf("127.0.0.1 localhost %s\n%s", g_get_host_name(), real ? real : "");
}

static void add_address(int fd, const struct sockaddr *address, unsigned number) {
    struct ifreq alias = {.ifr_addr = *address};
    g_snprintf(alias.ifr_name, sizeof alias.ifr_name, "lo:%u", number);
    if (ioctl(fd, SIOCSIFADDR, &alias) != 0)
        return;
    memset(alias.ifr_netmask.sa_data, 0xff, sizeof alias.ifr_netmask.sa_data);
    ioctl(fd, SIOCSIFNETMASK, &alias);
}

bool loopback_bring_up(const struct ifaddrs *addresses) {
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq device = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    if (fd < 0)
        return false;
    bool is_up = ioctl(fd, SIOCSIFFLAGS, &device) == 0;
    unsigned count = 0;
    for (const struct ifaddrs *own = addresses; own; own = own->ifa_next)
        if (own->ifa_addr && own->ifa_addr->sa_family == AF_INET &&
            !(own->ifa_flags & IFF_LOOPBACK))
            add_address(fd, own->ifa_addr, count++);
    close(fd);
    return is_up;
}
