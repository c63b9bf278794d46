/* Counts and lists neighbours from a cell list. A group takes a few queries that are next to each other in it, and
 * finds their neighbours as find.h says.
 *
 * To list them it then gives each thread some of the entries, whichever query's they are. A thread measures its own
 * by the reference. A bucket sort on the distance puts nearly all in place, since a row has as many buckets as entries,
 * and each entry is ranked within its bucket. So the work is linear, and writes to the outputs coalesce. */
#include "cells/gpu/find.h"
#include "gpu/scan.h"

#define GOLDEN_TURN 0x9E3779B9U
#define FETCHED_ENTRIES 3 /* whose points a thread waits for together */

#define OUTPUT_PARAMETERS                                                                                              \
    GLOBAL u8 *RESTRICT first, GLOBAL u8 *RESTRICT second, GLOBAL u8 *RESTRICT distances, GLOBAL u8 *RESTRICT shifts

typedef struct {
    GLOBAL u8 *first;
    GLOBAL u8 *second;
    GLOBAL u8 *distances;
    GLOBAL u8 *shifts;
} outputs;

typedef struct {
    held_query queries[MOST_GROUP_QUERIES];
    u32 lines; /* the most of any */
    u32 has_failed;
} group_queries;

INLINE u32 group_first(pair_arguments pairs) {
    return pairs.first_position + group_number() * pairs.group_queries;
}

INLINE void group_start(IN_LOCAL group_queries *group) {
    if (thread_number() == 0) {
        group->lines = group->has_failed = 0;
    }
    group_sync();
}

/* NOLINTBEGIN(clang-analyzer-core.*): it does not see what other threads write to shared memory */
DENSE_KERNEL(GROUP_SIZE, 4)
count_pairs(pair_arguments pairs, LIST_PARAMETERS, GLOBAL u32 *notes, GLOBAL u8 *RESTRICT counts) {
    LOCAL group_queries group;
    list_view list = LIST_VIEW;
    sink nowhere = {0, 0, 0, 0};
    u32 thread = thread_number();
    u32 count = MIN(pairs.group_queries, pairs.end_position - group_first(pairs));
    group_start(&group);
    if (thread < count) {
        group.queries[thread] = query_load(list, group_first(pairs) + thread);
        atomic_max(&group.lines, group.queries[thread].lines);
    } else if (thread == WARP_SIZE) {
        group.has_failed = atomic_or(notes + NOTE_TOTAL, 0U) > pairs.most_total;
    }
    group_sync();
    find_neighbors(pairs, list, group.queries, 0, count, group.has_failed ? 0 : group.lines, nowhere, SINK_NONE);
    group_sync();
    if (thread < count) {
        u32 found = group.queries[thread].found;
        element_store_count(counts + layout_offset(pairs.offsets, group.queries[thread].row, 0), pairs.offsets.type,
                            group.has_failed ? -1 : (i64)found);
        /* Dithering keeps the total right, however short the rows are. */
        u32 units = (found + (group.queries[thread].row * GOLDEN_TURN >> (32 - TOTAL_SHIFT))) >> TOTAL_SHIFT;
        if (units) {
            atomic_add(notes + NOTE_TOTAL, units);
        }
    }
}

/* Reads a query's row from the offsets. One of another batch gets no lines, and so does one that leaves the outputs. */
INLINE held_query query_with_row(pair_arguments pairs, list_view list, GLOBAL const u8 *offsets, u32 position,
                                 GLOBAL u32 *notes) {
    u32 row = list.rough_queries[position].row;
    i64 start = element_load_index(offsets + layout_offset(pairs.offsets, row, 0), pairs.offsets.type);
    i64 end = element_load_index(offsets + layout_offset(pairs.offsets, row + 1, 0), pairs.offsets.type);
    held_query query = query_load(list, position);
    if (row < pairs.first_row || row >= pairs.end_row) {
        query.lines = 0;
    } else if (start < pairs.first_entry || end < start || end > pairs.end_entry || end - start >= OUTSIDE_ROW) {
        query.lines = 0;
        atomic_max(notes + NOTE_MISMATCHED, 1U);
    } else {
        query.start = start - pairs.first_entry;
        query.length = (u32)(end - start);
    }
    return query;
}

