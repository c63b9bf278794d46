/* A scan for the single nearest of short rows, with nothing left out: a Chamfer distance, or a step of ICP.
 *
 * It needs no lists. For each of its queries, a thread remembers the chunk in which its least rough distance lay, and
 * the least of any other chunk. Once the team knows its own least, only threads that came close to it have points that
 * need the reference: those of that chunk, or all of theirs if another chunk came close too. */
#define TEAM NEAREST_TEAM

#include "search/gpu/scan/measure.h"

typedef struct {
    staged_rows staged;
    u32 least[QUERIES]; /* the bits of a float32 */
    u32 leads[QUERIES]; /* the first of one close thread's few points, which the team measures together */
    u64 distances[QUERIES][TEAM];
    u32 indices[QUERIES][TEAM];
} nearest_space;

typedef struct {
    float least[HELD_QUERIES];
    float second[HELD_QUERIES];
    u32 chunk[HELD_QUERIES]; /* its first point */
} sightings;

INLINE void sight_chunks(sightings *seen, IN_LOCAL const staged_rows *staged, int d, u32 first_point, u32 count) {
    quad x[MOST_SHORT_AXES];
    UNROLL
    for (int axis = 0; axis < MOST_SHORT_AXES; axis++) {
        x[axis] = staged->queries[MIN(axis, d - 1) * PITCH(QUERIES) + thread_number() / TEAM];
    }
    NO_UNROLL
    for (u32 first = 0; first < count; first += CHUNK) {
        IN_LOCAL const quad *points = staged->points + first / 4 + thread_number() % TEAM;
        held_sums sums = {{{0}}};
        UNROLL
        for (int axis = 0; axis < MOST_SHORT_AXES; axis++) {
            if (axis < d) {
                add_axis(&sums, x[axis], points + axis * PITCH(SHORT_POINTS), HELD_POINTS);
            }
        }
        UNROLL
        for (u32 i = 0; i < HELD_QUERIES; i++) {
            real own = sums.at[i][0];
            UNROLL
            for (u32 j = 1; j < HELD_POINTS; j++) {
                own = fmin(own, sums.at[i][j]);
            }
            float least = fmin((float)own, INFINITY);
            seen->second[i] = fmin(seen->second[i], fmax(least, seen->least[i]));
            seen->chunk[i] = least < seen->least[i] ? first_point + first : seen->chunk[i];
            seen->least[i] = fmin(least, seen->least[i]);
        }
    }
}

INLINE bool query_is_valid(IN_LOCAL const staged_rows *staged, int d, u32 query) {
    bool is_valid = true;
    for (int axis = 0; axis < d; axis++) {
        is_valid &= !isnan(staged->queries[axis * PITCH(QUERIES) + query / 4].lane[query % 4]);
    }
    return is_valid;
}

/* In float32, an invalid point has no finite distance anyway. */
INLINE bool is_in_range(const scanner *self, scan_arguments scan, u32 point) {
    bool is_valid = true;
    for (int axis = 0; WIDE && axis < scan.search.d; axis++) {
        is_valid &=
            coordinate_is_valid(element_load(self->points + layout_offset(scan.points, point, axis), scan.points.type));
    }
    return is_valid;
}

INLINE void offer_point(IN_LOCAL nearest_space *shared, const scanner *self, scan_arguments scan, u32 query,
                        u32 point) {
    u32 lane = thread_number() % TEAM;
    neighbor best = {shared->distances[query][lane], shared->indices[query][lane]};
    neighbor item = {exact_key(self, scan, query, point), point};
    if (neighbor_precedes(item, best) && is_in_range(self, scan, point)) {
        shared->distances[query][lane] = item.distance;
        shared->indices[query][lane] = point;
    }
}

