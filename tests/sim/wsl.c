/* Preloaded to make this machine look like WSL2. */
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *system) {
    int result = (int)syscall(SYS_uname, system);
    (void)snprintf(system->release, sizeof system->release, "5.15.167.4-microsoft-standard-WSL2");
    return result;
}