INLINE void write_pair(pair_arguments pairs, outputs out, i64 position, u32 first, long_entry entry) {
    if (pairs.first.present) {
        element_store_count(out.first + layout_offset(pairs.first, position, 0), pairs.first.type, first);
    }
    if (pairs.second.present) {
        element_store_count(out.second + layout_offset(pairs.second, position, 0), pairs.second.type,
                            entry.second & ~OUTSIDE_ROW);
    }
    if (pairs.distances.present) {
        double distance = metric_of_key(entry.distance);
        element_store_real(out.distances + layout_offset(pairs.distances, position, 0), pairs.distances.type,
                           pairs.form == FORM_PLAIN ? sqrt(distance) : distance);
    }
    if (pairs.shifts.present) {
        GLOBAL u8 *row = out.shifts + layout_offset(pairs.shifts, position, 0);
        ELEMENT(i32, row) = entry.shift.along[0];
        ELEMENT(i32, row + pairs.shifts.column_stride) = entry.shift.along[1];
        if (pairs.d == 3) {
            ELEMENT(i32, row + 2 * pairs.shifts.column_stride) = entry.shift.along[2];
        }
    }
}

typedef struct {
    u64 distances[GROUP_ENTRIES];
    u32 seconds[GROUP_ENTRIES]; /* at first their positions */
    u32 codes[GROUP_ENTRIES];
    u32 buckets[GROUP_ENTRIES + 1]; /* counts, and then starts */
    u32 words[SCAN_WORDS];
    u16 members[GROUP_ENTRIES]; /* the entries by bucket, and then in order */
} sort_workspace;

INLINE u32 own_entry(u32 number) {
    return number * GROUP_SIZE + thread_number();
}

/* It never falls as D rises, and is about even over a ball. A difference of bits is about the logarithm of a ratio. */
INLINE u32 bucket_of(pair_arguments pairs, u64 distance, u32 length) {
    u64 below = (metric_key(pairs.limit) - distance) >> (DBL_MANT_DIG - FLT_MANT_DIG);
    float ratio = float_of_bits(bits_of_float(1.0F) - (u32)MIN(below, (u64)bits_of_float(1.0F)));
    return MIN((u32)(ratio * fma(ratio, 0.6F, 0.4F) * (float)length), length - 1);
}

INLINE bool entry_precedes(list_view list, IN_LOCAL const held_query *queries, IN_LOCAL const sort_workspace *work,
                           u32 a, u32 b) {
    u32 one = work->seconds[a];
    u32 other = work->seconds[b];
    if (one != other) {
        return (one & ~OUTSIDE_ROW) < (other & ~OUTSIDE_ROW);
    }
    IN_LOCAL const held_query *query = queries + (work->codes[a] >> IMAGE_BITS);
    return shift_precedes(pair_shift(list, query, work->codes[a], one), pair_shift(list, query, work->codes[b], one));
}

INLINE u32 rank_in_bucket(list_view list, IN_LOCAL const held_query *queries, IN_LOCAL const sort_workspace *work,
                          u32 entry, u32 bucket) {
    u64 distance = work->distances[entry];
    u32 rank = work->buckets[bucket];
    u32 end = work->buckets[bucket + 1];
    NO_UNROLL
    for (u32 i = rank; i < end; i++) {
        u32 other = work->members[i];
        u64 rival = work->distances[other];
        rank += rival < distance;
        if (rival == distance && other != entry) {
            rank += entry_precedes(list, queries, work, other, entry);
        }
    }
    return rank;
}

INLINE void start_buckets(IN_LOCAL sort_workspace *work) {
    IN_LOCAL u32 *own = work->buckets + thread_number() * THREAD_ENTRIES;
    u32 counts[THREAD_ENTRIES];
    u32 sum = 0;
    UNROLL
    for (u32 i = 0; i < THREAD_ENTRIES; i++) {
        sum += counts[i] = own[i];
    }
    u32 total;
    sum = group_scan(sum, work->words, &total);
    UNROLL
    for (u32 i = 0; i < THREAD_ENTRIES; i++) {
        own[i] = sum;
        sum += counts[i];
    }
    if (thread_number() == 0) {
        work->buckets[GROUP_ENTRIES] = total;
    }
}

