/* The host's side of few.cl, tally.cl and gather.cl. */
#include "search/gpu/tree/selection.h"

#include <stdio.h>

#include "search/gpu/tree/arguments.h"

#define BALL_GROWTH 1.1 /* for each dimension, from one bin of the histogram and from chance */

enum {
    FEWEST_NEIGHBORS = 12, /* with fewer, a heap is as fast as a tally */
    MOST_CANDIDATES = 1 << 13,
    MOST_AXES = 4 * MOST_HELD_QUADS - 1,
    NEIGHBORS_PER_FIRST_LEAF = 12,
    LATER_LEAVES = 4
};

/* The registers of the least program of few.cl that serves this search, or 0. For k = 1, search.cl is faster. */
static int slots_of(const gpu_search *self) {
    static const u32 sizes[] = {6, 17};
    const search_arguments *arguments = &self->arguments;
    bool may = !self->periods && arguments->quads == 1 && arguments->columns == arguments->k && arguments->k > 1;
    for (size_t i = 0; may && i < sizeof sizes / sizeof *sizes; i++) {
        if (arguments->k < sizes[i]) {
            return (int)sizes[i];
        }
    }
    return 0;
}

/* The threads that finish one query, as a power of two. */
static int team_bits_of(const gpu_search *self, u32 k) {
    if (slots_of(self)) {
        return bit_length(k - 1);
    }
    int bits = bit_length((k - 1) / (k <= WARP_SIZE ? 2 : 4));
    return MIN(MAX(bits, bit_length(LEAF_THREADS - 1)), bit_length(GATHER_GROUP - 1));
}

static selection_arguments job_of(const gpu_search *self) {
    i64 k = MIN(self->arguments.k, MOST_CANDIDATES);
    i64 d = MIN(self->arguments.d, MOST_AXES);
    int team_bits = team_bits_of(self, (u32)k);
    i64 capacity = 4 * (divide_up((i64)((double)k * pow(BALL_GROWTH, (double)d)), 4) + d + 1);
    i64 leaves = 16 + (d <= 3 ? k / 3 : k * d / 4);
    return (selection_arguments){.first_leaves = (u32)MIN(1 + k / NEIGHBORS_PER_FIRST_LEAF, MOST_FOUND_LEAVES),
                                 .later_leaves = LATER_LEAVES,
                                 .most_leaves = (u32)MIN(leaves, 2 * capacity),
                                 .capacity = (u32)capacity,
                                 .buckets = (u32)(divide_up(k, 1 << team_bits) << team_bits),
                                 .team_bits = (u32)team_bits};
}

static i64 local_bytes(selection_arguments job) {
    return (GATHER_GROUP >> job.team_bits) * (i64)team_words(job) * (i64)sizeof(u32);
}

static bool tallies(const gpu_search *self) {
    const search_arguments *arguments = &self->arguments;
    selection_arguments job = job_of(self);
    return arguments->k >= FEWEST_NEIGHBORS && job.capacity <= MOST_CANDIDATES &&
           arguments->quads <= (self->periods ? 1 : MOST_HELD_QUADS) &&
           local_bytes(job) <= self->shared.device->facts.local_bytes - SPARE_LOCAL_BYTES;
}

bool gpu_selects(const gpu_search *self) {
    return !collects_balls(self) && !self->mask && (slots_of(self) || tallies(self));
}

i64 gpu_selection_row_bytes(const gpu_search *self) {
    size_t notes = slots_of(self) ? 0 : job_of(self).most_leaves * sizeof(graded_box) + sizeof(walk_result);
    return (i64)(notes + sizeof(u32));
}

static const char *program_of(const gpu_search *self, const char *step, int shape, char *name) {
    const char *width = self->arguments.wide ? "wide" : "narrow";
    snprintf(name, NAME_BYTES, self->periods ? "tree_%s_%s_periodic_%d" : "tree_%s_%s_%d", step, width, shape);
    return name;
}

void gpu_selection_launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    gpu_queue *work = &flight->work;
    selection_arguments job = job_of(self);
    job.search = flight->arguments;
    i64 count = flight->batch.count;
    flight->failures = queue_allocate(work, count * (i64)sizeof(u32));
    flight->failure_count = queue_allocate(work, sizeof(u32));
    queue_fill(work, flight->failure_count, 0, 1);
    char program[NAME_BYTES];
    if (slots_of(self)) {
        kernel_call few = {program_of(self, "few", slots_of(self), program), "find_few", count, WALK_GROUP, 0};
        LAUNCH(work, few, job, WALK_BUFFERS(self, built, flight), flight->failure_count, flight->failures,
               flight->distances.buffer, flight->indices.buffer);
        return;
    }
    void *leaves = queue_allocate(work, count * job.most_leaves * (i64)sizeof(graded_box));
    void *results = queue_allocate(work, count * (i64)sizeof(walk_result));
    kernel_call tally = {program_of(self, "tally", job.search.quads, program), "tally_leaves", count, WALK_GROUP, 0};
    LAUNCH(work, tally, job, WALK_BUFFERS(self, built, flight), leaves, results);
    kernel_call teams = {program_of(self, "gather", job.search.quads, program), "gather_neighbors",
                         count << job.team_bits, GATHER_GROUP, (size_t)local_bytes(job)};
    LAUNCH(work, teams, job, RECORD_BUFFERS(self, built, flight), leaves, results, flight->failure_count,
           flight->failures, flight->distances.buffer, flight->indices.buffer);
}
