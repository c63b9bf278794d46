/* The first half of a search by selection: a thread walks the tree for one query, with no heap. It only counts rough
 * distances in a histogram, whose k-th entry bounds the walk, and notes the leaves within that bound for gather.cl.
 *
 * It gives up where the histogram cannot separate the points, as with many copies of one. */
#include "search/gpu/tree/rough_walk.h"

#define BINS 32
#define WINDOW (OCTAVE / 6 * BINS) /* the most grades that the bins span */
#define NARROWEST_WINDOW (4 * BINS)
#define MOST_WINDOWS 6
#define MOST_IN_A_BIN (0xFFFF - LEAF_POINTS)

#ifdef __CUDACC__ /* OpenCL has these built in */
#define mul_hi __umulhi
#define sub_sat(a, b) (MAX(a, b) - (b))
#endif

/* Bin 0 also holds all that lies below the window. The bin above the top takes what is not counted, which saves a
 * branch. */
struct collector {
    IN_LOCAL u16 *bins; /* WALK_GROUP apart */
    GLOBAL graded_box *leaves;
    u32 stride; /* of the leaves */
    u32 most_leaves;
    u32 wanted;
    u32 least; /* of all the grades */
    u32 leaf_count;
    u32 low;
    u32 per_grade; /* bins, times 2^32 */
    u32 width;     /* at least a bin's */
    u32 top;       /* the bins above it are not needed */
    u32 total;     /* in the others */
};

/* No point that is counted has a higher grade. */
INLINE u32 edge_of(const collector *self) {
    return self->low + (self->top + 1) * self->width;
}

INLINE void follow_top(const collector *self, walker *walk) {
    walk->reject = MIN(reject_for(&walk->query, edge_of(self)), walk->limit);
}

INLINE void open_window(collector *self, walker *walk, u32 high, u32 span) {
    span = MIN(MAX(span, NARROWEST_WINDOW), WINDOW);
    self->low = sub_sat(high, span);
    self->per_grade = 0xFFFFFFFFU / (span / BINS + 1);
    self->width = 0xFFFFFFFFU / self->per_grade + 1;
    self->top = BINS - 1;
    self->total = 0;
    self->leaf_count = 0;
    UNROLL
    for (u32 bin = 0; bin < BINS; bin++) {
        self->bins[bin * WALK_GROUP] = 0;
    }
    follow_top(self, walk);
}

/* A full list first drops the leaves that the bound has since left behind. */
INLINE void note_leaf(collector *self, walker *walk, graded_box leaf) {
    if (self->leaf_count == self->most_leaves) {
        self->leaf_count = 0;
        NO_UNROLL
        for (u32 i = 0; i < self->most_leaves; i++) {
            graded_box earlier = self->leaves[(i64)i * self->stride];
            if (is_reached(walk, earlier)) {
                self->leaves[(i64)self->leaf_count++ * self->stride] = earlier;
            }
        }
        walk->has_failed |= self->leaf_count >= self->most_leaves - self->most_leaves / 8;
    }
    if (!walk->has_failed) {
        self->leaves[(i64)self->leaf_count++ * self->stride] = leaf;
    }
}

/* The walk stops if the k-th point falls below the window. */
INLINE bool scan_leaf(collector *self, walker *walk, graded_box leaf) {
    u32 least = NO_INDEX;
    u32 spare = self->top + 1;
    self->bins[spare * WALK_GROUP] = 0;
    NO_UNROLL
    for (int left = (int)leaf_size(leaf), position = 0; left > 0; left -= SCAN_STEP, position += SCAN_STEP) {
        u32 bins[SCAN_STEP];
        UNROLL
        for (int i = 0; i < SCAN_STEP; i++) {
            u32 grade = grade_of(sight_point(walk, leaf, (u32)(position + i)).rough);
            u32 bin = MIN(mul_hi(sub_sat(grade, self->low), self->per_grade), spare);
            least = MIN(least, grade);
            bins[i] = i == 0 || i < left ? bin : spare;
        }
        UNROLL
        for (int i = 0; i < SCAN_STEP; i++) {
            self->bins[bins[i] * WALK_GROUP]++;
        }
        self->total += SCAN_STEP;
    }
    self->total -= self->bins[spare * WALK_GROUP];
    while (self->top > 0 && self->total - self->bins[self->top * WALK_GROUP] >= self->wanted) {
        self->total -= self->bins[self->top-- * WALK_GROUP];
    }
    follow_top(self, walk);
    walk->has_failed |= self->total > MOST_IN_A_BIN;
    self->least = MIN(self->least, least);
    leaf.grade = (least & ~COUNT_BITS) | leaf_size(leaf);
    if (is_reached(walk, leaf)) {
        note_leaf(self, walk, leaf);
    }
    return self->top > 0 && !walk->has_failed;
}

INLINE void walk_windows(walker *walk, selection_arguments job, collector *tally) {
    home_box home = find_home(walk, tally->wanted);
    u32 high = MIN(home.far, walk->limit);
    u32 span = 2 * sub_sat(home.far, home.near); /* from afar, all that matters lies in a thin shell */
    walk->has_failed |= home.far == 0 || high >= INFINITE_GRADE;
    for (int window = 0; window < MOST_WINDOWS && !walk->has_failed && tally->top == 0; window++) {
        open_window(tally, walk, high, span);
        walk_tree(walk, job, tally);
        high = edge_of(tally);
        span = MIN(tally->width, OCTAVE) * 4 * BINS;
    }
    bool is_bounded = tally->total >= tally->wanted || walk->reject == walk->limit || !home.has_enough;
    walk->has_failed |= tally->top == 0 || !is_bounded || tally->total > job.capacity;
}

KERNEL(WALK_GROUP)
tally_leaves(selection_arguments job, WALK_PARAMETERS, GLOBAL graded_box *RESTRICT leaves,
             GLOBAL walk_result *RESTRICT results) {
    LOCAL u16 bins[(BINS + 1) * WALK_GROUP];
    u32 position = (u32)item_number();
    if (position >= job.search.query_count) {
        return;
    }
    walker walk = walker_start(job.search, position, WALK_ARGUMENTS);
    /* A word is shared by two warps, so that a warp's threads use different banks. */
    u32 column = thread_number() % WARP_SIZE * (WALK_GROUP / WARP_SIZE) + thread_number() / WARP_SIZE;
    collector tally = {bins + column,
                       leaves + position,
                       job.search.query_count,
                       job.most_leaves,
                       job.search.k + (job.search.first_own != NO_INDEX),
                       NO_INDEX};
    if (walk.root) {
        walk_windows(&walk, job, &tally);
    }
    walk_result result = {tally.least, walk.reject, walk.has_failed ? NO_INDEX : tally.leaf_count, walk.record};
    results[position] = result;
}
