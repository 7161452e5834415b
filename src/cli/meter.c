#include "meter.h"

#include <math.h>
#include <string.h>

static const double silent_seconds = 2, terminal_interval = 0.2;
static const double shortest_interval = 5, longest_interval = 300;

void meter_clear(struct meter *meter) {
    if (meter->line_open)
        fputs("\r\033[K", meter->out);
    meter->line_open = false;
}

static void format_duration(char *text, size_t size, double seconds) {
    long long whole = llround(ceil(fmin(seconds, 1e9)));
    if (whole < 60)
        snprintf(text, size, "%lld s", whole);
    else if (whole < 3600)
        snprintf(text, size, "%lld min %lld s", whole / 60, whole % 60);
    else
        snprintf(text, size, "%lld h %lld min", whole / 3600, whole / 60 % 60);
}

/* The rate is that since the phase was first seen, which after a restart is not at 0. A
 * search counts against its limit on evaluations, and cannot know how much sooner it will end. */
static void show(struct meter *meter, double elapsed) {
    double gained = meter->fraction - meter->first_fraction;
    char duration[48];
    bool search = strcmp(meter->phase, "tuning") == 0;
    bool foreseen = gained > 0 && !search;
    format_duration(duration, sizeof duration,
                    foreseen ? elapsed * (1 - meter->fraction) / gained : elapsed);
    fprintf(meter->out, "%s%s: %d%%%s, %s %s%s", meter->terminal ? "\r" : "", meter->phase,
            (int)(100 * meter->fraction), search ? " of its limit" : "", duration,
            foreseen ? "left" : "so far", meter->terminal ? "\033[K" : "\n");
    meter->line_open = meter->terminal;
}

void meter_update(struct meter *meter, const char *phase, double fraction, double now) {
    if (fraction < meter->fraction || strncmp(phase, meter->phase, sizeof meter->phase - 1) != 0) {
        meter_clear(meter);
        snprintf(meter->phase, sizeof meter->phase, "%s", phase);
        meter->first_fraction = fraction;
        meter->started = now;
        meter->due = now + silent_seconds;
    }
    meter->fraction = fraction;
    if (fraction >= 1) {
        meter_clear(meter);
    } else if (now >= meter->due) {
        double elapsed = now - meter->started;
        show(meter, elapsed);
        meter->due =
            now + (meter->terminal ? terminal_interval
                                   : fmin(fmax(elapsed / 4, shortest_interval), longest_interval));
    }
}
