/* The kernels of k-means, for one instruction set. */
#include "kmeans/cpu/across.h"
#include "kmeans/cpu/direct.h"
#include "kmeans/cpu/filter.h"
#include "kmeans/cpu/trials.h"

static i64 assign_to_one(const cpu_clustering *self, i64 first, i64 count, int worker) {
    if (self->has_labels) {
        return 0;
    }
    for (i64 row = first; row < first + count; row++) {
        self->labels[row] = NO_LABEL;
        relabel(self, row, 0, worker);
    }
    return count;
}

static i64 assign_unfiltered(const cpu_clustering *self, i64 first, i64 count, int worker) {
    if (self->base.job.k == 1) {
        return assign_to_one(self, first, count, worker);
    }
    return WITH_AXES(self->d, assign_directly, self, first, count, worker);
}

static assign_counts assign(const cpu_clustering *self, i64 first, i64 count, int worker) {
    if (self->is_across) {
        return assign_across(self, first, count, worker);
    }
    return self->has_filter ? assign_filtered(self, first, count, worker)
                            : (assign_counts){.moved = assign_unfiltered(self, first, count, worker)};
}

const cluster_kernels ISA_TABLE(clusters) = {assign, measure_all, try_tile, lower_tile};
