/* The second half of a search by selection. A team of threads reads the leaves that tally.cl noted for one query, gives
 * the points within the bound their reference distances, and sorts them by buckets. A query that the walk gave up, or
 * that has too many candidates, is listed as a failure. */
#include "search/gpu/tree/grades.h"

/* A team, its query, and its part of the shared memory. */
typedef struct {
    u32 lane;
    u32 size;
    query_point query;
    best_list list;      /* its indices are first the candidates' positions */
    IN_LOCAL u16 *turns; /* of each candidate within its bucket; and then, the candidate of each rank */
    IN_LOCAL u16 *members;
    IN_LOCAL u32 *starts; /* of the buckets, which first count their members */
    IN_LOCAL u32 *sums;
    IN_LOCAL u32 *listed;
    IN_LOCAL u32 *leaf_count;
    float least;
    float per_distance; /* buckets */
} team;

/* A team within one warp need not wait for the others. */
INLINE void team_sync(selection_arguments job) {
#ifdef __CUDACC__
    if (1U << job.team_bits <= WARP_SIZE) {
        warp_sync();
        return;
    }
#endif
    (void)job;
    group_sync();
}

INLINE team team_open(selection_arguments job, IN_LOCAL u64 *memory) {
    team self;
    self.size = 1U << job.team_bits;
    self.lane = thread_number() & (self.size - 1);
    memory += (thread_number() >> job.team_bits) * (team_words(job) / 2);
    self.list = best_start(job.search, memory, (IN_LOCAL u32 *)(memory + job.capacity), 1);
    self.turns = (IN_LOCAL u16 *)(self.list.indices + job.capacity);
    self.members = self.turns + job.capacity;
    self.starts = (IN_LOCAL u32 *)(self.members + job.capacity);
    self.sums = self.starts + job.buckets + 1;
    self.listed = self.sums + self.size;
    self.leaf_count = self.listed + 1;
    NO_UNROLL
    for (u32 bucket = self.lane; bucket < job.buckets; bucket += self.size) {
        self.starts[bucket] = 0;
    }
    if (self.lane == 0) {
        *self.listed = *self.leaf_count = 0;
    }
    return self;
}

/* It never falls as the distance rises. */
INLINE u32 bucket_of(const team *self, selection_arguments job, u64 key) {
    float place = (rough_of(&self->query, metric_of_key(key)) - self->least) * self->per_distance;
    return (u32)fmin(fmax(place, 0.0F), (float)(job.buckets - 1));
}

/* Copies the notes that the final bound reaches to where the keys will be. */
INLINE void fetch_leaves(const team *self, selection_arguments job, walk_result found,
                         GLOBAL const graded_box *leaves) {
    NO_UNROLL
    for (u32 i = self->lane; found.leaf_count != NO_INDEX && i < found.leaf_count; i += self->size) {
        graded_box leaf = leaves[(i64)i * job.search.query_count];
        if (leaf.grade <= (found.reject | COUNT_BITS)) {
            u32 slot = atomic_add(self->leaf_count, 1U);
            self->list.distances[MIN(slot, job.capacity - 1)] = (u64)leaf.child << 32 | (leaf.grade & COUNT_BITS);
        }
    }
}

/* LEAF_THREADS threads read a leaf. They go past its end, for which the points are padded. */
INLINE void list_candidates(const team *self, selection_arguments job, u32 reject) {
    int quads = query_quads(&self->query);
    u32 first = self->lane % LEAF_THREADS;
    u32 leaf_count = MIN(*self->leaf_count, job.capacity);
    NO_UNROLL
    for (u32 i = self->lane / LEAF_THREADS; i < leaf_count; i += self->size / LEAF_THREADS) {
        graded_box leaf = {(u32)self->list.distances[i], (u32)(self->list.distances[i] >> 32)};
        GLOBAL const quad *own = point_at(&self->query, leaf.child + first);
        u32 passed = 0;
        UNROLL
        for (u32 step = 0; step < LEAF_POINTS; step += LEAF_THREADS) {
            passed |= grade_of(sight(&self->query, own + step * quads, TO_POINT).rough) <= reject ? 1U << step : 0;
        }
        passed &= 0xFFFFFFFFU >> (LEAF_POINTS - leaf.grade) >> first;
        u32 count = (u32)count_ones(passed);
        /* What overflows goes to the turns, which lie next and are then not needed. */
        u32 listed = atomic_add(self->listed, count);
        IN_LOCAL u32 *slot = self->list.indices + MIN(listed, job.capacity);
        UNROLL
        for (u32 step = 0; step < LEAF_POINTS; step += LEAF_THREADS) {
            if (passed & 1U << step) {
                *slot++ = leaf.child + first + step;
            }
        }
    }
}

