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

/* The rate counts from when the phase was first seen, which after a restart is not at 0. A search
 * counts against its limit on evaluations, and cannot know how much sooner it will end. */
static void describe(const struct meter *meter, double elapsed, char *text, size_t size) {
    double gained = meter->fraction - meter->first_fraction;
    int percent = (int)(100 * meter->fraction);
    char duration[48];
    format_duration(duration, sizeof duration, elapsed);
    if (strcmp(meter->phase, "tuning") == 0) {
        snprintf(text, size, "%d%% of its limit, %s so far", percent, duration);
    } else if (gained > 0) {
        format_duration(duration, sizeof duration, elapsed * (1 - meter->fraction) / gained);
        snprintf(text, size, "%d%%, %s left", percent, duration);
    } else {
        snprintf(text, size, "%d%%, %s so far", percent, duration);
    }
}

static void show(struct meter *meter, double now) {
    double elapsed = now - meter->started;
    char text[96];
    describe(meter, elapsed, text, sizeof text);
    if (meter->terminal) {
        fprintf(meter->out, "\r%s: %s\033[K", meter->phase, text);
        meter->line_open = true;
        meter->due = now + terminal_interval;
    } else {
        fprintf(meter->out, "%s: %s\n", meter->phase, text);
        meter->due = now + fmin(fmax(elapsed / 4, shortest_interval), longest_interval);
    }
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
    if (fraction >= 1)
        meter_clear(meter);
    else if (now >= meter->due)
        show(meter, now);
}
