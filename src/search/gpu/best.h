/* Collects one query's k nearest in a max-heap, ordered by exact (distance, index). STORE says where the heap lives.
 * Neighbouring threads' heaps interleave, so that their accesses coalesce. */
#ifndef SEARCH_GPU_BEST_H
#define SEARCH_GPU_BEST_H

#include "gpu/prelude.h"
#include "search/gpu/arguments.h"

#define STORE_SINGLE 0 /* k = 1: the bound is the answer */
#define STORE_LOCAL 1
#define STORE_GLOBAL 2
#define STORE_BALL 3       /* no heap, and a bound that never moves: see ball.h */
#define STORE_TEAM_LOCAL 4 /* these two are no heaps, but lists that a team fills and sorts */
#define STORE_TEAM_GLOBAL 5
#define IS_TEAM (STORE >= STORE_TEAM_LOCAL)

#if STORE == STORE_LOCAL || STORE == STORE_TEAM_LOCAL
#define HEAP_SPACE IN_LOCAL
typedef u32 heap_offset;
#else
#define HEAP_SPACE GLOBAL
typedef i64 heap_offset;
#endif

typedef struct {
    u64 distance; /* the key of D */
    u32 index;
} neighbor;

typedef struct {
    HEAP_SPACE u64 *distances;
    HEAP_SPACE u32 *indices;
    heap_offset stride;
    u32 k;
    u32 vacant;     /* slots fill from the last to the first, which builds the heap in linear time */
    neighbor bound; /* only what precedes this is taken */
} best_list;

INLINE bool neighbor_precedes(neighbor a, neighbor b) {
    return reference_precedes(a.distance, a.index, b.distance, b.index);
}

INLINE best_list best_start(search_arguments search, HEAP_SPACE u64 *distances, HEAP_SPACE u32 *indices,
                            heap_offset stride) {
    best_list best = {distances, indices,  stride,
                      search.k,  search.k, {metric_key_in(search.form, search.limit), NO_INDEX}};
    return best;
}

INLINE neighbor heap_get(const best_list *best, u32 slot) {
    neighbor item = {best->distances[slot * best->stride], best->indices[slot * best->stride]};
    return item;
}

INLINE void heap_set(const best_list *best, u32 slot, neighbor item) {
    best->distances[slot * best->stride] = item.distance;
    best->indices[slot * best->stride] = item.index;
}

/* Sifts `item` down from `slot`, in a heap of `size` slots. */
INLINE void heap_sink(const best_list *best, u32 size, u32 slot, neighbor item) {
    for (u32 child = 2 * slot + 1; child < size; child = 2 * slot + 1) {
        neighbor worse = heap_get(best, child);
        neighbor other = heap_get(best, MIN(child + 1, size - 1));
        if (neighbor_precedes(worse, other)) {
            worse = other;
            child++;
        }
        if (!neighbor_precedes(item, worse)) {
            break;
        }
        heap_set(best, slot, worse);
        slot = child;
    }
    heap_set(best, slot, item);
}

/* Takes a point that precedes the bound. */
INLINE void best_take(best_list *best, neighbor item) {
    if (STORE == STORE_SINGLE) {
        best->bound = item;
        return;
    }
    best->vacant -= best->vacant > 0;
    heap_sink(best, best->k, best->vacant, item);
    if (best->vacant == 0) {
        best->bound = heap_get(best, 0);
    }
}

/* Fills the vacant slots with the bound, whose index is still NO_INDEX. */
INLINE void best_close(best_list *best) {
    while (best->vacant > 0) {
        heap_set(best, --best->vacant, best->bound);
    }
}

INLINE void best_sort(const best_list *best) {
    for (u32 size = best->k - 1; size > 0; size--) {
        neighbor last = heap_get(best, size);
        heap_set(best, size, heap_get(best, 0));
        heap_sink(best, size, 0, last);
    }
}

/* An OpenCL CPU device gains nothing from a team, and takes minutes to compile barriers within a walk. So there a team
 * is the first thread of its group. */
#if IS_TEAM && ON_PROCESSOR
#define TEAM_THREADS 1
#define team_sync_all()
#else
#define TEAM_THREADS WARP_SIZE
#define team_sync_all() group_sync_all()
#endif

/* A bitonic sort in which every exchange is ascending, so that `count` need not be padded to a power of two. */
INLINE void group_sort(const best_list *list, u32 count, u32 threads) {
    for (u32 size = 1; size < count; size *= 2) {
        for (u32 gap = size; gap > 0; gap /= 2) {
            for (u32 pair = thread_number(); 2 * pair - (pair & (gap - 1)) < count; pair += threads) {
                u32 low = 2 * pair - (pair & (gap - 1));
                u32 high = low ^ (gap == size ? 2 * size - 1 : gap);
                if (high < count) {
                    neighbor first = heap_get(list, low);
                    neighbor second = heap_get(list, high);
                    if (neighbor_precedes(second, first)) {
                        heap_set(list, low, second);
                        heap_set(list, high, first);
                    }
                }
            }
            team_sync_all();
        }
    }
}

INLINE bool is_left_out(search_arguments search, GLOBAL const u8 *mask, u32 own_index, u32 index) {
    return index == own_index || (search.mask.present && mask[layout_offset(search.mask, index, 0)]);
}

INLINE u32 own_index_of(search_arguments search, u32 query) {
    return search.first_own == NO_INDEX ? NO_INDEX : search.first_own + query;
}

INLINE void write_neighbor(search_arguments search, GLOBAL u8 *distances, GLOBAL u8 *indices, u32 query, i64 rank,
                           neighbor item) {
    element_store_index(indices + layout_offset(search.indices, query, rank), search.indices.type,
                        renumbered(search.numbering, item.index));
    if (search.distances.present) {
        double value = item.index == NO_INDEX
                           ? INFINITY
                           : metric_report(metric_of_key_in(search.form, item.distance), search.form);
        element_store_real(distances + layout_offset(search.distances, query, rank), search.distances.type, value);
    }
}

/* Writes columns first, first + step, ... of a sorted list, and the padding after it. */
INLINE void best_write(const best_list *best, search_arguments search, GLOBAL u8 *distances, GLOBAL u8 *indices,
                       u32 query, u32 first, u32 step) {
    for (i64 rank = first; rank < search.columns; rank += step) {
        neighbor item = {0, NO_INDEX};
        if (rank < best->k) {
            item = STORE == STORE_SINGLE ? best->bound : heap_get(best, (u32)rank);
        }
        write_neighbor(search, distances, indices, query, rank, item);
    }
}

#endif
