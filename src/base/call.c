#include "base/call.h"

#include <string.h>

#include "base/memory.h"
#include "base/settings.h"

#define SECONDS_BETWEEN_REPORTS 0.1
#define MOST_MEMORY ((i64)1 << 52) /* as good as no limit, and sizes made from it cannot overflow */

nmst_status options_read(void *options, const void *given, const char *name) {
    if (!given) {
        return NMST_OK;
    }
    size_t known = *(const size_t *)options;
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > known || size % sizeof size) {
        return FAIL(NMST_ERROR_VALUE,
                    "%s has size %zu, but this library knows %zu bytes: start from its INIT macro, and use a library "
                    "as new as the header",
                    name, size, known);
    }
    memcpy(options, given, size);
    return NMST_OK;
}

nmst_status call_begin_unwaited(call *self, const nmst_call_options *given) {
    nmst_call_options options = NMST_CALL_OPTIONS_INIT;
    TRY(options_read(&options, given, "nmst_call_options"));
    call_settings settings = settings_read();
    double now = os_clock();
    if (options.threads == NMST_DEFAULT) {
        TRY(settings_threads(&settings, now, &options.threads));
    }
    if (options.memory == NMST_DEFAULT) {
        TRY(settings_memory(&settings, &options.memory));
    }
    if (options.threads < 1) {
        return FAIL(NMST_ERROR_VALUE, "threads must be at least 1, not %lld", (long long)options.threads);
    }
    if (options.memory < 1 && options.memory != NMST_DEFAULT) {
        return FAIL(NMST_ERROR_VALUE, "memory must be at least 1 byte, not %lld", (long long)options.memory);
    }
    if (!options.allocate != !options.release) {
        return FAIL(NMST_ERROR_VALUE, "allocate and release must be given together");
    }
    memory_clear(self, sizeof *self);
    self->threads = (int)MIN(options.threads, MOST_THREADS);
    self->memory = MIN(options.memory, MOST_MEMORY);
    self->cuda_stream = options.cuda_stream;
    self->lender = (allocator){options.allocate, options.release, options.allocator_data};
    self->no_wait = options.no_wait && options.allocate;
    self->callback = options.progress;
    self->progress.data = options.progress_data;
    self->next_report = now + SECONDS_BETWEEN_REPORTS;
    self->isa = settings.isa;
    if (options.explanation && options.explanation_size) {
        self->explanation = explanation_start(options.explanation, options.explanation_size);
    }
    os_save_arithmetic(&self->caller_mode);
    return NMST_OK;
}

nmst_status call_begin(call *self, const nmst_call_options *given) {
    TRY(call_begin_unwaited(self, given));
    self->no_wait = false;
    return NMST_OK;
}

call call_part(call *parent, int worker, int threads, i64 memory) {
    return (call){.threads = threads,
                  .memory = memory,
                  .cuda_stream = parent->cuda_stream,
                  .lender = parent->lender,
                  .no_wait = parent->no_wait,
                  .has_device_arrays = parent->has_device_arrays,
                  .isa = parent->isa,
                  .parent = parent,
                  .parent_worker = worker};
}

nmst_status call_end(call *self, nmst_status status) {
    explanation_finish(&self->explanation);
    os_restore_arithmetic(&self->caller_mode);
    return status;
}

void *call_allocate(call *self, i64 bytes) {
    stack_room *room = &self->room;
    if (bytes >= room->bytes - room->used) {
        return memory_allocate(bytes);
    }
    u8 *memory = room->start + room->used;
    room->used += memory_lines(bytes);
    return memory;
}

void call_free(const call *self, void *memory) {
    if (memory && (uintptr_t)memory - (uintptr_t)self->room.start >= (uintptr_t)self->room.bytes) {
        memory_free(memory);
    }
}

static void count_turn(call *self) {
    if (self->callback_turns) {
        ++*self->callback_turns;
    }
}

static void run_callback(call *self) {
    if (self->callback && !self->cancelled) {
        nmst_progress progress = self->progress;
        progress.done = MIN(progress.done + self->advanced, self->ceiling);
        count_turn(self);
        self->cancelled = self->callback(&progress) != 0;
        count_turn(self);
        self->next_report = os_clock() + SECONDS_BETWEEN_REPORTS;
        os_use_default_arithmetic();
    }
}

void call_expect(call *self, i64 total) {
    self->progress.total = total;
    self->ceiling = total;
}

nmst_status call_report(call *self, i64 done) {
    self->progress.done = MIN(MAX(done, self->progress.done + self->advanced), self->ceiling);
    self->advanced = 0;
    if (self->parent) {
        call_should_stop(self, 0);
    }
    run_callback(self);
    return call_status(self);
}

bool call_should_stop(call *self, int worker) {
    if (self->parent) {
        return call_should_stop(self->parent, worker + self->parent_worker);
    }
    if (worker == 0 && self->callback && os_clock() >= self->next_report) {
        run_callback(self);
    }
    return atomic_load_explicit(&self->cancelled, memory_order_relaxed);
}

nmst_status call_status(const call *self) {
    if (self->parent) {
        return call_status(self->parent);
    }
    return self->cancelled ? FAIL(NMST_CANCELLED, "cancelled by the progress callback") : NMST_OK;
}
