/* The CPU's entry in the table of k-means, and its plain passes over rows and centres. */
#include "kmeans/cpu/state.h"

#include <string.h>

#include "base/atomic.h"
#include "base/pool.h"

enum {
    BLOCK_VALUES = 1024,
    STEP_VALUES = 1 << 16,
    CENTRE_STEP_VALUES = 1 << 11,
    NARROW_ZEROS = 29 /* at the end of a float32's mantissa, once it is a float64 */
};

typedef struct {
    const nmst_array *points;
    const nmst_array *weights;
    _Atomic i64 least; /* the high 32 bits of the least magnitude but 0, negated so that it too is a maximum */
    _Atomic i64 most;  /* the high 32 bits of the greatest */
} range_job;

/* Any low bit sets the last of the high ones, so that the smallest subnormal numbers differ from 0. */
static void widen(range_job *job, const double *terms, i64 count) {
    u32 least = 0;
    u32 most = 0;
    for (i64 i = 0; i < count; i++) {
        u64 bits = bits_of_double(terms[i]);
        u32 high = ((u32)(bits >> 32) & INT32_MAX) | ((u32)bits != 0);
        least = MAX(least, 0 - high);
        most = MAX(most, high);
    }
    atomic_raise(&job->least, least);
    atomic_raise(&job->most, most);
}

static void range_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    range_job *job = context;
    i64 d = job->points->columns;
    double terms[BLOCK_VALUES];
    for (i64 row = first; job->weights->data && row < end; row += BLOCK_VALUES) {
        array_read(job->weights, row, MIN(BLOCK_VALUES, end - row), terms);
        widen(job, terms, MIN(BLOCK_VALUES, end - row));
    }
    for (i64 start = first * d; start < end * d; start += BLOCK_VALUES) {
        i64 count = MIN(BLOCK_VALUES, end * d - start);
        array_read(job->points, start, count, terms);
        for (i64 i = 0, row = start / d; job->weights->data && i < count; row++) {
            double weight = weight_at(job->weights, row);
            for (i64 stop = MIN(count, (row + 1) * d - start); i < stop; i++) {
                terms[i] *= weight;
            }
        }
        widen(job, terms, count);
    }
}

/* From the extreme exponents alone, which vectorises. */
static nmst_status find_range(device *target, call *owner, const nmst_array *points, const nmst_array *weights,
                              exponent_range *range) {
    (void)target;
    range_job job = {.points = points, .weights = weights};
    TRY(pool_run(owner, owner->threads, points->rows, divide_up(STEP_VALUES, points->columns), range_task, &job));
    if (!weights->data) {
        *range = exact_widen(*range, 1);
    }
    if (job.most) {
        i32 lowest = exact_exponent((u64)(0 - (u32)job.least) << 32);
        lowest += weights->data || element_is_wide(points->type) ? 0 : NARROW_ZEROS;
        range->lowest = MIN(range->lowest, lowest);
        *range = exact_widen(*range, double_of_bits((u64)job.most << 32));
    }
    return NMST_OK;
}

static nmst_status gather(device *target, call *owner, const nmst_array *array, const i64 *rows, i64 count,
                          void *packed) {
    (void)target;
    i64 row_bytes = array->columns * element_size(array->type);
    for (i64 i = 0; i < count; i++) {
        TRY(array_pack(owner, array, rows[i] * array->columns, array->columns, (u8 *)packed + i * row_bytes));
    }
    return NMST_OK;
}

static nmst_status set_centres(clustering *state, const void *centres) {
    cpu_clustering *self = (cpu_clustering *)state;
    nmst_array given = nmst_host_array(centres, state->job.centre_type, state->job.k, self->d);
    array_read(&given, 0, array_size(&given), self->centres);
    return NMST_OK;
}

static nmst_status get_centres(clustering *state, void *centres) {
    const cpu_clustering *self = (cpu_clustering *)state;
    nmst_type type = state->job.centre_type;
    for (i64 i = 0; i < state->job.k * self->d; i++) {
        element_store_real((u8 *)centres + i * element_size(type), type, self->centres[i]);
    }
    return NMST_OK;
}

/* A pass, and where it writes. */
typedef struct {
    const cpu_clustering *state;
    void *out;
    i64 first;
} pass_job;

/* Moves a centre's sums from the other copies into the first. */
static const i64 *fold_sums(const cpu_clustering *self, i64 centre) {
    i64 count = cluster_sum_count(1, self->d, self->base.job.format);
    i64 *restrict total = sum_copy_at(self, 0).limbs + centre * count;
    for (int i = 1; i < self->copies; i++) {
        sum_copy copy = sum_copy_at(self, i);
        if (atomic_load_explicit(copy.flags + centre, memory_order_relaxed) == SUMS_CHANGED) {
            atomic_store_explicit(copy.flags + centre, SUMS_CLEAN, memory_order_relaxed);
            i64 *restrict limbs = copy.limbs + centre * count;
            for (i64 j = 0; j < count; j++) {
                total[j] += limbs[j];
                limbs[j] = 0;
            }
        }
    }
    return total;
}

