/* The host's side of balls.cl: what comes before and after any method, in a search by radius. */
#include "search/gpu/search.h"

enum {
    /* Larger batches walk a tree faster, since their queries lie closer together. But the slots of two must stay among
     * a large device's idle blocks, or every call would allocate them afresh. */
    MOST_BATCH_ENTRIES = 1 << 27
};

void gpu_balls_prepare(gpu_search *self) {
    self->base.cost.row_bytes += 2 * sizeof(u32) + sizeof(i64);
    self->base.entry_bytes = 2 * sizeof(ball_slot);
    self->base.most_entries = MOST_BATCH_ENTRIES;
}

static row_arguments rows_of(const gpu_flight *flight) {
    return (row_arguments){.search = flight->arguments,
                           .first_entry = flight->batch.first_entry,
                           .entry_count = (u32)flight->batch.indices.rows};
}

static u32 read_verdict(gpu_flight *flight) {
    u32 verdict = 0;
    queue_read(&flight->work, flight->balls.verdict, &verdict, sizeof verdict);
    if (verdict == ROWS_MISMATCHED) {
        queue_fail(&flight->work, refuse_offsets());
    }
    return verdict;
}

void gpu_balls_begin(gpu_flight *flight) {
    gpu_queue *work = &flight->work;
    const search_batch *batch = &flight->batch;
    gpu_balls *balls = &flight->balls;
    nmst_array limits = nmst_host_array(batch->limits, NMST_FLOAT64, batch->limits ? batch->count : 0, 1);
    flight->arguments.has_limits = batch->limits != NULL;
    *balls = (gpu_balls){.limits = transfer_input(work, &limits).buffer};
    balls->found = queue_allocate(work, batch->count * (i64)sizeof(u32));
    queue_fill(work, balls->found, 0, batch->count);
    if (!flight->arguments.is_fill) {
        return;
    }
    row_arguments rows = rows_of(flight);
    gpu_view offsets = transfer_input(work, &batch->offsets);
    rows.offsets = offsets.layout;
    balls->starts = queue_allocate(work, (batch->count + 1) * (i64)sizeof(u32));
    balls->slots = queue_allocate(work, rows.entry_count * (i64)sizeof(ball_slot));
    balls->verdict = queue_allocate(work, sizeof(u32));
    queue_fill(work, balls->verdict, 0, 1);
    LAUNCH(work, per_item("rows", "list_starts", batch->count + 1), rows, offsets.buffer, balls->starts,
           balls->verdict);
    /* Offsets that never fall keep every row within the slots, and apart from the others. */
    read_verdict(flight);
}

void gpu_balls_finish(gpu_flight *flight) {
    gpu_queue *work = &flight->work;
    const gpu_balls *balls = &flight->balls;
    row_arguments rows = rows_of(flight);
    LAUNCH(work, per_item("rows", "settle_counts", flight->batch.count), rows, balls->found, balls->starts,
           balls->verdict, flight->indices.buffer);
    if (!rows.search.is_fill) {
        return;
    }
    /* Once the counts match, every slot has been written, and its row number can be trusted. */
    u32 longest = read_verdict(flight);
    if (work->status != NMST_OK) {
        return;
    }
    i64 run_bytes = longest ? rows.entry_count * (i64)sizeof(ball_slot) : 0;
    void *runs[2] = {queue_allocate(work, run_bytes), balls->slots};
    queue_fill(work, runs[0], NO_INDEX, run_bytes / (i64)sizeof(u32));
    LAUNCH(work, per_group("rows", "sort_pieces", divide_up(rows.entry_count, PIECE_SPAN)), rows, balls->starts,
           balls->slots, runs[0], flight->distances.buffer, flight->indices.buffer);
    int turn = 0;
    for (rows.sorted_length = PIECE_SLOTS; rows.sorted_length < longest; rows.sorted_length *= 2, turn = !turn) {
        LAUNCH(work, per_item("rows", "merge_runs", rows.entry_count), rows, balls->starts, runs[turn], runs[!turn],
               flight->distances.buffer, flight->indices.buffer);
    }
}
