/* Direct brute force: every pair, by its differences, in a time that the data cannot raise above float64's.
 *
 * A group takes one tile of queries through one slice of the points. tile.h posts the pairs under their query's limit
 * to shared memory, where one thread for each query collects them. Heaps are numbered slice × queries + query, and
 * carry over from one launch's points to the next. In a search by radius, all slices add to the same ball. */
#ifndef STORE
#define STORE STORE_GLOBAL
#endif
#include "gpu/source.h"
#include "search/gpu/ball.h"
#include "search/gpu/brute/tile.h"

#define KEY_FORM (METRIC == METRIC_INNER ? FORM_SIGNED : FORM_SQUARED)
/* A group packs TILE_COLUMNS columns of one tile. An invalid or missing value becomes NaN, which passes no test. */
KERNEL(GROUP_SIZE)
pack_tiles(pack_arguments pack, GLOBAL const u8 *RESTRICT source, GLOBAL const u8 *RESTRICT extras,
           GLOBAL const u32 *RESTRICT list, GLOBAL u8 *RESTRICT tiles) {
    u32 groups_per_tile = (u32)divide_up(pack.d, TILE_COLUMNS);
    i64 tile = group_number() / groups_per_tile;
    int first = (int)(group_number() % groups_per_tile) * TILE_COLUMNS;
    u32 lane = thread_number() % pack.tile_rows;
    i64 row = tile * pack.tile_rows + lane;
    i64 nearest = MIN(row, (i64)pack.count - 1);
    source_row point = source_open(pack, source, extras, pack.is_listed ? list[nearest] : nearest);
    for (int axis = first + (int)(thread_number() / pack.tile_rows); axis < MIN(first + TILE_COLUMNS, pack.d);
         axis += (int)(GROUP_SIZE / pack.tile_rows)) {
        double x = row < pack.count ? source_coordinate(pack, point, axis) : NAN;
        i64 position = (tile * pack.d + packed_column(pack.d, axis)) * pack.tile_rows + lane;
        element_store_real(tiles + position * (pack.wide ? 8 : 4), pack.wide ? TYPE_FLOAT64 : TYPE_FLOAT32,
                           coordinate_is_valid(x) ? x : NAN);
    }
}

/* A thread makes the shadow of one value in some tiles. Only float64 points need an origin: the first query. */
KERNEL(GROUP_SIZE)
shade_tiles(shade_arguments shade, GLOBAL const double *tiles, GLOBAL const double *queries,
            GLOBAL float *RESTRICT shadows) {
    i64 element = item_number();
    if (element < shade.count) {
        double origin = shade.has_origin ? queries[element / shade.tile_rows % shade.d * TILE_QUERIES] : 0;
        shadows[element] = shadow_of(tiles[element], isnan(origin) ? 0 : origin, 1);
    }
}

INLINE u32 batch_row(search_arguments search, GLOBAL const u32 *list, u32 query) {
    return search.is_listed ? list[query] : query;
}

/* A group's work. Thread i also collects the results of the tile's query i. */
typedef struct {
    u32 query_tile;
    u32 slice;
    u32 query;
    bool collects;
    i64 first_tile;
    i64 end_tile;
} assignment;

INLINE assignment assignment_of(search_arguments search) {
    u32 query_tiles = (u32)divide_up(search.query_count, TILE_QUERIES);
    i64 point_tiles = divide_up(search.point_count, TILE_POINTS);
    assignment task;
    task.query_tile = group_number() % query_tiles;
    task.slice = group_number() / query_tiles;
    task.query = task.query_tile * TILE_QUERIES + thread_number();
    task.collects = thread_number() < TILE_QUERIES && task.query < search.query_count;
    task.first_tile = point_tiles * task.slice / search.slices;
    task.end_tile = point_tiles * (task.slice + 1) / search.slices;
    return task;
}

INLINE u32 claim_posts(IN_LOCAL workspace *shared, u32 word) {
    u32 bits = shared->passed_bits[word][thread_number()];
    shared->passed_bits[word][thread_number()] = 0;
    return bits;
}

/* The posted point that the lowest set bit stands for. */
INLINE neighbor posted(IN_LOCAL const workspace *shared, u32 word, u32 bits, u32 first_point) {
    u32 point = 32 * word + lowest_bit(bits);
    neighbor item = {metric_key_in(KEY_FORM, shared->passed[point][thread_number()]), first_point + point};
    return item;
}

#if STORE == STORE_BALL

INLINE void gather_passed(ball_list ball, IN_LOCAL workspace *shared, search_arguments search, GLOBAL const u8 *mask,
                          GLOBAL u32 *found, u32 first_point) {
    u32 own_index = own_index_of(search, ball.row);
    for (u32 word = 0; word < PASS_WORDS; word++) {
        u32 bits = claim_posts(shared, word);
        for (u32 rest = search.mask.present || own_index != NO_INDEX ? bits : 0; rest; rest &= rest - 1) {
            bits ^=
                is_left_out(search, mask, own_index, posted(shared, word, rest, first_point).index) ? rest & -rest : 0;
        }
        u32 slot = bits ? atomic_add(found + ball.row, (u32)count_ones(bits)) : 0;
        for (; bits && search.is_fill; bits &= bits - 1) {
            ball_put(ball, slot++, posted(shared, word, bits, first_point));
        }
    }
}

