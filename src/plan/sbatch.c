/* Users' text goes only into quoted words below the header, never into an #SBATCH line. */
#include "plan/sbatch.h"

#include "core/text/shell.h"
#include "core/text/text.h"
#include "io/atomic_file.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIB = 1 << 20, SPARE_MINUTES = 10, MOST_MINUTES = 365 * 24 * 60, MOST_RESTARTS = 20 };

bool sbatch_check(const struct invocation *call) {
    bool piped = call->count > 0 && strcmp(call->arguments[0], "-") == 0;
    return !(piped || option_is(call->opts, "test", "-")) ||
           fail(call->opts->pool.ctx, MERCER_ERROR_USAGE,
                "a job has no standard input to read; put the rows in a file");
}

static long long minutes(const options *opts, const struct plan *plan) {
    double safety = plan->guessed ? 4 : 2;
    double wanted = safety * plan->total_seconds / 60 + SPARE_MINUTES;
    if (option_given(opts, "time-limit"))
        wanted = option_number(opts, "time-limit") / 60 + 1;
    return llround(fmin(ceil(wanted), MOST_MINUTES));
}

static void put_header(FILE *out, const options *opts, const struct plan *plan) {
    const struct launch *launch = &plan->launch;
    double memory = fmin(launch->budget, 1.2 * plan->asked_bytes + 64.0 * MIB * launch->node_ranks);
    long long time = minutes(opts, plan);
    fprintf(
        out,
        "#!/bin/bash\n# Written by mercer %s. Add your site's partition, account and modules.\n",
        MERCER_VERSION);
    fprintf(out, "#SBATCH --job-name=mercer-%s\n", opts->command);
    fprintf(out, "#SBATCH --nodes=%d\n", launch->nodes);
    if (launch->ranks == launch->nodes * launch->node_ranks)
        fprintf(out, "#SBATCH --ntasks-per-node=%d\n", launch->node_ranks);
    else
        fprintf(out, "#SBATCH --ntasks=%d\n", launch->ranks);
    fprintf(out, "#SBATCH --cpus-per-task=%d\n", launch->threads);
    if (launch->has_gpus)
        fputs("#SBATCH --gpus-per-task=1\n", out);
    fputs("#SBATCH --hint=nomultithread\n", out); /* else a hardware thread counts as a CPU */
    fprintf(out, "#SBATCH --mem=%.0fM\n", floor(memory / MIB));
    fprintf(out, "#SBATCH --time=%lld:%02lld:00\n", time / 60, time % 60);
    if (option_given(opts, "checkpoint") && !option_given(opts, "time-limit"))
        fputs("#SBATCH --signal=USR1@300\n", out);
    if (option_given(opts, "checkpoint"))
        fputs("#SBATCH --requeue\n#SBATCH --open-mode=append\n", out);
}

/* This very program, unless the library is serving another. */
static void put_program(FILE *out) {
    char *path = realpath("/proc/self/exe", NULL);
    if (path && has_suffix(path, "/mercer"))
        shell_put_word(out, path);
    else
        shell_put_word(out, "mercer");
    free(path);
}

static void put_command(FILE *out, const struct invocation *call) {
    const options *opts = call->opts;
    put_program(out);
    fprintf(out, " %s", opts->command);
    if (option_given(opts, "plan-size"))
        fputs(" \"${1:?name the table, as in: sbatch SCRIPT DATA}\"", out);
    for (int64_t i = 0; i < call->count; i++) {
        /* A dash would start an option, and a lone colon another step of srun. */
        const char *path = call->arguments[i];
        fputc(' ', out);
        if (*path == '-' || strcmp(path, ":") == 0)
            fputs("./", out);
        shell_put_word(out, path);
    }
    for (int64_t i = 0; i < opts->count; i++) {
        const struct option *option = opts->values[i].option;
        if (!opts->values[i].given || option->flags & (OPTION_PLANS | OPTION_FROM_SLURM))
            continue;
        fprintf(out, " \\\n    --%s", option->name);
        if (option->type != OPTION_FLAG) {
            fputc('=', out);
            shell_put_word(out, opts->values[i].text);
        }
    }
    if (option_given(opts, "plan-gpus") && !option_given(opts, "device"))
        fputs(" \\\n    --device=gpu", out);
    if (!option_given(opts, "report"))
        fputs(" \\\n    --report=\"mercer-${SLURM_JOB_ID:-job}.json\"", out);
}

static void put_body(FILE *out, const struct invocation *call, int threads, const char *folder) {
    bool resumes = option_given(call->opts, "checkpoint");
    fputs("set -euo pipefail\n\ncd ", out);
    shell_put_word(out, folder);
    fprintf(out, "\nexport OMP_NUM_THREADS=%d MERCER_ONE_JOB=1\n", threads);
    if (resumes) /* killing the others as the first rank exits 75 would hide that status */
        fputs("status=0\nsrun --kill-on-bad-exit=0 --wait=60", out);
    else
        fputs("srun --kill-on-bad-exit=1", out);
    fprintf(out, " --cpus-per-task=%d ", threads);
    put_command(out, call);
    if (resumes)
        fprintf(out,
                " || status=$?\n\n# 75: stopped at a checkpoint.\n"
                "if ((status == 75 && ${SLURM_RESTART_COUNT:-0} < %d)); then\n"
                "    scontrol requeue \"$SLURM_JOB_ID\"\nfi\nexit \"$status\"",
                MOST_RESTARTS);
    fputc('\n', out);
}

bool sbatch_write(const struct invocation *call, const struct plan *plan) {
    context *ctx = call->opts->pool.ctx;
    char folder[PATH_MAX];
    struct atomic_file file = {0};
    if (ctx->rank != 0)
        return true;
    if (!getcwd(folder, sizeof folder))
        return fail_because(ctx, MERCER_REASON_FILE,
                            "cannot name the current folder for the job: %s; run from another",
                            strerror(errno));
    if (!atomic_file_open(ctx, option_text(call->opts, "sbatch"), &file))
        return false;
    put_header(file.stream, call->opts, plan);
    put_body(file.stream, call, plan->launch.threads, folder);
    return atomic_file_commit(&file);
}