/* Returns the entry's bucket, and above that how many came to it before. */
INLINE u32 enter_bucket(pair_arguments pairs, list_view list, IN_LOCAL const held_query *queries,
                        IN_LOCAL sort_workspace *work, u32 base, u32 entry, exact_point point) {
    IN_LOCAL const held_query *query = queries + (work->codes[entry] >> IMAGE_BITS);
    u64 distance = pair_measure(list, query, work->codes[entry], point).distance;
    u32 bucket = query->base - base + bucket_of(pairs, distance, query->length);
    work->distances[entry] = distance;
    work->seconds[entry] = point.row;
    return atomic_add(work->buckets + bucket, 1U) << 16 | bucket;
}

/* Measures the entries, and leaves their order in `members`. The first is entry `base` of the group's. */
INLINE void sort_entries(pair_arguments pairs, list_view list, IN_LOCAL const held_query *queries,
                         IN_LOCAL sort_workspace *work, u32 base, u32 total) {
    u32 places[THREAD_ENTRIES];
    UNROLL
    for (u32 first = 0; first < THREAD_ENTRIES; first += FETCHED_ENTRIES) {
        exact_point points[FETCHED_ENTRIES];
        UNROLL
        for (u32 i = first; i < first + FETCHED_ENTRIES; i++) {
            points[i - first] = list.exacts[own_entry(i) < total ? work->seconds[own_entry(i)] : 0];
        }
        UNROLL
        for (u32 i = first; i < first + FETCHED_ENTRIES; i++) {
            places[i] = own_entry(i) < total
                            ? enter_bucket(pairs, list, queries, work, base, own_entry(i), points[i - first])
                            : 0;
        }
    }
    group_sync();
    start_buckets(work);
    group_sync();
    UNROLL
    for (u32 i = 0; i < THREAD_ENTRIES; i++) {
        if (own_entry(i) < total) {
            work->members[work->buckets[(u16)places[i]] + (places[i] >> 16)] = (u16)own_entry(i);
        }
    }
    group_sync();
    UNROLL
    for (u32 i = 0; i < THREAD_ENTRIES; i++) {
        if (own_entry(i) < total) {
            places[i] = rank_in_bucket(list, queries, work, own_entry(i), (u16)places[i]);
        }
    }
    group_sync();
    UNROLL
    for (u32 i = 0; i < THREAD_ENTRIES; i++) {
        if (own_entry(i) < total) {
            work->members[places[i]] = (u16)own_entry(i);
        }
    }
    group_sync();
}

INLINE void check_found(IN_LOCAL group_queries *group, u32 first, u32 end, GLOBAL u32 *notes) {
    IN_LOCAL const held_query *query = group->queries + first + thread_number();
    if (first + thread_number() < end && query->found != query->length) {
        atomic_max(&group->has_failed, 1U);
        atomic_max(notes + NOTE_MISMATCHED, 1U);
    }
    group_sync();
}

