#include "record/process/analyser_job.h"

#include "record/process/startup.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *library_path = "";

void analyser_locate(void) {
    Dl_info library;
    if (dladdr((void *)analyser_locate, &library))
        library_path = library.dli_fname;
}

bool analyser_job_prepare(struct analyser_job *job, const char *command, const char *trace,
                          const char *home) {
    (void)snprintf(job->given, sizeof job->given, "%s/%s",
                   library_path[0] == '/' ? "" : startup()->directory, library_path);
    if (!realpath(job->given, job->library))
        return false;
    (void)snprintf(job->program, sizeof job->program, "%.*s/../bin/oomtrace-replay",
                   (int)(strrchr(job->library, '/') - job->library), job->library);

    job->arguments[0] = job->program;
    job->arguments[1] = command;
    job->arguments[2] = trace;
    job->arguments[3] = home;
    size_t count = 0;
    for (char **variable = environ; variable && *variable && count < MAX_JOB_VARIABLES; variable++)
        if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            job->environment[count++] = *variable;
    job->child.arguments = job->arguments;
    job->child.environment = job->environment;
    job->child.keeps_stderr = startup()->has_stderr;
    return true;
}
