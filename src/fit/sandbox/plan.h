/* All that the sandbox's own processes need to know, worked out before the fork. */
#pragma once

#include "fit/sandbox/files.h"
#include "fit/sandbox/layer.h"

enum fence { FENCE_OVERLAY, FENCE_LANDLOCK, FENCE_NONE };

struct plan {
    enum fence fence;
    int namespaces; /* CLONE_NEW flags */
    bool allow_network;
    char **command, **environment;
    char *folder; /* the command starts here */
    char *kept_folder;
    char *hub_cache, *torch_cache; /* the real ones, for downloads */
    char *shadow;                  /* the root of the shadows, if there are any */
    int output_fd, error_fd;
    int channel; /* for reports */
    struct layer layer;
    struct paths mounts;
    struct paths likely_places; /* where the program is likely to write */
    struct paths named_places;  /* all that its environment names */
    char *hosts;                /* the trial's /etc/hosts */
    struct ifaddrs *addresses;  /* this machine's */
};

/* The devices in /dev that a trial may use. No GPU or disk is among them. */
#define HARMLESS_DEVICES "null", "zero", "full", "random", "urandom", "tty"
/* The only daemons that a trial may talk to. They say who a user is. */
#define USER_NAME_SERVICES "/var/lib/sss/pipes/nss", "/run/nslcd/socket", "/run/systemd/userdb"
/* Holds the warden's pid as the trial sees it. */
#define WARDEN_VARIABLE "OOMTRACE_FIT_WARDEN"
