/* The host's side of order.cl. */
#include "gpu/sort/order.h"

enum {
    SPARE_KEY_BITS = 4, /* beyond one cell for each record: a radix pass is cheaper than another round */
    MOST_ROUNDS = 32,
    FEWEST_CURVE_BITS = 10
};

typedef struct {
    gpu_keyed keyed;
    void *slots[2];
    void *totals;
    void *anchors;
    void *reaches;
    void *axes;
    void *spreads;
    void *has_extent;
} order_buffers;

static const char *order_program(bool wide) {
    return wide ? "order_wide" : "order_narrow";
}

static i64 run_bytes(int d) {
    return 5 + d * (i64)(8 + sizeof(curve_axis) + sizeof(bit_spread));
}

i64 gpu_order_row_bytes(int d, bool wide) {
    return record_size(d, wide) + 8 * (i64)sizeof(u32) + (i64)sizeof(u16) + run_bytes(d) / TIE_SPAN + 2;
}

gpu_order gpu_order_pack(gpu_queue *work, const point_set *points, i64 first, i64 count, bool wide) {
    gpu_order order = {.wide = wide, .d = points->d, .count = (u32)count};
    gpu_source source = transfer_points(work, points, first, count);
    order.records = queue_allocate(work, count * record_size(order.d, wide));
    source.pack.quads = record_quads(order.d);
    const char *kernel = points->grid ? "pack_pixels" : "pack_records";
    LAUNCH(work, per_item(order_program(wide), kernel, count), source.pack, source.values, source.extras,
           order.records);
    return order;
}

void gpu_order_divide(gpu_queue *work, gpu_order *order, cloud_layout clouds, void *starts, i64 first) {
    if (clouds.count > 0) {
        cloud_arguments rows = {clouds, first, order->count};
        order->clouds = queue_allocate(work, order->count * (i64)sizeof(u32));
        order->cloud_bits = bit_length((u32)clouds.count); /* the highest number stays free, for invalid rows */
        LAUNCH(work, per_item("sort", "number_clouds", order->count), rows, starts, order->clouds);
    }
}

/* Sorts one round's items, whose run numbers are in keys[1], and counts the long runs of equal keys that are left. */
static void sort_round(gpu_queue *work, gpu_order *order, order_buffers *buffers, order_arguments *round) {
    const char *program = order_program(order->wide);
    u32 tiles = (u32)divide_up(round->count, STRIP_TILE);
    round->cloud_bits = round->round_number ? 0 : order->cloud_bits;
    int run_bits = bit_length(round->run_count - 1) + round->cloud_bits;
    int wanted = MAX(bit_length(round->count) + SPARE_KEY_BITS, run_bits + FEWEST_CURVE_BITS);
    int bits = (int)MIN(32, divide_up(wanted, DIGIT_BITS) * DIGIT_BITS);
    round->curve_bits = bits - run_bits;
    order->cloud_depth = round->cloud_bits ? (u32)(32 - round->curve_bits) : order->cloud_depth;
    queue_fill(work, buffers->reaches, 0, 2 * (i64)round->run_count * order->d);
    LAUNCH(work, per_group(program, "measure_runs", tiles), *round, order->records, buffers->keyed.rows[0],
           buffers->keyed.keys[1], buffers->anchors, buffers->reaches);
    LAUNCH(work, per_item(program, "fit_runs", round->run_count), *round, order->records, buffers->anchors,
           buffers->reaches, buffers->axes, buffers->spreads, buffers->has_extent);
    LAUNCH(work, per_item(program, "make_keys", round->count), *round, order->records, buffers->keyed.rows[0],
           buffers->keyed.keys[1], buffers->axes, buffers->spreads, order->clouds, buffers->keyed.keys[0]);
    gpu_keyed_sort(work, &buffers->keyed, round->count, 0, bits);
    LAUNCH(work, per_group(program, "scatter_items", tiles), *round, buffers->keyed.keys[0], buffers->keyed.rows[0],
           buffers->slots[0], buffers->has_extent, order->ordered, order->depths, buffers->keyed.counts,
           buffers->totals);
    gpu_scan_rows(work, buffers->keyed.counts, TOTAL_RUNS + 1, tiles, buffers->totals);
}

static order_buffers allocate_buffers(gpu_queue *work, const gpu_order *order) {
    i64 bytes = order->count * (i64)sizeof(u32);
    i64 most_runs = order->count / TIE_SPAN + 1;
    order_buffers buffers = {.keyed = gpu_keyed_allocate(work, order->count)};
    for (int i = 0; i < 2; i++) {
        buffers.slots[i] = queue_allocate(work, bytes);
    }
    buffers.totals = queue_allocate(work, TOTAL_COUNT * sizeof(u32));
    buffers.anchors = queue_allocate(work, most_runs * (i64)sizeof(u32));
    buffers.reaches = queue_allocate(work, most_runs * order->d * 2 * (i64)sizeof(u32));
    buffers.axes = queue_allocate(work, most_runs * order->d * (i64)sizeof(curve_axis));
    buffers.spreads = queue_allocate(work, most_runs * order->d * (i64)sizeof(bit_spread));
    buffers.has_extent = queue_allocate(work, most_runs);
    return buffers;
}

void gpu_order_sort(gpu_queue *work, gpu_order *order, u32 tolerated) {
    order->ordered = queue_allocate(work, order->count * (i64)sizeof(u32));
    order->depths = queue_allocate(work, order->count * (i64)sizeof(u16));
    int kept = work->block_count;
    order_buffers buffers = allocate_buffers(work, order);
    order_arguments round = {.count = order->count, .run_count = 1, .d = order->d, .quads = record_quads(order->d)};
    while (round.count > 0) {
        sort_round(work, order, &buffers, &round);
        u32 totals[TOTAL_COUNT];
        queue_read(work, buffers.totals, totals, sizeof totals);
        order->valid = totals[TOTAL_VALID];
        if (totals[TOTAL_ITEMS] <= tolerated || round.round_number + 1 == MOST_ROUNDS) {
            break;
        }
        LAUNCH(work, per_group(order_program(order->wide), "gather_ties", divide_up(round.count, STRIP_TILE)), round,
               buffers.keyed.keys[0], buffers.keyed.rows[0], buffers.slots[0], buffers.has_extent, buffers.keyed.counts,
               buffers.keyed.rows[1], buffers.keyed.keys[1], buffers.slots[1], buffers.anchors);
        swap_buffers(buffers.keyed.rows);
        swap_buffers(buffers.slots);
        round.count = totals[TOTAL_ITEMS];
        round.run_count = totals[TOTAL_RUNS];
        round.round_number++;
    }
    queue_rewind(work, kept);
}
