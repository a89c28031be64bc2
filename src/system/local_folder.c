#include "system/local_folder.h"

#include "system/environment.h"

#include <stdint.h>
#include <sys/statfs.h>
#include <unistd.h>

bool folder_is_local(const char *folder) {
    static const uint32_t types[] = {
        0xef53 /* ext4 */,      0x58465342 /* XFS */,      0x9123683e /* Btrfs */,
        0x01021994 /* tmpfs */, 0x794c7630 /* overlay */,  0x2fc12fc1 /* ZFS */,
        0xf2f52010 /* F2FS */,  0xca451a4e /* bcachefs */, 0x858458f6 /* ramfs */,
    };
    struct statfs system;
    if (statfs(folder, &system) != 0)
        return false;
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if ((uint32_t)system.f_type == types[i])
            return true;
    return false;
}

const char *local_temporary_folder(void) {
    const char *candidates[] = {setting("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++)
        if (candidates[i] && candidates[i][0] == '/' && folder_is_local(candidates[i]) &&
            access(candidates[i], W_OK) == 0)
            return candidates[i];
    return NULL;
}
