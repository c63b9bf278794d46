#include "kmeans/refine.h"

#include <string.h>

#include "base/memory.h"
#include "kmeans/centres.h"
#include "kmeans/merge.h"

#define LEAST_GAIN 1e-4   /* of the inertia, for a breath to count as a success */
#define SPLIT_WIDTH 0.125 /* of a cluster's spread along one axis */

enum {
    FEWEST_MOVED = 4, /* in the first breath */
    CENTRES_PER_MOVED = 6,
    MOST_BREATHS = 16,
    GROWN_ITERATIONS = 8,
    SHRUNK_ITERATIONS = 16
};

typedef struct {
    lloyd *run;
    lloyd grown;
    nmst_array best;
    double least; /* the inertia of `best` */
    u64 stream;
    ranking *worst; /* the clusters of `best` with the most inertia, in order */
    i64 *tallies;
    double *weights;
    double *row;
} refiner;

static i64 most_moved(i64 k) {
    return MIN(k / 2, MAX(FEWEST_MOVED, k / CENTRES_PER_MOVED));
}

static pass_header grown_by(pass_header shape, i64 count) {
    shape.kind = PASS_TALLY;
    shape.k += count;
    return shape;
}

static ranking_rule worst_rule(i64 k) {
    return (ranking_rule){most_moved(k), false};
}

i64 kmeans_refine_bytes(const pass_header *shape) {
    pass_header most = grown_by(*shape, most_moved(shape->k));
    most.format = exact_full_format();
    return pass_centre_bytes(shape) + lloyd_bytes(&most) + pass_result_bytes(&most) +
           ranking_bytes(worst_rule(shape->k)) + (most.k + most.d) * (i64)sizeof(double) + kmeans_merge_bytes(&most);
}

/* Fills the tallies and the weights, and finds the inertia. */
static nmst_status weigh(refiner *self, lloyd *run, double *inertia) {
    i64 limbs[FULL_LIMBS] = {0};
    TRY(lloyd_conclude(run, PASS_TALLY, self->tallies));
    for (i64 centre = 0; centre < run->header.k; centre++) {
        const i64 *own = self->tallies + centre * pass_tally_limbs(&run->header);
        self->weights[centre] = exact_round(own + FULL_LIMBS, 1, run->header.format);
        for (int limb = 0; limb < FULL_LIMBS; limb++) {
            limbs[limb] += own[limb];
        }
    }
    *inertia = exact_round(limbs, 1, exact_full_format());
    return NMST_OK;
}

/* Takes the centres that were just weighed as the best. */
static void keep(refiner *self, double inertia) {
    const pass_header *header = &self->run->header;
    self->least = inertia;
    memcpy(self->best.data, self->run->centres.data, (size_t)array_bytes(&self->best));
    *self->worst = (ranking){0};
    for (i64 centre = 0; centre < header->k; centre++) {
        double error = exact_round(self->tallies + centre * pass_tally_limbs(header), 1, exact_full_format());
        if (error > 0) {
            ranking_offer(self->worst, worst_rule(header->k), (ranked_row){error, self->weights[centre], centre});
        }
    }
    ranking_settle(self->worst, worst_rule(header->k));
}

/* Puts a centre a little to one side of where the cluster's was, in a direction that the stream decides. */
static void place_half(const refiner *self, ranked_row cluster, u64 stream, double side, i64 centre) {
    const pass_header *header = &self->grown.header;
    double width = side * SPLIT_WIDTH * sqrt(cluster.key / cluster.weight / (double)header->d);
    for (i64 axis = 0; axis < header->d; axis++) {
        self->row[axis] = value_at(&self->best, cluster.row, axis) + width * (2 * random_draw(stream, axis) - 1);
    }
    kmeans_copy_row(&self->best, cluster.row, &self->grown.centres, centre);
    kmeans_store_centre(header, self->row, &self->grown.centres, centre);
}

/* Leaves k centres in the run, of which about `count` have moved. */
static nmst_status grow_and_shrink(refiner *self, i64 breath, i64 count) {
    lloyd *grown = &self->grown;
    const kmeans_task *task = grown->task;
    i64 k = self->best.rows;
    double inertia = 0;
    TRY(lloyd_open(grown, true));
    grown->runs->tolerance = self->run->runs->tolerance;
    memcpy(grown->centres.data, self->best.data, (size_t)array_bytes(&self->best));
    for (i64 i = 0; i < count; i++) {
        ranked_row cluster = self->worst->rows[i];
        u64 stream = random_bits(random_bits(self->stream, (u64)breath), (u64)i);
        place_half(self, cluster, stream, -1, cluster.row);
        place_half(self, cluster, stream, 1, k + i);
    }
    TRY(lloyd_iterate(grown, MIN(task->options.max_iter, GROWN_ITERATIONS)));
    TRY(weigh(self, grown, &inertia));
    TRY(kmeans_merge(task, &grown->centres, self->weights, k));
    memcpy(self->run->centres.data, grown->centres.data, (size_t)array_bytes(&self->best));
    return NMST_OK;
}

static nmst_status breathe(refiner *self, i64 breath, i64 count, double *inertia) {
    lloyd *run = self->run;
    self->grown = (lloyd){.task = run->task, .header = grown_by(run->header, count), .work_before = -1};
    lloyd_pause(run);
    TRY(lloyd_close(&self->grown, grow_and_shrink(self, breath, count)));
    TRY(lloyd_hold(run));
    TRY(lloyd_iterate(run, MIN(run->task->options.max_iter, SHRUNK_ITERATIONS)));
    return weigh(self, run, inertia);
}

/* Each failure halves the number of centres that move. */
static nmst_status refine(refiner *self) {
    lloyd *run = self->run;
    i64 work_before = run->work_before;
    double plain = 0;
    run->work_before = -1;
    TRY(weigh(self, run, &plain));
    keep(self, plain);
    i64 count = isinf(plain) ? 0 : self->worst->count;
    for (i64 breath = 0; count > 0 && breath < MOST_BREATHS; breath++) {
        double inertia = 0;
        TRY(breathe(self, breath, count, &inertia));
        count = inertia < self->least * (1 - LEAST_GAIN) ? count : count / 2;
        if (inertia < self->least) {
            keep(self, inertia);
        }
        count = MIN(count, self->worst->count);
    }
    memcpy(run->centres.data, self->best.data, (size_t)array_bytes(&self->best));
    run->work_before = work_before;
    return self->least < plain ? lloyd_iterate(run, run->task->options.max_iter) : NMST_OK;
}

nmst_status kmeans_refine(lloyd *run) {
    i64 k = run->header.k;
    if (k < 2) {
        return NMST_OK;
    }
    pass_header most = grown_by(run->header, most_moved(k));
    refiner self = {.run = run,
                    .best = array_packed(&run->centres, memory_allocate(array_bytes(&run->centres)), NMST_HOST),
                    .stream = random_bits(run->task->options.seed, STREAM_OF_REFINEMENT),
                    .worst = memory_allocate(ranking_bytes(worst_rule(k))),
                    .tallies = memory_allocate(pass_result_bytes(&most)),
                    .weights = memory_allocate(most.k * (i64)sizeof(double)),
                    .row = memory_allocate(most.d * (i64)sizeof(double))};
    bool has_room = self.best.data && self.worst && self.tallies && self.weights && self.row;
    nmst_status status = has_room ? refine(&self) : NMST_ERROR_MEMORY;
    memory_free(self.best.data);
    memory_free(self.worst);
    memory_free(self.tallies);
    memory_free(self.weights);
    memory_free(self.row);
    return status;
}
