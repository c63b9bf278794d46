/* The end of a search by radius: checks the rows' offsets, and sorts each row by (distance, index).
 *
 * This is a segmented sort with threads mapped to slots, not to rows, so any mix of lengths keeps the device busy.
 * Short pieces are rank-sorted in shared memory. Longer rows are then merge-sorted: each slot finds its rank in the
 * other run by binary search. Each row is written to the outputs by the pass that completes it. */
#define STORE STORE_BALL
#include "search/gpu/best.h"

#define HELD_SLOTS (PIECE_WINDOW / GROUP_SIZE)

INLINE i64 given_offset(row_arguments rows, GLOBAL const u8 *offsets, i64 row) {
    return element_load_index(offsets + layout_offset(rows.offsets, row, 0), rows.offsets.type);
}

/* Makes the offsets relative to the batch's first entry. The host has checked the two ends. */
KERNEL(GROUP_SIZE)
list_starts(row_arguments rows, GLOBAL const u8 *RESTRICT offsets, GLOBAL u32 *RESTRICT starts, GLOBAL u32 *verdict) {
    i64 row = item_number();
    if (row > rows.search.query_count) {
        return;
    }
    i64 start = given_offset(rows, offsets, row);
    i64 end = given_offset(rows, offsets, MIN(row + 1, (i64)rows.search.query_count));
    u32 length = (u32)end - (u32)start;
    starts[row] = (u32)start - (u32)rows.first_entry;
    if (end < start || length > PIECE_SLOTS) {
        atomic_max(verdict, end < start ? ROWS_MISMATCHED : length);
    }
}

/* Writes the counts, or checks them against the rows' lengths. */
KERNEL(GROUP_SIZE)
settle_counts(row_arguments rows, GLOBAL const u32 *RESTRICT found, GLOBAL const u32 *RESTRICT starts,
              GLOBAL u32 *verdict, GLOBAL u8 *RESTRICT counts) {
    i64 row = item_number();
    if (row >= rows.search.query_count) {
        return;
    }
    if (!rows.search.is_fill) {
        element_store_count(counts + layout_offset(rows.search.indices, row, 0), rows.search.indices.type, found[row]);
    } else if (found[row] != starts[row + 1] - starts[row]) {
        atomic_max(verdict, ROWS_MISMATCHED);
    }
}

typedef struct {
    u32 keys[PIECE_WINDOW]; /* the high halves of the distances */
    u32 lows[PIECE_WINDOW];
    u32 indices[PIECE_WINDOW];
    u32 claims[PIECE_WINDOW]; /* how many slots have each rank by key alone; more than 1 is a tie */
    u16 sources[PIECE_WINDOW];
} piece_workspace;

/* The piece that holds a slot, as positions in the window. It is empty if another group sorts it. */
typedef struct {
    u32 first;
    u32 end;
    u32 row; /* or NO_INDEX if the piece is the whole row */
} piece;

INLINE neighbor window_get(IN_LOCAL const piece_workspace *shared, u32 position) {
    neighbor item = {(u64)shared->keys[position] << 32 | shared->lows[position], shared->indices[position]};
    return item;
}

INLINE piece load_slot(GLOBAL const u32 *starts, ball_slot slot, u32 position, IN_LOCAL piece_workspace *shared) {
    u32 base = group_number() * PIECE_SPAN;
    u32 start = starts[slot.row];
    u32 end = starts[slot.row + 1];
    u32 first = base + position - (base + position - start) % PIECE_SLOTS;
    piece own = {first - base, MIN(first + PIECE_SLOTS, end) - base, end - start > PIECE_SLOTS ? slot.row : NO_INDEX};
    own.end = own.first < PIECE_SPAN ? own.end : own.first;
    shared->keys[position] = (u32)(slot.distance >> 32);
    shared->lows[position] = (u32)slot.distance;
    shared->indices[position] = slot.index;
    shared->claims[position] = 0;
    return own;
}

INLINE u32 rank_by_key(IN_LOCAL const piece_workspace *shared, piece own, u32 position) {
    u32 key = shared->keys[position];
    u32 rank = own.first;
    for (u32 other = own.first; other < own.end; other++) {
        rank += shared->keys[other] < key;
    }
    return rank;
}

