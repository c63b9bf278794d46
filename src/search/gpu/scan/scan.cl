/* Brute force in one launch, for small work and for batches of small clouds. It reads the caller's rows in place, and
 * checks them as it goes.
 *
 * A group takes QUERIES queries through the points of their clouds, a chunk at a time. Rough distances come from direct
 * differences, in registers. Those within a query's reject go to its list, and the reject is lowered when a list
 * overflows. Only what is left at the end needs the reference distance, unless ties fill a list.
 *
 * A large k takes several launches, each of which finds the neighbours that follow the last one's. */
#include "search/gpu/scan/lists.h"

INLINE float least_pending(const scanner *self, u32 i) {
    float least = self->pending[i][0];
    UNROLL
    for (u32 j = 1; j < HELD_POINTS; j++) {
        least = fmin(least, self->pending[i][j]);
    }
    return least;
}

INLINE void drop_pending(scanner *self, u32 dropped) {
    UNROLL
    for (u32 pair = 0; pair < HELD_QUERIES * HELD_POINTS; pair++) {
        float *rough = self->pending[pair / HELD_POINTS] + pair % HELD_POINTS;
        *rough = dropped >> pair & 1 ? NAN : *rough;
    }
}

INLINE void leave_out(scanner *self, search_arguments search, GLOBAL const u8 *mask, u32 first_query,
                      cloud_turn cloud) {
    u32 first_own = own_index_of(search, first_query);
    u32 end = self->first_point + CHUNK;
    bool meets_itself = first_own != NO_INDEX && first_own < end && self->first_point < first_own + QUERIES;
    if (search.mask.present || meets_itself || end > cloud.end_point || cloud.high - cloud.low < QUERIES) {
        u32 dropped = 0;
        NO_UNROLL
        for (u32 j = 0; j < HELD_POINTS; j++) {
            u32 point = own_point(self, j);
            u32 i = point - first_own - own_query(0);
            dropped |= meets_itself && i < HELD_QUERIES ? 1U << (i * HELD_POINTS + j) : 0;
            dropped |= point >= cloud.end_point || is_left_out(search, mask, NO_INDEX, point) ? 0x01010101U << j : 0;
        }
        UNROLL
        for (u32 i = 0; i < HELD_QUERIES; i++) {
            dropped |= own_query(i) - cloud.low < cloud.high - cloud.low ? 0 : 0xFFU << (i * HELD_POINTS);
        }
        drop_pending(self, dropped);
    }
}

INLINE u32 pending_within(const scanner *self, u32 i, float most) {
    u32 pairs = 0;
    UNROLL
    for (u32 j = 0; j < HELD_POINTS; j++) {
        pairs |= self->pending[i][j] <= most ? 1U << (i * HELD_POINTS + j) : 0;
    }
    return pairs;
}

/* The pending pairs that are surely nearer than an exact distance, given the scan_ceiling of that. */
INLINE u32 pending_below(const scanner *self, int d, u32 i, float ceiling) {
    u32 pairs = 0;
    UNROLL
    for (u32 j = 0; j < HELD_POINTS; j++) {
        pairs |= scan_ceiling(d, scan_ceiling(d, self->pending[i][j])) < ceiling ? 1U << (i * HELD_POINTS + j) : 0;
    }
    return pairs;
}

/* Drops the pending pairs that earlier passes have given: those up to each query's last neighbour. */
INLINE void drop_given(scanner *self, scan_arguments scan, GLOBAL const neighbor *lasts, u32 count) {
    u32 dropped = 0;
    u32 close = 0;
    UNROLL
    for (u32 i = 0; i < HELD_QUERIES; i++) {
        float ceiling = scan_ceiling(scan.search.d, (float)metric_of_key(lasts[MIN(own_query(i), count - 1)].distance));
        dropped |= pending_below(self, scan.search.d, i, ceiling);
        close |= pending_within(self, i, ceiling);
    }
    for (close &= ~dropped; close; close &= close - 1) {
        u32 pair = lowest_bit(close);
        u32 query = own_query(pair / HELD_POINTS);
        u32 point = own_point(self, pair % HELD_POINTS);
        neighbor item = {exact_key(self, scan, query, point), point};
        dropped |= (u32)!neighbor_precedes(lasts[query], item) << pair;
    }
    drop_pending(self, dropped);
}

/* Drops the pending pairs that the reference puts beyond the bound. In a search by radius, the rest are the answer, and
 * a count needs the reference only at the ball's edge. */
