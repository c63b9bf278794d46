/* The k nearest for k under SLOTS. A thread walks the tree for one query, and keeps the least rough distances sorted in
 * its registers. The group then writes all its answers together, with a thread for each neighbour.
 *
 * A slot is one word: a grade, in whose last bits is the point's leaf and its number there. Where those grades do not
 * settle the order, the reference does. A query whose last slot might still be a neighbour is listed as a failure. */
#include "search/gpu/tree/rough_walk.h"

#define NUMBER_BITS 5
#define NOTED_LEAVES 32
#define PLACE_BITS ((NOTED_LEAVES << NUMBER_BITS) - 1U)
#define PITCH (WALK_GROUP + 1) /* odd, so that one query's slots fall in different banks */

struct collector {
    u32 slots[SLOTS];
    u32 k;
    u32 own_index;
    u32 leaf_count;
    u32 *starts; /* of the noted leaves */
};

/* A grade has no sign, which leaves a bit more for the rest. */
INLINE u32 slot_of(u32 grade) {
    return grade << 1 & ~PLACE_BITS;
}

INLINE u32 least_in(u32 slot) {
    return (slot & ~PLACE_BITS) >> 1;
}

/* No point of a higher grade than this can precede the slot's. */
INLINE u32 reach_of(const query_point *query, u32 slot) {
    return reject_for(query, (slot | PLACE_BITS) >> 1);
}

INLINE bool is_filled(u32 slot) {
    return least_in(slot) <= INFINITE_GRADE;
}

/* Takes the highest bit off `passed`, and gives that point's slot. With no bit, it is an empty one. */
INLINE u32 next_slot(const collector *self, const walker *walk, graded_box leaf, u32 *passed) {
    u32 number = (u32)bit_length(*passed | 1) - 1;
    sighting seen = sight_point(walk, leaf, number);
    u32 slot = slot_of(grade_of(seen.rough)) | self->leaf_count << NUMBER_BITS | number;
    slot = *passed && seen.tag != self->own_index ? slot : NO_INDEX;
    *passed &= ~(1U << number);
    return slot;
}

/* Merging two at once takes fewer steps than one after the other, and their loads overlap. */
INLINE void merge_two(collector *self, u32 one, u32 other) {
    u32 low = MIN(one, other);
    u32 high = MAX(one, other);
    u32 *slots = self->slots;
    UNROLL
    for (int i = SLOTS - 1; i > 1; i--) {
        u32 moved = MIN(MAX(slots[i - 1], low), MAX(slots[i - 2], high));
        slots[i] = MIN(slots[i], moved);
    }
    slots[1] = MIN(MIN(slots[1], high), MAX(slots[0], low));
    slots[0] = MIN(slots[0], low);
}

/* First a test of every point with no divergence, and then the few that pass. Returns whether any did. */
INLINE bool take_points(collector *self, const walker *walk, graded_box leaf) {
    u32 passed = 0;
    UNROLL
    for (u32 first = 0; first < LEAF_POINTS; first += SCAN_STEP) {
        if (first >= leaf_size(leaf)) {
            break;
        }
        UNROLL
        for (u32 i = first; i < first + SCAN_STEP; i++) {
            passed |= grade_of(sight_point(walk, leaf, i).rough) <= walk->reject ? 1U << i : 0;
        }
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): no leaf is empty */
    passed &= 0xFFFFFFFFU >> (LEAF_POINTS - leaf_size(leaf));
    for (u32 rest = passed; rest;) {
        u32 one = next_slot(self, walk, leaf, &rest);
        merge_two(self, one, next_slot(self, walk, leaf, &rest));
    }
    return passed != 0;
}

/* It gives up at once where all the slots tie. */
INLINE bool scan_leaf(collector *self, walker *walk, graded_box leaf) {
    if (!take_points(self, walk, leaf)) {
        return true;
    }
    self->starts[self->leaf_count++] = leaf.child;
    u32 last = self->slots[0];
    UNROLL
    for (u32 i = 1; i < SLOTS - 1; i++) {
        last = i < self->k ? self->slots[i] : last;
    }
    walk->reject = MIN(walk->reject, reach_of(&walk->query, last));
    walk->has_failed |= self->leaf_count == NOTED_LEAVES ||
                        (is_filled(self->slots[0]) && self->slots[SLOTS - 1] <= (self->slots[0] | PLACE_BITS));
    return !walk->has_failed;
}

typedef struct {
    u32 positions[SLOTS - 1][PITCH]; /* NO_INDEX for no point */
    u32 records[WALK_GROUP];         /* NO_INDEX for no answer */
    u32 doubts[WALK_GROUP];          /* a bit for each slot that might precede the one before it */
} group_answers;

