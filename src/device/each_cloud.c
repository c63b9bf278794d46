#include "device/each_cloud.h"

#include <stdio.h>

#include "base/pool.h"

enum {
    STEP_VALUES = 1 << 13, /* the least work that is worth a thread */
    LEAST_SHARE = 1 << 20, /* bytes of the memory limit that a worker needs, plus the next for each axis */
    LEAST_SHARE_PER_AXIS = 1 << 10
};

typedef struct {
    call *owner;
    const cloud_loop *loop;
    i64 most_shared_rows;
    i64 share;
    _Atomic int status; /* of the first that failed */
    char message[MESSAGE_SIZE];
    atomic_bool is_noted;
} runner;

static i64 rows_before(const cloud_loop *loop, i64 cloud) {
    return clouds_start(loop->clouds, cloud) + (loop->asking ? clouds_start(loop->asking, cloud) : 0);
}

static i64 rows_of(const cloud_loop *loop, i64 cloud) {
    return rows_before(loop, cloud + 1) - rows_before(loop, cloud);
}

static nmst_status run_cloud(runner *self, call part, i64 cloud) {
    const cloud_loop *loop = self->loop;
    TRY(loop->run(loop->context, &part, cloud));
    const attempt_notes *own = &part.explanation.notes;
    if (own->arithmetic && !self->is_noted && !atomic_exchange(&self->is_noted, true)) {
        attempt_notes *notes = &self->owner->explanation.notes;
        notes->arithmetic = own->arithmetic;
        notes->method = notes->method ? notes->method : own->method;
    }
    if (own->has_candidates) {
        explanation_count(&self->owner->explanation, own->candidates);
    }
    self->owner->advanced += loop->asking ? clouds_size(loop->asking, cloud) : 0;
    return NMST_OK;
}

static void shared_task(void *context, i64 first, i64 end, int worker) {
    runner *self = context;
    for (i64 cloud = first; cloud < end && self->status == NMST_OK; cloud++) {
        if (rows_of(self->loop, cloud) <= self->most_shared_rows) {
            nmst_status status = run_cloud(self, call_part(self->owner, worker, 1, self->share), cloud);
            if (status != NMST_OK && atomic_compare_exchange_strong(&self->status, &(int){NMST_OK}, status)) {
                snprintf(self->message, sizeof self->message, "%s", nmst_message());
            }
        }
    }
}

nmst_status each_cloud_run(call *owner, const cloud_loop *loop) {
    i64 count = loop->clouds->layout.count;
    i64 total = rows_before(loop, count);
    runner self = {.owner = owner, .loop = loop};
    self.most_shared_rows = loop->on->kind == ENGINE_CPU ? total / owner->threads : -1;
    i64 longest = -1;
    for (i64 cloud = 0; cloud < count; cloud++) {
        if (rows_of(loop, cloud) <= self.most_shared_rows) {
            longest = MAX(longest, clouds_size(loop->clouds, cloud));
            continue;
        }
        call_should_stop(owner, 0);
        TRY(call_status(owner));
        TRY(run_cloud(&self, call_part(owner, 0, owner->threads, owner->memory), cloud));
    }
    if (longest < 0) {
        return NMST_OK;
    }
    i64 least_share = LEAST_SHARE + (i64)LEAST_SHARE_PER_AXIS * loop->d + loop->point_bytes * longest;
    int workers = (int)MAX(1, MIN(owner->threads, owner->memory / least_share));
    self.share = owner->memory / workers;
    i64 step = 1 + (i64)((double)count * STEP_VALUES / ((double)total * loop->d + STEP_VALUES));
    TRY(pool_run(owner, workers, count, step, shared_task, &self));
    return self.status == NMST_OK ? NMST_OK : FAIL((nmst_status)self.status, "%s", self.message);
}