INLINE void sift_exactly(scanner *self, scan_arguments scan, u32 first_query, BALL_PARAMETERS) {
    (void)limits;
    IN_LOCAL workspace *shared = self->shared;
    u32 passed = 0;
    u32 dropped = 0;
    UNROLL
    for (u32 i = 0; i < HELD_QUERIES; i++) {
        float reject = float_of_bits(shared->rejects[own_query(i)]);
        u32 own = pending_within(self, i, reject);
        u32 inside =
            own && scan.search.is_ball && !scan.search.is_fill ? pending_below(self, scan.search.d, i, reject) : 0;
        if (inside) {
            atomic_add(found + first_query + own_query(i), (u32)count_ones(inside));
        }
        passed |= own & ~inside;
        dropped |= inside;
    }
    for (; passed; passed &= passed - 1) {
        u32 pair = lowest_bit(passed);
        u32 query = own_query(pair / HELD_POINTS);
        u32 point = own_point(self, pair % HELD_POINTS);
        neighbor item = {exact_key(self, scan, query, point), point};
        bool is_within = neighbor_precedes(item, bound_of(shared, query));
        dropped |= (u32)(!is_within || scan.search.is_ball) << pair;
        if (is_within && scan.search.is_ball) {
            u32 row = first_query + query;
            ball_put(ball_open(scan.search, starts, slots, row), atomic_add(found + row, 1U), item);
        }
    }
    drop_pending(self, dropped);
}

INLINE void list_query(scanner *self, u32 i, u32 query, float reject) {
    IN_LOCAL workspace *shared = self->shared;
    u32 count = 0;
    UNROLL
    for (u32 j = 0; j < HELD_POINTS; j++) {
        count += self->pending[i][j] <= reject;
    }
    u32 entry = query * ROOM + atomic_add(&shared->counts[query], count);
    u32 end = (query + 1) * ROOM;
    if (entry + count > end) {
        atomic_max(&shared->overflow_turn[self->turn % 2], self->turn);
    }
    u32 first_point = own_point(self, 0);
    UNROLL
    for (u32 j = 0; j < HELD_POINTS; j++) {
        if (self->pending[i][j] <= reject && entry < end) {
            shared->roughs[entry] = self->pending[i][j];
            shared->indices[entry++] = first_point + point_step(j);
            self->pending[i][j] = NAN;
        }
    }
}

/* Lists the pending pairs that are within the reject. False, for the whole group, if some found no room.
 *
 * With one neighbour, any rough distance is itself a bound, so the team first agrees on its least. */
INLINE bool list_pending(scanner *self, search_arguments search) {
    IN_LOCAL workspace *shared = self->shared;
    u32 first = own_query(0);
    float least[HELD_QUERIES];
    UNROLL
    for (u32 i = 0; i < HELD_QUERIES; i++) {
        least[i] = least_pending(self, i);
    }
    if (worth_syncing(search.k == 1)) {
        quad_of_words before = *(IN_LOCAL const quad_of_words *)(shared->rejects + first);
        team_sync();
        UNROLL
        for (u32 i = 0; i < HELD_QUERIES; i++) {
            if (search.k == 1 && least[i] < float_of_bits(before.lane[i])) {
                lower_reject(shared, search.d, first + i, least[i]);
            }
        }
        team_sync();
    }
    self->turn++;
    quad_of_words rejects = *(IN_LOCAL const quad_of_words *)(shared->rejects + first);
    UNROLL
    for (u32 i = 0; i < HELD_QUERIES; i++) {
        if (least[i] <= float_of_bits(rejects.lane[i])) {
            list_query(self, i, first + i, float_of_bits(rejects.lane[i]));
        }
    }
    group_sync();
    return shared->overflow_turn[self->turn % 2] != self->turn;
}

/* Until the chunk's pairs are listed, makes room by rough distances and by exact ones in turn. */
INLINE void take_chunk(scanner *self, scan_arguments scan, bool needs_reject, u32 first_query, BALL_PARAMETERS) {
    u32 attempt = needs_reject;
    do {
        bool is_rough = attempt % 2 == 1;
        bool is_exact = attempt > 0 && !is_rough;
        if (worth_syncing(is_rough)) {
            lower_rejects(self, scan, is_rough);
        }
        if (worth_syncing(is_exact)) {
            measure_lists(self, scan, is_exact);
            cut_lists(self->shared, scan, is_exact);
        }
        if (worth_syncing(attempt > 0)) {
            compact_lists(self->shared);
        }
        self->is_strict |= is_exact;
        if (self->is_strict) {
            sift_exactly(self, scan, first_query, limits, starts, found, slots);
        }
        attempt++;
    } while (!list_pending(self, scan.search));
}

