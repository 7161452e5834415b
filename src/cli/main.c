/* The `mercer` command: a command line in, the library's messages and status out. */
#include "headroom.h"
#include "help.h"
#include "meter.h"
#include "process.h"
#include "request.h"
#include "restart.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct console {
    bool speaks; /* rank 0 */
    bool quiet;
    struct meter meter;
};

static void print_line(void *user, mercer_log_kind kind, const char *line) {
    struct console *console = user;
    if (kind == MERCER_LOG_NOTE && console->quiet)
        return;
    meter_clear(&console->meter);
    fflush(stdout); /* keeps the order where both streams go to one place */
    if (kind == MERCER_LOG_ANSWER)
        printf("%s\n", line);
    else if (kind == MERCER_LOG_WARNING)
        fprintf(stderr, "mercer: warning: %s\n", line);
    else
        fprintf(stderr, "%s\n", line);
}

static int show_progress(void *user, const char *phase, double fraction) {
    struct console *console = user;
    if (console->speaks && !console->quiet)
        meter_update(&console->meter, phase, fraction, MPI_Wtime());
    return process_stop_signalled();
}

/* Says why the run ended, unless it ended with its answer. Returns the final status. */
static mercer_status conclude(mercer_status status, const char *message) {
    errno = 0;
    bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (status == MERCER_STOPPED) {
        fprintf(stderr, "mercer: %s\n", message);
    } else if (status != MERCER_OK && status != MERCER_NOT_PSD) {
        fprintf(stderr, "mercer: error: %s\n", message);
    } else if (!written) {
        fprintf(stderr, "mercer: error: cannot write to standard output: %s\n",
                strerror(errno ? errno : EIO));
        return MERCER_ERROR_RESOURCE;
    }
    return status;
}

/* Prints help or the version if `speaks`. False if the request needs the library's judgement. */
static bool describe(const struct request *request, bool speaks) {
    struct command_row command = {0};
    if (request->action == ACTION_RUN)
        return false;
    bool names_command = request->action == ACTION_HELP && request->command;
    if (names_command && !command_row_named(request->command, &command))
        return false;
    if (!speaks)
        return true;
    if (request->action == ACTION_VERSION)
        printf("mercer %s\n", mercer_version());
    else if (command.name)
        print_command_help(stdout, &command);
    else
        print_overview(stdout);
    return true;
}

static mercer_status apply_settings(const struct request *request, mercer_options *options) {
    for (int i = 0; i < request->setting_count; i++) {
        const struct setting *setting = &request->settings[i];
        mercer_status status = mercer_options_set(options, setting->name, setting->value);
        if (status != MERCER_OK)
            return status;
    }
    return MERCER_OK;
}

/* Leaves the cause of a failure in `message`. */
static mercer_status execute(mercer_context *context, const struct request *request,
                             const char **message) {
    mercer_options *options = NULL;
    mercer_status status = MERCER_OK;
    if (request->command)
        status = mercer_options_create(context, request->command, &options);
    if (status == MERCER_OK && request->status != MERCER_OK) {
        mercer_options_destroy(options);
        *message = request->message;
        return request->status;
    }
    if (status == MERCER_OK)
        status = apply_settings(request, options);
    if (status == MERCER_OK)
        status = mercer_run(options, request->argument_count, request->arguments);
    *message = mercer_context_message(context);
    mercer_options_destroy(options);
    return status;
}

static bool is_terminal(int stream) {
    const char *kind = getenv("TERM");
    return isatty(stream) && !(kind && strcmp(kind, "dumb") == 0);
}

static int run_on_all_ranks(const struct request *request) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    struct console console = {
        .speaks = rank == 0,
        .quiet = request_has(request, "quiet"),
        .meter = {.out = stderr, .terminal = is_terminal(STDERR_FILENO)},
    };
    mercer_context *context = NULL;
    const char *message = "out of memory";
    mercer_status status = mercer_context_create(MPI_COMM_WORLD, &context);
    if (status == MERCER_OK && !describe(request, console.speaks)) {
        mercer_context_own_process(context);
        mercer_context_set_log(context, print_line, &console);
        mercer_context_set_progress(context, show_progress, &console);
        status = execute(context, request, &message);
    }
    meter_clear(&console.meter);

    /* No rank ends before rank 0 has spoken: a launcher kills the rest when one fails. */
    int exit_status = (int)status;
    if (console.speaks)
        exit_status = (int)conclude(status, message);
    MPI_Bcast(&exit_status, 1, MPI_INT, 0, MPI_COMM_WORLD);
    mercer_context_destroy(context);
    return exit_status;
}

/* An ELF program's preinit array runs ahead of every library's constructor. The GNU C library hands
 * it main()'s arguments and the environment. */
static void before_libraries(int argc, char **argv, char **environment) {
    (void)argc;
    restart_for_short_spin(argv, environment);
    headroom_watch_loading();
}

typedef void preinit_function(int argc, char **argv, char **environment);
__attribute__((used, section(".preinit_array"))) static preinit_function *const preinit =
    before_libraries;

int main(int argc, char **argv) {
    headroom_note_loaded();
    restart_for_blas_core(argv);
    process_prepare();
    struct request request;
    request_parse(&request, argc - 1, argv + 1);
    int exit_status = 0;

    /* Help works without MPI, which some login nodes cannot start. */
    if (!process_has_launcher() && describe(&request, true)) {
        exit_status = (int)conclude(MERCER_OK, "");
    } else {
        headroom_require_for_mpi();
        process_start_mpi();
        if (process_check_launch())
            exit_status = run_on_all_ranks(&request);
        else
            exit_status = MERCER_ERROR_USAGE;
        MPI_Finalize();
    }
    request_release(&request);
    return exit_status;
}