static void update_task(void *context, i64 first, i64 end, int worker) {
    const pass_job *job = context;
    const cpu_clustering *self = job->state;
    sum_format format = self->base.job.format;
    i64 d = self->d;
    double *shifts = job->out;
    double *mean = worker_row(self, worker);
    for (i64 centre = first; centre < end; centre++) {
        const i64 *sums = fold_sums(self, centre);
        double weight = exact_round(sums + d, d + 1, format);
        shifts[centre] = SHIFT_OF_EMPTY;
        if (weight > 0) {
            double *current = self->centres + centre * d;
            bool differs = false;
            for (i64 axis = 0; axis < d; axis++) {
                mean[axis] = exact_mean(exact_round(sums + axis, d + 1, format), weight, self->base.job.centre_type);
                differs |= mean[axis] != current[axis];
            }
            shifts[centre] = exact_shift(self->filter->measure(wide_row(current), wide_row(mean), self->d), differs);
            memcpy(current, mean, (size_t)d * sizeof(double));
        }
    }
}

static void sums_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const pass_job *job = context;
    i64 count = cluster_sum_count(1, job->state->d, job->state->base.job.format);
    for (i64 centre = first; centre < end; centre++) {
        memcpy((i64 *)job->out + centre * count, fold_sums(job->state, centre), (size_t)count * sizeof(i64));
    }
}

static nmst_status over_centres(clustering *state, pool_task *task, void *out) {
    pass_job job = {(cpu_clustering *)state, out, 0};
    return pool_run(state->owner, job.state->workers, state->job.k, divide_up(CENTRE_STEP_VALUES, job.state->d), task,
                    &job);
}

static nmst_status update(clustering *state, double *shifts) {
    return over_centres(state, update_task, shifts);
}

static nmst_status read_sums(clustering *state, i64 *sums) {
    return over_centres(state, sums_task, sums);
}

static double own_distance(const cpu_clustering *self, i64 row, int worker) {
    row_view x = row_at(&self->base.job.points, row, worker_row(self, worker));
    return self->filter->measure(x, wide_row(self->centres + (i64)self->labels[row] * self->d), self->d);
}

static void distances_task(void *context, i64 first, i64 end, int worker) {
    const pass_job *job = context;
    for (i64 i = first; i < end; i++) {
        ((double *)job->out)[i] = own_distance(job->state, job->first + i, worker);
    }
}

static void inertia_task(void *context, i64 first, i64 end, int worker) {
    const cpu_clustering *self = ((pass_job *)context)->state;
    for (i64 row = first; row < end; row++) {
        double term = weight_at(&self->base.job.weights, row) * own_distance(self, row, worker);
        exact_add(worker_room(self, worker), 1, LOWEST_EXPONENT, term);
    }
}

static void labels_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const pass_job *job = context;
    nmst_array labels = *(const nmst_array *)job->out;
    for (i64 row = first; row < end; row++) {
        element_store_index(array_at(&labels, row, 0), labels.type, (u32)job->state->labels[row]);
    }
}

static nmst_status over_rows(clustering *state, i64 first, i64 count, pool_task *task, void *out) {
    pass_job job = {(cpu_clustering *)state, out, first};
    return pool_run(state->owner, job.state->workers, count, divide_up(STEP_VALUES, job.state->d), task, &job);
}

static nmst_status read_distances(clustering *state, i64 first, i64 count, double *distances, i32 *labels) {
    if (labels) {
        memcpy(labels, ((cpu_clustering *)state)->labels + first, (size_t)count * sizeof *labels);
    }
    return over_rows(state, first, count, distances_task, distances);
}

static nmst_status find_inertia(clustering *state, i64 *limbs) {
    const cpu_clustering *self = (cpu_clustering *)state;
    for (int worker = 0; worker < self->workers; worker++) {
        memset(worker_room(self, worker), 0, FULL_LIMBS * sizeof(i64));
    }
    TRY(over_rows(state, 0, state->job.points.rows, inertia_task, NULL));
    for (int j = 0; j < FULL_LIMBS; j++) {
        limbs[j] = 0;
        for (int worker = 0; worker < self->workers; worker++) {
            limbs[j] += ((const i64 *)worker_room(self, worker))[j];
        }
    }
    return NMST_OK;
}

static nmst_status write_labels(clustering *state, const nmst_array *labels) {
    nmst_array target = *labels;
    return over_rows(state, 0, labels->rows, labels_task, &target);
}

const cluster_engine cpu_cluster_engine = {.seconds = cpu_cluster_seconds,
                                           .range = find_range,
                                           .gather = gather,
                                           .cost = cpu_cluster_cost,
                                           .open = cpu_cluster_open,
                                           .close = cpu_cluster_close,
                                           .set_centres = set_centres,
                                           .get_centres = get_centres,
                                           .assign = cpu_cluster_assign,
                                           .update = update,
                                           .sums = read_sums,
                                           .distances = read_distances,
                                           .inertia = find_inertia,
                                           .labels = write_labels};
