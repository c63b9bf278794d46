#include "kmeans/loop.h"

#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "kmeans/centres.h"
#include "kmeans/start.h"

enum {
    UPDATE_STEP_VALUES = 1 << 13,
    LOOP_BYTES_PER_CENTRE = 96, /* a shift, and a ranking's rows with their numbers */
    LOOP_SMALL_BYTES = 2048,
    OVERFLOW_MARGIN = 64 /* bits */
};

typedef struct {
    const kmeans_task *task;
    pass_header header;
    double tolerance; /* on the sum of the squared shifts */
    bool is_held;
    bool is_current;     /* `centres` is up to date; otherwise only the source's are */
    nmst_array previous; /* `centres` follows it in memory */
    nmst_array centres;
    double *shifts;
    i64 *sums;
} loop;

/* Three sets of centres, and the rows that empty ones take. */
i64 kmeans_loop_bytes(const pass_header *shape) {
    return 4 * pass_centre_bytes(shape) + shape->k * LOOP_BYTES_PER_CENTRE + LOOP_SMALL_BYTES;
}

static nmst_status ask(loop *self, pass_kind kind, const void *payload, void *result) {
    self->header.kind = kind;
    return kmeans_ask(self->task, &self->header, payload, result);
}

static nmst_status find_format(loop *self) {
    pass_range found;
    TRY(ask(self, PASS_RANGE, NULL, &found));
    self->header.format = exact_format(found.range);
    return NMST_OK;
}

/* Also makes room for the sums, unless the source holds them. */
static nmst_status allocate(loop *self) {
    pass_header sums = self->header;
    sums.kind = PASS_SUMS;
    i64 bytes = pass_centre_bytes(&sums);
    self->previous = nmst_host_array(memory_allocate(2 * bytes), sums.centre_type, sums.k, sums.d);
    self->shifts = memory_allocate(sums.k * (i64)sizeof(double));
    self->sums = self->is_held ? NULL : memory_allocate(pass_result_bytes(&sums));
    if (!self->previous.data || !self->shifts || (!self->is_held && !self->sums)) {
        return NMST_ERROR_MEMORY;
    }
    self->centres = array_packed(&self->previous, (u8 *)self->previous.data + bytes, NMST_HOST);
    self->is_current = true;
    return NMST_OK;
}

static nmst_status release(loop *self, nmst_status status) {
    memory_free(self->previous.data);
    memory_free(self->shifts);
    memory_free(self->sums);
    return status;
}

static void update_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const loop *self = context;
    const pass_header *header = &self->header;
    i64 d = header->d;
    for (i64 centre = first; centre < end; centre++) {
        const i64 *sums = self->sums + cluster_sum_count(centre, d, header->format);
        double weight = exact_round(sums + d, d + 1, header->format);
        for (i64 axis = 0; weight > 0 && axis < d; axis++) {
            double mean = exact_mean(exact_round(sums + axis, d + 1, header->format), weight, header->centre_type);
            element_store_real(array_at(&self->centres, centre, axis), header->centre_type, mean);
        }
        self->shifts[centre] =
            weight > 0 ? kmeans_shift(&self->previous, centre, &self->centres, centre) : SHIFT_OF_EMPTY;
    }
}

/* An assignment and an update. */
static nmst_status step(loop *self) {
    if (self->is_held) {
        const void *centres = self->is_current ? self->centres.data : NULL;
        self->is_current = false;
        return ask(self, PASS_STEP, centres, self->shifts);
    }
    TRY(ask(self, PASS_SUMS, self->centres.data, self->sums));
    memcpy(self->previous.data, self->centres.data, (size_t)array_bytes(&self->centres));
    call *owner = self->task->owner;
    return pool_run(owner, owner->threads, self->header.k, divide_up(UPDATE_STEP_VALUES, self->header.d), update_task,
                    self);
}

static nmst_status catch_up(loop *self) {
    bool was_current = self->is_current;
    self->is_current = true;
    return was_current ? NMST_OK : ask(self, PASS_CENTRES, NULL, self->centres.data);
}