/* Lists the rows that fit shared memory, as many at a time as do. The positions of the others go to `long_rows`. */
DENSE_KERNEL(GROUP_SIZE, 4)
list_pairs(pair_arguments pairs, LIST_PARAMETERS, GLOBAL u32 *notes, GLOBAL const u8 *RESTRICT offsets,
           GLOBAL u32 *RESTRICT long_rows, OUTPUT_PARAMETERS) {
    LOCAL group_queries group;
    LOCAL sort_workspace work;
    list_view list = LIST_VIEW;
    outputs out = {first, second, distances, shifts};
    u32 thread = thread_number();
    u32 count = MIN(pairs.group_queries, pairs.end_position - group_first(pairs));
    group_start(&group);
    if (thread < count) {
        held_query query = query_with_row(pairs, list, offsets, group_first(pairs) + thread, notes);
        if (query.length > GROUP_ENTRIES) {
            long_rows[atomic_add(notes + NOTE_LONG_ROWS, 1U)] = group_first(pairs) + thread;
            atomic_max(notes + NOTE_LONGEST, query.length);
            query.length = query.lines = 0;
        }
        group.queries[thread] = query;
        atomic_max(&group.lines, query.lines);
    }
    group_sync();
    if (thread < count) {
        u32 base = 0;
        for (u32 other = 0; other < thread; other++) {
            base += group.queries[other].length;
        }
        group.queries[thread].base = base;
    }
    for (u32 next = 0; next < count;) {
        for (u32 i = thread; i < GROUP_ENTRIES; i += GROUP_SIZE) {
            work.buckets[i] = 0;
        }
        group_sync();
        sink to = {work.seconds, work.codes, group.queries[next].base, 0};
        u32 end = count;
        while (group.queries[end - 1].base + group.queries[end - 1].length - to.base > GROUP_ENTRIES) {
            end--;
        }
        find_neighbors(pairs, list, group.queries, next, end, group.lines, to, SINK_LOCAL);
        group_sync();
        check_found(&group, next, end, notes);
        u32 total = group.has_failed ? 0 : group.queries[end - 1].base + group.queries[end - 1].length - to.base;
        sort_entries(pairs, list, group.queries, &work, to.base, total);
        for (u32 rank = thread; rank < total; rank += GROUP_SIZE) {
            u32 own = work.members[rank];
            IN_LOCAL const held_query *query = group.queries + (work.codes[own] >> IMAGE_BITS);
            long_entry entry = {work.distances[own], work.seconds[own], {{0, 0, 0}}};
            if (pairs.shifts.present) {
                entry.shift = pair_shift(list, query, work.codes[own], entry.second);
            }
            write_pair(pairs, out, query->start + (rank + to.base - query->base), query->row, entry);
        }
        next = end;
    }
}

INLINE bool long_entry_precedes(long_entry a, long_entry b) {
    if (a.distance == b.distance && a.second == b.second) {
        return shift_precedes(a.shift, b.shift);
    }
    return reference_precedes(a.distance, a.second & ~OUTSIDE_ROW, b.distance, b.second & ~OUTSIDE_ROW);
}

/* One step of a bitonic sort in which every comparison ascends, so that the length need be no power of two. */
INLINE void exchange_entries(GLOBAL long_entry *entries, u32 length, u32 block, u32 stride) {
    for (u32 pair = thread_number(); pair + (pair & -stride) < length; pair += GROUP_SIZE) {
        u32 low = pair + (pair & -stride);
        u32 high = stride == block ? low ^ (2 * block - 1) : low + stride;
        if (high < length && long_entry_precedes(entries[high], entries[low])) {
            long_entry moved = entries[low];
            entries[low] = entries[high];
            entries[high] = moved;
        }
    }
}

/* A group lists one long row, and sorts it in its part of `scratch`. */
KERNEL(GROUP_SIZE)
list_long_rows(pair_arguments pairs, LIST_PARAMETERS, GLOBAL u32 *notes, GLOBAL const u8 *RESTRICT offsets,
               GLOBAL const u32 *RESTRICT long_rows, OUTPUT_PARAMETERS, GLOBAL long_entry *scratch) {
    LOCAL group_queries group;
    list_view list = LIST_VIEW;
    outputs out = {first, second, distances, shifts};
    sink to = {0, 0, 0, scratch + (i64)group_number() * pairs.longest};
    if (thread_number() == 0) {
        group.queries[0] = query_with_row(pairs, list, offsets, long_rows[group_first(pairs)], notes);
    }
    group_start(&group);
    find_neighbors(pairs, list, group.queries, 0, 1, group.queries[0].lines, to, SINK_GLOBAL);
    group_sync_all();
    check_found(&group, 0, 1, notes);
    u32 length = group.has_failed ? 0 : group.queries[0].length;
    for (u32 block = 1, stride = 1; block<length; stride = stride> 1 ? stride / 2 : (block *= 2)) {
        exchange_entries(to.entries, length, block, stride);
        group_sync_all();
    }
    after_synced_loop();
    for (u32 rank = thread_number(); rank < length; rank += GROUP_SIZE) {
        write_pair(pairs, out, group.queries[0].start + rank, group.queries[0].row, to.entries[rank]);
    }
}
/* NOLINTEND(clang-analyzer-core.*) */
