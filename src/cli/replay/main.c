#include "cli/options.h"
#include "cli/replay/diff_command.h"
#include "cli/replay/export_command.h"
#include "cli/replay/report_command.h"
#include "cli/replay/tasks.h"
#include "cli/replay/watch_command.h"
#include "cli/replay/whatif_command.h"
#include "cli/terminal.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static int help_command(int count, char **arguments);

/* The first is the default. Each skips its first argument, as a program skips its name, and returns
 * an exit status. */
static const struct command {
    const char *name;
    int (*run)(int count, char **arguments);
} commands[] = {
    {"report", report_command}, {"whatif", whatif_command}, {"diff", diff_command},
    {"export", export_command}, {"watch", watch_command},   {"help", help_command},
};

static int help_command(int count, char **arguments) {
    const struct command *command = commands;
    if (count > 1 && arguments[1][0] != '-')
        command += option_choice("help", arguments[1], NAMES(commands));
    if (command->run == help_command)
        command = commands;
    return command->run(2, (char *[]){arguments[0], "--help", NULL});
}

static bool takes_next_word(const char *option) {
    static const char *const flags[] = {"--native", "--once", "--help", "--version"};
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (g_str_has_prefix(flags[i], option))
            return false;
    return option[1] == '-' ? !strchr(option, '=') : strcmp(option, "-o") == 0;
}

/* Options may come before the subcommand. Returns `count` if there is no other word. */
static int first_word(int count, char **arguments) {
    int index = 1;
    while (index < count && arguments[index][0] == '-')
        index += 1 + takes_next_word(arguments[index]);
    return MIN(index, count);
}

/* NULL if the word is a path. */
static const struct command *command_named(const char *word) {
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return &commands[i];
    const char *hint = strchr(word, '/') ? NULL : hint_for(word, NAMES(commands));
    if (!hint || g_file_test(word, G_FILE_TEST_EXISTS))
        return NULL;
    /* It may as well be a path that is missing, which is no wrong usage. */
    say("oomtrace-replay: there is no subcommand or path '%s'. %s", word, hint);
    exit(EXIT_FAILURE);
}

int main(int count, char **arguments) {
    /* Or libdw would ask the network for debug files while a failing job waits. */
    g_unsetenv("DEBUGINFOD_URLS");
    g_set_prgname("oomtrace-replay");
    if ((count == 3 || count == 4) && g_str_has_prefix(arguments[1], "--live-"))
        return perform_task(arguments[1] + strlen("--live-"), arguments[2], arguments[3]);

    int index = first_word(count, arguments);
    const struct command *command = index < count ? command_named(arguments[index]) : NULL;
    if (!command)
        return commands[0].run(count, arguments);
    char *name = arguments[index];
    memmove(arguments + 2, arguments + 1, (size_t)(index - 1) * sizeof *arguments);
    arguments[1] = name;
    return command->run(count - 1, arguments + 1);
}
