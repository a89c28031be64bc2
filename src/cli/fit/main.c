/* oomtrace-fit: runs a program on a simulated card, and tells whether it fits. */
#include "base/phrase.h"
#include "cli/fit/arguments.h"
#include "cli/output.h"
#include "cli/save_symbols.h"
#include "cli/terminal.h"
#include "fit/output/json.h"
#include "fit/output/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXIT_DOES_NOT_FIT = 3, EXIT_CANNOT_TELL = 4 };

static volatile sig_atomic_t interruption;

static void note_interruption(int number) { interruption = number; }

/* A second signal ends this process at once. */
static void catch_interruptions(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = (int)SA_RESETHAND}, old;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
}

static void show_progress(const char *text) { say("oomtrace-fit: %s", text); }
static void hide_progress(const char *text) {}

/* JSON on stdout has to stand alone there. */
static void route_programs_output(struct arguments *arguments) {
    struct job *job = &arguments->job;
    job->error_fd = arguments->quiet ? open("/dev/null", O_WRONLY | O_CLOEXEC) : STDERR_FILENO;
    job->output_fd =
        arguments->quiet || (arguments->json && !arguments->output) ? job->error_fd : STDOUT_FILENO;
}

/* So that a slip in the path does not cost a whole search. */
static bool can_write(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        errno = EISDIR;
    else if (access(path, W_OK) == 0 || (errno == ENOENT && access(folder, W_OK) == 0))
        return true;
    say("oomtrace-fit: cannot write %s: %s", path, g_strerror(errno));
    return false;
}

static int status_of(const struct judgement *judgement) {
    if (judgement->error)
        return judgement->is_usage_error ? EXIT_USAGE : EXIT_FAILURE;
    return judgement->verdict == FITS           ? EXIT_SUCCESS
           : judgement->verdict == DOES_NOT_FIT ? EXIT_DOES_NOT_FIT
                                                : EXIT_CANNOT_TELL;
}

static void explain_error(const struct arguments *arguments, const struct trial *trial) {
    bool hid_its_error = arguments->quiet && trial->evidence.end == END_OF_PROGRAM &&
                         trial->evidence.outcome.wait_status != 0;
    say("oomtrace-fit: no answer%s. %s%s",
        trial->value ? phrase(" with %s=%s", arguments->candidates.name, trial->value) : "",
        trial->judgement.error, hid_its_error ? " Leave out --quiet to see its output." : "");
    FOR_EACH(const struct doubt, doubt, trial->evidence.notes->doubts)
        if (doubt->is_grave && !trial->judgement.is_usage_error)
            say("oomtrace-fit: %s", doubt->text);
    FOR_EACH(const char, remark, trial->evidence.outcome.remarks)
        say("oomtrace-fit: %s", remark);
}

static int give(const struct arguments *arguments, const struct answer *answer) {
    const struct judgement *judgement = &answer->chosen->judgement;
    if (judgement->error)
        explain_error(arguments, answer->chosen);
    if (judgement->error && !arguments->json)
        return status_of(judgement);
    g_autofree char *text =
        arguments->json ? answer_json(answer)
                        : answer_text(answer, !arguments->output && wants_colour(STDOUT_FILENO));
    if (!arguments->quiet) /* it ends any progress bar of the program's */
        say("%s", "");
    return output_text(arguments->output, text) ?: status_of(judgement);
}

int main(int count, char **words) {
    g_set_prgname("oomtrace-fit");
    struct arguments arguments = arguments_parse(count, words);
    if (arguments.lists_gpus) {
        g_autofree char *list = arguments.json ? gpu_models_json() : gpu_models_text();
        return output_text(arguments.output, list);
    }
    if (arguments.output && !can_write(arguments.output))
        return EXIT_FAILURE;
    route_programs_output(&arguments);
    catch_interruptions();
    g_unsetenv("DEBUGINFOD_URLS");

    g_autoptr(GError) error = NULL;
    struct answer answer = {.job = &arguments.job, .candidates = &arguments.candidates};
    struct observer observer = {arguments.quiet ? hide_progress : show_progress, &interruption};
    int status = EXIT_FAILURE;
    if (answer_find(&answer, &observer, &error))
        status = give(&arguments, &answer);
    else
        say("oomtrace-fit: %s", error->message);
    if (answer.chosen && answer.chosen->evidence.run && !interruption)
        save_symbols_of_host(answer.chosen->evidence.run);
    answer_clear(&answer);
    if (interruption)
        (void)raise(interruption);
    return status;
}