KERNEL(DIRECT_GROUP)
scan_balls(search_arguments search, TILE_PARAMETERS, GLOBAL const u32 *RESTRICT list, GLOBAL const u8 *RESTRICT mask,
           BALL_PARAMETERS) {
    LOCAL workspace shared;
    assignment task = assignment_of(search);
    u32 row = batch_row(search, list, MIN(task.query, search.query_count - 1));
    ball_list ball = ball_open(search, starts, slots, row);
    open_posts(&shared, metric_of_key_in(KEY_FORM, metric_key_in(KEY_FORM, ball_limit(search, limits, row)) + 1));
    tile_measurer measurer = {TILE_ARGUMENTS, &shared, task.query_tile, 0, 1};
    for (i64 tile = task.first_tile; tile < task.end_tile; tile++) {
        measure_tile(&measurer, search, tile);
        if (task.collects) {
            gather_passed(ball, &shared, search, mask, found, search.first_point + (u32)tile * TILE_POINTS);
        }
    }
}

#else

/* Points come in order of index, so once the heap is full, a later point must be strictly nearer than its worst. */
INLINE double strict_limit(const best_list *best) {
    return metric_of_key_in(KEY_FORM, best->bound.distance + (best->bound.index == NO_INDEX));
}

INLINE void take_passed(best_list *best, IN_LOCAL workspace *shared, search_arguments search, GLOBAL const u8 *mask,
                        u32 query, u32 first_point) {
    for (u32 word = 0; word < PASS_WORDS; word++) {
        for (u32 bits = claim_posts(shared, word); bits; bits &= bits - 1) {
            neighbor item = posted(shared, word, bits, first_point);
            if (neighbor_precedes(item, best->bound) &&
                !is_left_out(search, mask, own_index_of(search, query), item.index)) {
                best_take(best, item);
            }
        }
    }
    set_limit(shared, strict_limit(best));
}

INLINE best_list heap_of(search_arguments search, GLOBAL u64 *distances, GLOBAL u32 *indices, u32 slice, u32 query) {
    i64 heap = (i64)slice * search.query_count + query;
    return best_start(search, distances + heap, indices + heap, (i64)search.slices * search.query_count);
}

INLINE void best_resume(best_list *best) {
    best->vacant = 0;
    best->bound = heap_get(best, 0);
}

KERNEL(DIRECT_GROUP)
scan_tiles(search_arguments search, TILE_PARAMETERS, GLOBAL const u32 *RESTRICT list, GLOBAL const u8 *RESTRICT mask,
           GLOBAL u64 *heap_distances, GLOBAL u32 *heap_indices) {
    LOCAL workspace shared;
    assignment task = assignment_of(search);
    best_list best = heap_of(search, heap_distances, heap_indices, task.slice, task.query);
    if (task.collects && search.first_point > 0) {
        best_resume(&best);
    }
    open_posts(&shared, strict_limit(&best));
    tile_measurer measurer = {TILE_ARGUMENTS, &shared, task.query_tile, search.first_point == 0, 1};
    for (i64 tile = task.first_tile; tile < task.end_tile; tile++) {
        measure_tile(&measurer, search, tile);
        if (task.collects) {
            take_passed(&best, &shared, search, mask, batch_row(search, list, task.query),
                        search.first_point + (u32)tile * TILE_POINTS);
        }
    }
    if (task.collects) {
        best_close(&best);
    }
}

/* One step of a tree reduction: a thread merges up to MERGE_FAN heaps of one query, which are merge_step slices apart.
 * The last step writes the answers. */
KERNEL(DIRECT_GROUP)
merge_heaps(search_arguments search, GLOBAL const u32 *RESTRICT list, GLOBAL u64 *heap_distances,
            GLOBAL u32 *heap_indices, GLOBAL u8 *RESTRICT distances, GLOBAL u8 *RESTRICT indices) {
    u32 query = (u32)(item_number() % search.query_count);
    i64 slice = item_number() / search.query_count * search.merge_step * MERGE_FAN;
    if (slice >= search.slices) {
        return;
    }
    best_list best = heap_of(search, heap_distances, heap_indices, (u32)slice, query);
    best_resume(&best);
    for (u32 i = 1; i < MERGE_FAN && slice + i * search.merge_step < search.slices; i++) {
        best_list other = heap_of(search, heap_distances, heap_indices, (u32)slice + i * search.merge_step, query);
        for (u32 slot = search.k; slot-- > 0;) {
            neighbor item = heap_get(&other, slot);
            if (neighbor_precedes(item, best.bound)) {
                best_take(&best, item);
            }
        }
    }
    if (search.merge_step * MERGE_FAN >= search.slices) {
        best_sort(&best);
        best_write(&best, search, distances, indices, batch_row(search, list, query), 0, 1);
    }
}

#endif
