#include "base/explanation.h"

#include <stdarg.h>
#include <string.h>

#include "base/os.h"
#include "base/status.h"

enum {
    MICROSECONDS = 1000000,
    KEPT_BYTES = 400 /* that fall-backs must leave free, for the lines that end the text */
};

explanation explanation_start(char *text, size_t size) {
    text[0] = 0;
    return (explanation){.text = text, .size = size, .start = os_clock()};
}

static void add_line(explanation *self, size_t kept, const char *name, const char *value) {
    if (!value) {
        return;
    }
    size_t used = strlen(self->text);
    size_t length = strcspn(value, "\n");
    if (used + strlen(name) + length + sizeof ": \n" + kept <= self->size) {
        snprintf(self->text + used, self->size - used, "%s: %.*s\n", name, (int)length, value);
    }
}

static void add_count(explanation *self, const char *name, i64 count) {
    char value[24];
    snprintf(value, sizeof value, "%lld", (long long)count);
    add_line(self, 0, name, value);
}

/* From integers, since the locale decides what printf takes for a decimal point. */
static void add_seconds(explanation *self, const char *name, double seconds) {
    char value[32];
    long long whole = llround(fmin(seconds, 1e12) * MICROSECONDS);
    snprintf(value, sizeof value, "%lld.%06lld", whole / MICROSECONDS, whole % MICROSECONDS);
    add_line(self, 0, name, value);
}

void explanation_fall_back(explanation *self, const char *format, ...) {
    if (self->text) {
        char value[MESSAGE_SIZE];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(value, sizeof value, format, arguments);
        va_end(arguments);
        add_line(self, KEPT_BYTES, "fallback", value);
    }
}

void explanation_finish(explanation *self) {
    const attempt_notes *notes = &self->notes;
    if (!self->text || !notes->job) {
        return;
    }
    if (notes->unfiltered) {
        explanation_fall_back(self, "the filter left %lld rows to the direct kernel", (long long)notes->unfiltered);
    }
    add_line(self, 0, "job", notes->job);
    add_line(self, 0, "device", notes->device);
    add_line(self, 0, "method", notes->method);
    add_line(self, 0, "arithmetic", notes->arithmetic);
    if (notes->has_candidates) {
        add_count(self, "candidates", notes->candidates);
    }
    if (notes->batches) {
        add_count(self, "batches", notes->batches);
    }
    add_count(self, "memory_limit", notes->memory);
    if (notes->estimate > 0) {
        add_seconds(self, "estimated_seconds", notes->estimate);
    }
    add_seconds(self, "seconds", os_clock() - self->start);
}