/* The mean variance of the columns is the inertia of one unweighted cluster, over n·d. */
static nmst_status mean_variance(loop *self, double *variance) {
    i64 limbs[FULL_LIMBS];
    TRY(allocate(self));
    memset(self->centres.data, 0, (size_t)array_bytes(&self->centres));
    TRY(step(self));
    TRY(ask(self, PASS_FINISH, self->centres.data, limbs));
    double values = (double)self->task->n * (double)self->header.d;
    *variance = exact_round(limbs, 1, exact_full_format()) / values;
    if (isinf(*variance)) {
        sum_format lowered = {LOWEST_EXPONENT - OVERFLOW_MARGIN, FULL_LIMBS};
        *variance = ldexp(exact_round(limbs, 1, lowered) / values, OVERFLOW_MARGIN);
    }
    return NMST_OK;
}

static nmst_status find_tolerance(loop *self) {
    const nmst_kmeans_options *options = &self->task->options;
    if (options->tol == 0 || options->max_iter < 2) {
        return NMST_OK;
    }
    loop whole = {.task = self->task, .header = self->header};
    whole.header.k = 1;
    whole.header.centre_type = NMST_FLOAT64;
    whole.header.is_weighted = false;
    if (self->header.is_weighted) {
        TRY(find_format(&whole));
    }
    double variance = 0;
    TRY(release(&whole, mean_variance(&whole, &variance)));
    self->tolerance = options->tol * variance;
    return NMST_OK;
}

/* If no row moves, no centre does. So the shifts alone decide when to stop, and no source need remember labels. */
static nmst_status iterate(loop *self, i64 work_before, i64 *iterations) {
    i64 k = self->header.k;
    for (*iterations = 0; *iterations < self->task->options.max_iter;) {
        TRY(step(self));
        self->header.count = 0;
        for (i64 centre = 0; centre < k; centre++) {
            self->header.count += self->shifts[centre] == SHIFT_OF_EMPTY;
        }
        if (self->header.count) {
            TRY(catch_up(self));
            TRY(kmeans_refill(self->task, self->header, self->previous.data, self->shifts));
        }
        double total = 0;
        for (i64 centre = 0; centre < k; centre++) {
            total += self->shifts[centre];
        }
        TRY(call_report(self->task->owner, work_before + ++*iterations));
        if (total <= self->tolerance) {
            break;
        }
    }
    return NMST_OK;
}

static nmst_status run_all(loop *self, void *centres, nmst_kmeans_result *best) {
    const kmeans_task *task = self->task;
    i64 runs = task->options.init ? 1 : MIN(task->options.n_init, INT32_MAX);
    i64 work = MIN(task->options.max_iter, INT32_MAX) + 1;
    call_expect(task->owner, runs * work);
    TRY(find_format(self));
    TRY(find_tolerance(self));
    i64 is_held = 0;
    TRY(ask(self, PASS_HOLD, NULL, &is_held));
    self->is_held = is_held;
    TRY(allocate(self));
    i64 limbs[FULL_LIMBS];
    bool has_labels = false;
    for (i64 run = 0; run < runs; run++) {
        i64 iterations = 0;
        TRY(kmeans_start(task, run, &self->centres));
        TRY(iterate(self, run * work, &iterations));
        self->header.wants_labels = run == runs - 1;
        TRY(ask(self, PASS_FINISH, self->is_current ? self->centres.data : NULL, limbs));
        TRY(catch_up(self));
        double inertia = exact_round(limbs, 1, exact_full_format());
        if (run == 0 || inertia < best->inertia) {
            memcpy(centres, self->centres.data, (size_t)array_bytes(&self->centres));
            best->inertia = inertia;
            best->n_iter = iterations;
            has_labels = self->header.wants_labels;
        }
    }
    if (!has_labels) {
        TRY(ask(self, PASS_FINISH, centres, limbs));
    }
    nmst_array chosen = array_packed(&self->centres, centres, NMST_HOST);
    TRY(kmeans_count_distinct(&chosen, &best->n_distinct));
    return call_report(task->owner, runs * work);
}

nmst_status kmeans_loop(const kmeans_task *task, void *centres, nmst_kmeans_result *result) {
    loop self = {.task = task, .header = task->shape};
    return release(&self, run_all(&self, centres, result));
}