INLINE void publish(const collector *self, const walker *walk, IN_LOCAL group_answers *shared) {
    u32 doubts = 0;
    UNROLL
    for (u32 i = 0; i < SLOTS - 1; i++) {
        u32 slot = self->slots[i];
        bool is_in = least_in(slot) <= walk->reject;
        shared->positions[i][thread_number()] =
            is_in ? self->starts[(slot & PLACE_BITS) >> NUMBER_BITS] + slot % LEAF_POINTS : NO_INDEX;
        doubts |= is_in && i > 0 && least_in(slot) <= reach_of(&walk->query, self->slots[MAX(i, 1) - 1]) ? 1U << i : 0;
    }
    shared->doubts[thread_number()] = doubts;
}

/* Beyond the limit, or with no point, it has no index. */
INLINE neighbor neighbor_at(search_arguments search, const query_point *query, u32 position) {
    neighbor none = {metric_key(search.limit), NO_INDEX};
    if (position == NO_INDEX) {
        return none;
    }
    GLOBAL const quad *point = point_at(query, position);
    neighbor item = {exact_distance(query, point, TO_POINT), record_tag(point, query_quads(query))};
    return neighbor_precedes(item, none) ? item : none;
}

/* Writes one slot of one thread's query, at its rank within its run of doubts. */
INLINE void write_slot(search_arguments search, const query_point *query, IN_LOCAL const group_answers *shared,
                       u32 owner, u32 slot, GLOBAL u8 *distances, GLOBAL u8 *indices) {
    u32 doubts = shared->doubts[owner];
    neighbor item = neighbor_at(search, query, shared->positions[slot][owner]);
    u32 rank = slot;
    if (doubts >> slot & 3) {
        rank = (u32)bit_length(~doubts & ((2U << slot) - 1)) - 1;
        NO_UNROLL
        for (u32 other = rank, end = slot + 1 + lowest_bit(~doubts >> (slot + 1)); other < end; other++) {
            neighbor rival = neighbor_at(search, query, shared->positions[other][owner]);
            rank += neighbor_precedes(rival, item) || (rival.index == item.index && other < slot);
        }
    }
    if (rank < search.k) {
        write_neighbor(search, distances, indices, query_row(query), rank, item);
    }
}

KERNEL(WALK_GROUP)
find_few(selection_arguments job, WALK_PARAMETERS, GLOBAL u32 *failure_count, GLOBAL u32 *RESTRICT failures,
         GLOBAL u8 *RESTRICT distances, GLOBAL u8 *RESTRICT indices) {
    LOCAL group_answers shared;
    search_arguments search = job.search;
    shared.records[thread_number()] = NO_INDEX;
    if (item_number() < search.query_count) {
        walker walk = walker_start(search, (u32)item_number(), WALK_ARGUMENTS);
        u32 starts[NOTED_LEAVES];
        collector found = {{0}, search.k, own_index_of(search, query_row(&walk.query)), 0, starts};
        UNROLL
        for (int i = 0; i < SLOTS; i++) {
            found.slots[i] = NO_INDEX;
        }
        if (walk.root) {
            home_box home = find_home(&walk, search.k + (search.first_own != NO_INDEX));
            walk.reject = home.has_enough ? MIN(walk.reject, reject_for(&walk.query, home.far)) : walk.reject;
            walk_tree(&walk, job, &found);
        }
        if (walk.has_failed || least_in(found.slots[SLOTS - 1]) <= walk.reject) {
            failures[atomic_add(failure_count, 1U)] = walk.record;
        } else {
            shared.records[thread_number()] = walk.record;
            publish(&found, &walk, &shared);
        }
    }
    warp_sync();
    /* A warp takes its own threads' queries, each with a power of two of threads. */
    u32 lane = thread_number() % WARP_SIZE;
    u32 size = 1U << job.team_bits;
    NO_UNROLL
    for (u32 owner = thread_number() - lane + (lane >> job.team_bits); owner / WARP_SIZE == thread_number() / WARP_SIZE;
         owner += WARP_SIZE >> job.team_bits) {
        if (shared.records[owner] != NO_INDEX) {
            query_point query = query_load(search, RECORD_ARGUMENTS, shared.records[owner]);
            NO_UNROLL
            for (u32 slot = lane & (size - 1); slot < search.k || shared.doubts[owner] >> slot; slot += size) {
                write_slot(search, &query, &shared, owner, slot, distances, indices);
            }
        }
    }
}