INLINE void start_lists(IN_LOCAL workspace *shared, search_arguments search, GLOBAL const double *limits,
                        u32 first_query) {
    u32 query = thread_here();
    if (query < QUERIES) {
        double limit = ball_limit(search, limits, MIN(first_query + query, search.query_count - 1));
        shared->bound_distances[query] = metric_key(limit);
        shared->bound_indices[query] = NO_INDEX;
        shared->rejects[query] = bits_of_float(scan_ceiling(search.d, (float)limit));
        shared->counts[query] = 0;
    }
    if (query == 0) {
        shared->overflow_turn[0] = shared->overflow_turn[1] = 0;
    }
    group_sync();
}

INLINE void write_lists(scanner *self, scan_arguments scan, u32 first_query, u32 count, GLOBAL u8 *distances,
                        GLOBAL u8 *indices, GLOBAL neighbor *next_lasts) {
    IN_LOCAL workspace *shared = self->shared;
    search_arguments search = scan.search;
    neighbor none = {metric_key(INFINITY), NO_INDEX};
    const u32 first_rank = HAS_PASSES ? scan.first_rank : 0;
    const bool has_next = HAS_PASSES && scan.has_next;
    drop_pending(self, ~0U);
    if (worth_syncing(search.k > 1)) {
        lower_rejects(self, scan, search.k > 1);
    }
    compact_lists(shared);
    u32 longest = measure_lists(self, scan, true);
    for (u32 item = thread_here(); item < count * longest; item += GROUP_SIZE) {
        u32 query = item / longest;
        if (item % longest < shared->counts[query]) {
            neighbor own = list_entry(shared, query, item % longest);
            u32 rank = rank_in_list(shared, query, own);
            if (rank < search.k) {
                write_neighbor(search, distances, indices, first_query + query, first_rank + rank,
                               own.distance <= metric_key(search.limit) ? own : none);
            }
            if (has_next && rank + 1 == search.k) {
                next_lasts[first_query + query] = own;
            }
        }
    }
    for (u32 query = own_query(0); query < MIN(own_query(HELD_QUERIES), count); query++) {
        for (i64 rank = MIN(shared->counts[query], search.k) + thread_here() % TEAM; rank < search.columns;
             rank += TEAM) {
            write_neighbor(search, distances, indices, first_query + query, first_rank + rank, none);
            if (has_next && rank + 1 == search.k) {
                next_lasts[first_query + query] = none;
            }
        }
    }
}

DENSE_KERNEL(GROUP_SIZE, WIDE ? 2 : 3)
scan_points(scan_arguments scan, GLOBAL const u8 *RESTRICT points, GLOBAL const u8 *RESTRICT queries,
            GLOBAL const i64 *RESTRICT point_starts, GLOBAL const i64 *RESTRICT query_starts,
            GLOBAL const u8 *RESTRICT mask, GLOBAL u32 *invalid_flag, GLOBAL u8 *RESTRICT distances,
            GLOBAL u8 *RESTRICT indices, GLOBAL const neighbor *RESTRICT lasts, GLOBAL neighbor *RESTRICT next_lasts,
            BALL_PARAMETERS) {
    LOCAL workspace shared;
    search_arguments search = scan.search;
    u32 first_query = group_number() * QUERIES;
    u32 count = MIN(QUERIES, search.query_count - first_query);
    row_range asking = rows_from(scan, queries, scan.queries, first_query, count);
    scanner self = {points, asking.values, &shared, 0, 0, 0, 0, search.is_ball != 0, {{0}}};
    start_lists(&shared, search, limits, first_query);
    bool are_valid = true;
    cloud_turn turn = {0, 0, 0, 0};
    do {
        turn = next_turn(scan, point_starts, query_starts, first_query, count, turn.high);
        self.first_point = turn.first_point;
        self.staged_end = 0;
        bool needs_reject = turn.end_point - self.first_point > ROOM && search.k > 1;
        /* An empty cloud takes one turn too, in which its queries are checked. */
        do {
            row_range rest = rows_from(scan, points, scan.points, self.first_point, turn.end_point - self.first_point);
            are_valid &= measure_chunk(&self, search.d, rest, asking);
            leave_out(&self, search, mask, first_query, turn);
            if (HAS_PASSES && scan.first_rank > 0) {
                drop_given(&self, scan, lasts + first_query, count);
            }
            take_chunk(&self, scan, needs_reject, first_query, limits, starts, found, slots);
            needs_reject = false;
            self.first_point += CHUNK;
        } while (self.first_point < turn.end_point);
    } while (turn.high < count);
    write_lists(&self, scan, first_query, search.is_ball ? 0 : count, distances, indices, next_lasts);
    if (!are_valid && scan.refuses_invalid) {
        *invalid_flag = 1;
    }
}
