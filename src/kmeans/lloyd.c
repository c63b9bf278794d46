#include "kmeans/lloyd.h"

#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "kmeans/centres.h"

enum {
    UPDATE_STEP_VALUES = 1 << 13,
    BYTES_PER_CENTRE = 96, /* a shift, and a ranking's rows with their numbers */
    BYTES_PER_CLOUD = FULL_LIMBS * sizeof(i64) + sizeof(cloud_run) + 1,
    SMALL_BYTES = 1472
};

/* Two sets of centres, and the rows that empty ones take. */
i64 lloyd_bytes(const pass_header *shape) {
    return 3 * pass_centre_bytes(shape) + pass_centre_count(shape) * BYTES_PER_CENTRE +
           shape->clouds * BYTES_PER_CLOUD + SMALL_BYTES;
}

static nmst_status ask(lloyd *self, pass_kind kind, const void *payload, void *result) {
    self->header.kind = kind;
    return kmeans_ask(self->task, &self->header, payload, result);
}

/* Unless the source holds the sums, the host needs room for them. */
static nmst_status set_held(lloyd *self, bool is_held) {
    self->header.kind = PASS_SUMS;
    self->is_held = is_held;
    self->is_current = true;
    self->sums = self->sums || is_held ? self->sums : memory_allocate(pass_result_bytes(&self->header));
    return self->sums || is_held ? NMST_OK : NMST_ERROR_MEMORY;
}

nmst_status lloyd_hold(lloyd *self) {
    i64 is_held = 0;
    TRY(ask(self, PASS_HOLD, NULL, &is_held));
    return set_held(self, is_held);
}

void lloyd_pause(lloyd *self) {
    memory_free(self->sums);
    self->sums = NULL;
}

nmst_status lloyd_open(lloyd *self, bool may_hold) {
    const pass_header *header = &self->header;
    i64 count = pass_centre_count(header);
    i64 bytes = pass_centre_bytes(header);
    self->previous = nmst_host_array(memory_allocate(2 * bytes), header->centre_type, count, header->d);
    self->shifts = memory_allocate(count * (i64)sizeof(double));
    self->inertias = memory_allocate_zeroed(header->clouds * BYTES_PER_CLOUD);
    if (!self->previous.data || !self->shifts || !self->inertias) {
        return NMST_ERROR_MEMORY;
    }
    self->runs = (cloud_run *)(self->inertias + header->clouds * FULL_LIMBS);
    self->is_resting = (u8 *)(self->runs + header->clouds);
    self->centres = array_packed(&self->previous, (u8 *)self->previous.data + bytes, NMST_HOST);
    return may_hold ? lloyd_hold(self) : set_held(self, false);
}

nmst_status lloyd_close(lloyd *self, nmst_status status) {
    memory_free(self->previous.data);
    memory_free(self->shifts);
    memory_free(self->sums);
    memory_free(self->inertias);
    return status;
}

/* A centre's mean takes the place of its first limbs, which it no longer needs. */
static void update_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const lloyd *self = context;
    const pass_header *header = &self->header;
    i64 d = header->d;
    for (i64 centre = first; centre < end; centre++) {
        i64 *sums = self->sums + cluster_sum_count(centre, d, header->format);
        double weight = exact_round(sums + d, d + 1, header->format);
        for (i64 axis = 0; weight > 0 && axis < d; axis++) {
            double mean = exact_mean(exact_round(sums + axis, d + 1, header->format), weight, TYPE_FLOAT64);
            memcpy(sums + axis, &mean, sizeof mean);
        }
        bool is_full = weight > 0 && kmeans_store_centre(header, (double *)sums, &self->centres, centre);
        self->shifts[centre] = is_full ? kmeans_shift(&self->previous, centre, &self->centres, centre) : SHIFT_OF_EMPTY;
    }
}

nmst_status lloyd_step(lloyd *self) {
    if (self->is_held) {
        const void *centres = self->is_current ? self->centres.data : NULL;
        self->is_current = false;
        return ask(self, PASS_STEP, centres, self->shifts);
    }
    TRY(ask(self, PASS_SUMS, self->centres.data, self->sums));
    memcpy(self->previous.data, self->centres.data, (size_t)array_bytes(&self->centres));
    call *owner = self->task->owner;
    return pool_run(owner, owner->threads, self->centres.rows, divide_up(UPDATE_STEP_VALUES, self->header.d),
                    update_task, self);
}

static nmst_status catch_up(lloyd *self) {
    bool was_current = self->is_current;
    self->is_current = true;
    return was_current ? NMST_OK : ask(self, PASS_CENTRES, NULL, self->centres.data);
}

/* Follows a step. If no row moves, no centre does. So the shifts alone decide when to stop, and no source need remember
 * labels. */
static nmst_status review_cloud(lloyd *self, i64 cloud) {
    pass_header header = self->header;
    double *shifts = self->shifts + cloud * header.k;
    header.cloud = cloud;
    header.count = 0;
    for (i64 centre = 0; centre < header.k; centre++) {
        header.count += shifts[centre] == SHIFT_OF_EMPTY;
    }
    if (header.count) {
        TRY(catch_up(self));
        nmst_array own = array_rows(&self->centres, cloud * header.k, header.k);
        TRY(kmeans_refill(self->task, header, self->previous.data, &own, shifts));
    }
    double total = 0;
    for (i64 centre = 0; centre < header.k; centre++) {
        total += shifts[centre];
    }
    self->runs[cloud].iterations++;
    self->is_resting[cloud] = total <= self->runs[cloud].tolerance;
    return NMST_OK;
}

static nmst_status tell_resting(lloyd *self) {
    i64 nothing = 0;
    return self->header.clouds > 1 ? ask(self, PASS_REST, self->is_resting, &nothing) : NMST_OK;
}

nmst_status lloyd_iterate(lloyd *self, i64 most_iterations) {
    i64 clouds = self->header.clouds;
    i64 running = clouds;
    for (i64 cloud = 0; cloud < clouds; cloud++) {
        self->runs[cloud].iterations = 0;
    }
    for (i64 done = 1; done <= most_iterations && running > 0; done++) {
        TRY(lloyd_step(self));
        i64 before = running;
        for (i64 cloud = 0; cloud < clouds; cloud++) {
            if (!self->is_resting[cloud]) {
                TRY(review_cloud(self, cloud));
                running -= self->is_resting[cloud];
            }
        }
        TRY(running < before ? tell_resting(self) : NMST_OK);
        TRY(call_report(self->task->owner, self->work_before < 0 ? 0 : self->work_before + done));
    }
    memset(self->is_resting, 0, (size_t)clouds);
    return running < clouds ? tell_resting(self) : NMST_OK;
}

nmst_status lloyd_conclude(lloyd *self, pass_kind kind, void *result) {
    TRY(ask(self, kind, self->is_current ? self->centres.data : NULL, result));
    return catch_up(self);
}

nmst_status lloyd_finish(lloyd *self, bool wants_labels) {
    self->header.wants_labels = wants_labels;
    TRY(lloyd_conclude(self, PASS_FINISH, self->inertias));
    for (i64 cloud = 0; cloud < self->header.clouds; cloud++) {
        self->runs[cloud].inertia = exact_round(self->inertias + cloud * FULL_LIMBS, 1, exact_full_format());
    }
    return NMST_OK;
}