/* Leaves in each thread's slots the best that it has measured. */
INLINE void decide(IN_LOCAL nearest_space *shared, const scanner *self, scan_arguments scan, cloud_turn turn,
                   const sightings *seen) {
    int d = scan.search.d;
    u32 lane = thread_number() % TEAM;
    u32 asking = 0;
    UNROLL
    for (u32 i = 0; i < HELD_QUERIES; i++) {
        if (own_query(i) - turn.low < turn.high - turn.low && query_is_valid(&shared->staged, d, own_query(i))) {
            asking |= 1U << i;
            atomic_min(&shared->least[own_query(i)], bits_of_float(seen->least[i]));
        }
    }
    warp_sync();
    UNROLL
    for (u32 i = 0; i < HELD_QUERIES; i++) {
        u32 query = own_query(i);
        float reject = scan_ceiling(d, scan_ceiling(d, float_of_bits(shared->least[query])));
        if ((asking >> i & 1) && seen->least[i] <= reject) {
            bool is_one_chunk = seen->second[i] > reject;
            u32 first = (is_one_chunk ? seen->chunk[i] : turn.first_point) + 4 * lane;
            /* The lowest takes the lead, and this thread is left with the other of the two, if there is one. */
            u32 before = is_one_chunk ? atomic_min(&shared->leads[query], first) : 0;
            first = MAX(first, before);
            u32 end = is_one_chunk ? MIN(first + CHUNK, turn.end_point) : turn.end_point;
            NO_UNROLL
            for (u32 j = 0; first != NO_INDEX && first + point_step(j) < end; j++) {
                offer_point(shared, self, scan, query, first + point_step(j));
            }
        }
    }
    warp_sync();
    NO_UNROLL
    for (u32 i = lane / HELD_POINTS; i < HELD_QUERIES; i += TEAM / HELD_POINTS) {
        u32 lead = shared->leads[own_query(i)];
        u32 point = lead + point_step(lane % HELD_POINTS);
        if ((asking >> i & 1) && lead != NO_INDEX && point < turn.end_point) {
            offer_point(shared, self, scan, own_query(i), point);
        }
    }
}

DENSE_KERNEL(GROUP_SIZE, WIDE ? 2 : 4)
scan_nearest(scan_arguments scan, GLOBAL const u8 *RESTRICT points, GLOBAL const u8 *RESTRICT queries,
             GLOBAL const i64 *RESTRICT point_starts, GLOBAL const i64 *RESTRICT query_starts, GLOBAL u32 *invalid_flag,
             GLOBAL u8 *RESTRICT distances, GLOBAL u8 *RESTRICT indices) {
    LOCAL nearest_space shared;
    int d = scan.search.d;
    u32 first_query = group_number() * QUERIES;
    u32 count = MIN(QUERIES, scan.search.query_count - first_query);
    row_range asking = rows_from(scan, queries, scan.queries, first_query, count);
    scanner self = {points, asking.values, 0, 0, 0, 0, 0, false, {{0}}};
    if (thread_number() < QUERIES) {
        shared.least[thread_number()] = bits_of_float(INFINITY);
        shared.leads[thread_number()] = NO_INDEX;
    }
    UNROLL
    for (u32 i = 0; i < HELD_QUERIES; i++) {
        shared.distances[own_query(i)][thread_number() % TEAM] = metric_key(scan.search.limit);
        shared.indices[own_query(i)][thread_number() % TEAM] = NO_INDEX;
    }
    bool are_valid = stage_rows(asking, MOST_SHORT_AXES, QUERIES, 0, d, shared.staged.queries);
    cloud_turn turn = {0, 0, 0, 0};
    do {
        turn = next_turn(scan, point_starts, query_starts, first_query, count, turn.high);
        sightings seen;
        UNROLL
        for (u32 i = 0; i < HELD_QUERIES; i++) {
            seen.least[i] = seen.second[i] = INFINITY;
            seen.chunk[i] = turn.first_point;
        }
        u32 first = turn.first_point;
        do {
            row_range rest = rows_from(scan, points, scan.points, first, turn.end_point - first);
            are_valid &= stage_rows(rest, MOST_SHORT_AXES, SHORT_POINTS, 0, d, shared.staged.points);
            group_sync();
            u32 staged = MIN(rest.count, SHORT_POINTS);
            if (d == 3) {
                sight_chunks(&seen, &shared.staged, 3, first, staged);
            } else {
                sight_chunks(&seen, &shared.staged, d, first, staged);
            }
            group_sync();
            first += SHORT_POINTS;
        } while (first < turn.end_point);
        decide(&shared, &self, scan, turn, &seen);
    } while (turn.high < count);
    group_sync();
    u32 query = thread_number();
    neighbor best = {metric_key(INFINITY), NO_INDEX};
    for (u32 lane = 0; query < count && lane < TEAM; lane++) {
        neighbor item = {shared.distances[query][(lane + query) % TEAM], shared.indices[query][(lane + query) % TEAM]};
        best = neighbor_precedes(item, best) ? item : best;
    }
    if (query < count) {
        write_neighbor(scan.search, distances, indices, first_query + query, 0, best);
    }
    if (!are_valid && scan.refuses_invalid) {
        *invalid_flag = 1;
    }
}