/* What cannot be an answer becomes the list's bound, which sorts last. */
INLINE void measure_candidates(const team *self, selection_arguments job, u32 count) {
    u32 own_index = own_index_of(job.search, query_row(&self->query));
    NO_UNROLL
    for (u32 i = self->lane; i < count; i += self->size) {
        GLOBAL const quad *point = point_at(&self->query, self->list.indices[i]);
        neighbor item = {exact_distance(&self->query, point, TO_POINT), record_tag(point, query_quads(&self->query))};
        item = item.index != own_index && neighbor_precedes(item, self->list.bound) ? item : self->list.bound;
        heap_set(&self->list, i, item);
        u32 bucket = bucket_of(self, job, item.distance);
        self->turns[i] = (u16)atomic_add(self->starts + bucket, 1U);
    }
}

/* Turns the buckets' counts into their starts. Each thread takes a strip of them. */
INLINE void sum_buckets(const team *self, selection_arguments job) {
    u32 length = job.buckets >> job.team_bits;
    IN_LOCAL u32 *strip = self->starts + self->lane * length;
    u32 sum = 0;
    NO_UNROLL
    for (u32 i = 0; i < length; i++) {
        sum += strip[i];
    }
    self->sums[self->lane] = sum;
    team_sync(job);
    sum = 0;
    NO_UNROLL
    for (u32 lane = 0; lane < self->lane; lane++) {
        sum += self->sums[lane];
    }
    NO_UNROLL
    for (u32 i = 0; i < length; i++) {
        u32 own = strip[i];
        strip[i] = sum;
        sum += own;
    }
    if (self->lane == self->size - 1) {
        strip[length] = sum;
    }
}

/* A candidate's rank is its bucket's start, and the members that precede it. Those with no index keep their turns. */
INLINE void rank_candidates(const team *self, selection_arguments job, u32 count) {
    NO_UNROLL
    for (u32 turn = self->lane; turn < count; turn += self->size) {
        u32 i = self->members[turn];
        neighbor item = heap_get(&self->list, i);
        u32 bucket = bucket_of(self, job, item.distance);
        u32 rank = self->starts[bucket];
        u32 first = rank;
        u32 end = self->starts[bucket + 1];
        u32 equals = 0;
        NO_UNROLL
        for (u32 other = first; other < end; other++) {
            u64 distance = self->list.distances[self->members[other]];
            rank += distance < item.distance;
            equals += distance == item.distance;
        }
        NO_UNROLL
        for (u32 other = first; equals > 1 && other < end; other++) {
            neighbor rival = heap_get(&self->list, self->members[other]);
            rank += rival.distance == item.distance && reference_precedes(rival.index, other, item.index, turn);
        }
        self->turns[rank] = (u16)i;
    }
}

KERNEL(GATHER_GROUP)
gather_neighbors(selection_arguments job, RECORD_PARAMETERS, GLOBAL const graded_box *RESTRICT leaves,
                 GLOBAL const walk_result *RESTRICT results, GLOBAL u32 *failure_count, GLOBAL u32 *RESTRICT failures,
                 GLOBAL u8 *RESTRICT distances, GLOBAL u8 *RESTRICT indices SIZED_LOCAL_PARAMETER) {
    search_arguments search = job.search;
    i64 wanted = item_number() >> job.team_bits;
    u32 position = (u32)MIN(wanted, (i64)search.query_count - 1);
    walk_result found = results[position];
    team self = team_open(job, sized_local);
    self.query = query_load(search, RECORD_ARGUMENTS, found.record);
    self.least = rough_of_grade(MIN(found.least, found.reject));
    self.per_distance = (float)job.buckets / (rough_of_grade(found.reject) - self.least + FLT_MIN);
    team_sync(job);
    fetch_leaves(&self, job, found, leaves + position);
    team_sync(job);
    list_candidates(&self, job, found.reject);
    team_sync(job);
    bool has_failed = found.leaf_count == NO_INDEX || MAX(*self.listed, *self.leaf_count) > job.capacity;
    u32 count = has_failed ? 0 : *self.listed;
    measure_candidates(&self, job, count);
    team_sync(job);
    sum_buckets(&self, job);
    team_sync(job);
    NO_UNROLL
    for (u32 i = self.lane; i < count; i += self.size) {
        self.members[self.starts[bucket_of(&self, job, self.list.distances[i])] + self.turns[i]] = (u16)i;
    }
    team_sync(job);
    rank_candidates(&self, job, count);
    team_sync(job);
    if (wanted == position && has_failed && self.lane == 0) {
        failures[atomic_add(failure_count, 1U)] = found.record;
    }
    NO_UNROLL
    for (i64 rank = self.lane; wanted == position && !has_failed && rank < search.columns; rank += self.size) {
        neighbor item = rank < MIN(count, search.k) ? heap_get(&self.list, self.turns[rank]) : self.list.bound;
        write_neighbor(search, distances, indices, query_row(&self.query), rank, item);
    }
}