INLINE u32 rank_exactly(IN_LOCAL const piece_workspace *shared, piece own, u32 position) {
    neighbor item = window_get(shared, position);
    u32 rank = own.first;
    for (u32 other = own.first; other < own.end; other++) {
        rank += neighbor_precedes(window_get(shared, other), item);
    }
    return rank;
}

/* Sorts each piece. A row of one piece goes to the outputs, and the pieces of longer rows go to `runs`. */
KERNEL(GROUP_SIZE)
sort_pieces(row_arguments rows, GLOBAL const u32 *RESTRICT starts, GLOBAL const ball_slot *RESTRICT slots,
            GLOBAL ball_slot *RESTRICT runs, GLOBAL u8 *RESTRICT distances, GLOBAL u8 *RESTRICT indices) {
    LOCAL piece_workspace shared;
    u32 base = group_number() * PIECE_SPAN;
    piece pieces[HELD_SLOTS];
    u32 ranks[HELD_SLOTS];
    UNROLL
    for (u32 i = 0; i < HELD_SLOTS; i++) {
        u32 position = i * GROUP_SIZE + thread_number();
        pieces[i] = load_slot(starts, slots[MIN(base + position, rows.entry_count - 1)], position, &shared);
        pieces[i].end = base + position < rows.entry_count ? pieces[i].end : pieces[i].first;
    }
    group_sync();
    UNROLL
    for (u32 i = 0; i < HELD_SLOTS; i++) {
        ranks[i] = rank_by_key(&shared, pieces[i], i * GROUP_SIZE + thread_number());
        if (pieces[i].end > pieces[i].first) {
            atomic_add(shared.claims + ranks[i], 1U);
        }
    }
    group_sync();
    UNROLL
    for (u32 i = 0; i < HELD_SLOTS; i++) {
        u32 position = i * GROUP_SIZE + thread_number();
        if (pieces[i].end > pieces[i].first) {
            shared.sources[shared.claims[ranks[i]] > 1 ? rank_exactly(&shared, pieces[i], position) : ranks[i]] =
                (u16)position;
        }
    }
    group_sync();
    UNROLL
    for (u32 i = 0; i < HELD_SLOTS; i++) {
        u32 position = i * GROUP_SIZE + thread_number();
        if (pieces[i].end > pieces[i].first) {
            neighbor item = window_get(&shared, shared.sources[position]);
            ball_slot slot = {item.distance, item.index, pieces[i].row};
            if (slot.row == NO_INDEX) {
                write_neighbor(rows.search, distances, indices, base + position, 0, item);
            } else {
                runs[base + position] = slot;
            }
        }
    }
}

/* Merges each row's runs in pairs. The slots of a finished row are stale, and have that row's number or NO_INDEX. */
KERNEL(GROUP_SIZE)
merge_runs(row_arguments rows, GLOBAL const u32 *RESTRICT starts, GLOBAL const ball_slot *RESTRICT runs,
           GLOBAL ball_slot *RESTRICT merged, GLOBAL u8 *RESTRICT distances, GLOBAL u8 *RESTRICT indices) {
    u32 entry = (u32)item_number();
    if (entry >= rows.entry_count || runs[entry].row == NO_INDEX) {
        return;
    }
    ball_slot slot = runs[entry];
    u32 start = starts[slot.row];
    u32 length = starts[slot.row + 1] - start;
    u32 run = rows.sorted_length;
    if (length <= run) {
        return;
    }
    neighbor item = {slot.distance, slot.index};
    u32 other = MIN(((entry - start) & ~(run - 1)) ^ run, length);
    u32 low = other;
    for (u32 high = MIN(other + run, length); low < high;) {
        u32 middle = low + (high - low) / 2;
        neighbor rival = {runs[start + middle].distance, runs[start + middle].index};
        low = neighbor_precedes(rival, item) ? middle + 1 : low;
        high = neighbor_precedes(rival, item) ? high : middle;
    }
    u32 position = start + ((entry - start) & ~run) + low - other;
    if (length <= 2 * run) {
        write_neighbor(rows.search, distances, indices, position, 0, item);
    } else {
        merged[position] = slot;
    }
}
