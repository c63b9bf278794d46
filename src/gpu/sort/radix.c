/* The host's side of radix.cl. */
#include "gpu/sort/radix.h"

gpu_keyed gpu_keyed_allocate(gpu_queue *work, i64 count) {
    gpu_keyed items;
    for (int i = 0; i < 2; i++) {
        items.keys[i] = queue_allocate(work, count * (i64)sizeof(u32));
        items.rows[i] = queue_allocate(work, count * (i64)sizeof(u32));
    }
    items.counts = queue_allocate(work, divide_up(count, SORT_TILE) * DIGIT_COUNT * (i64)sizeof(u32));
    items.digit_totals = queue_allocate(work, DIGIT_COUNT * sizeof(u32));
    return items;
}

void gpu_scan_rows(gpu_queue *work, void *counts, u32 rows, u32 columns, void *totals) {
    sort_arguments pass = {.tiles = columns};
    LAUNCH(work, per_group("sort", "scan_rows", rows), pass, counts, totals);
}

void gpu_keyed_sort(gpu_queue *work, gpu_keyed *items, u32 count, int first_bit, int end_bit) {
    sort_arguments pass = {count, (u32)divide_up(count, SORT_TILE), (u32)first_bit};
    /* A lone tile needs no scan: its counts are the totals, and nothing comes before it. */
    bool is_lone = pass.tiles == 1;
    if (is_lone) {
        queue_fill(work, items->counts, 0, DIGIT_COUNT);
    }
    for (; pass.shift < (u32)end_bit; pass.shift += DIGIT_BITS) {
        LAUNCH(work, per_group("sort", "count_digits", pass.tiles), pass, items->keys[0],
               is_lone ? items->digit_totals : items->counts);
        if (!is_lone) {
            gpu_scan_rows(work, items->counts, DIGIT_COUNT, pass.tiles, items->digit_totals);
        }
        LAUNCH(work, per_group("sort", "scatter_digits", pass.tiles), pass, items->keys[0], items->rows[0],
               items->counts, items->digit_totals, items->keys[1], items->rows[1]);
        swap_buffers(items->keys);
        swap_buffers(items->rows);
    }
}
