/* The host's side of seed.cl. */
#include "kmeans/gpu/state.h"

enum {
    MOST_UNPAUSED_ROUNDS = 256
};

nmst_status gpu_cluster_seed(device *target, call *owner, const seeding_job *job, i64 *chosen) {
    gpu_queue work;
    queue_open(&work, target, owner);
    gpu_view source = transfer_input(&work, &job->rows);
    seed_arguments seed = {.source = source.layout,
                           .rows = (u32)job->rows.rows,
                           .tiles = (u32)divide_up(job->rows.rows, SEEDING_TILE),
                           .d = (i32)job->rows.columns,
                           .wide = element_is_wide(job->rows.type),
                           .trials = (u32)job->trials,
                           .k = (u32)job->k,
                           .first_row = (u32)chosen[0]};
    i64 positions = (i64)seed.tiles * SEEDING_TILE;
    i64 trial_bytes = positions * job->trials * (i64)sizeof(double);
    void *tiles = queue_allocate(&work, positions * seed.d * (seed.wide ? 8 : 4));
    void *weights = queue_upload(&work, job->weights, seed.rows * (i64)sizeof(double));
    void *draws = queue_upload(&work, job->draws, (job->k - 1) * job->trials * (i64)sizeof(double));
    void *nearest[2] = {queue_allocate(&work, trial_bytes), queue_allocate(&work, trial_bytes)};
    void *running = queue_allocate(&work, trial_bytes);
    void *tile_sums = queue_allocate(&work, trial_bytes / SEEDING_TILE);
    void *picks = queue_allocate(&work, (MOST_TRIALS + 1) * sizeof(u32));
    i64 value_bytes = (seed.d + (i64)VALUES_IN_FLIGHT * REFERENCE_SUMS) * MOST_TRIALS * (i64)sizeof(double);
    void *trials = queue_allocate(&work, value_bytes);
    void *found = queue_allocate(&work, job->k * (i64)sizeof *chosen);
    queue_fill(&work, trials, 0, value_bytes / 4);
    queue_fill(&work, tile_sums, 0, trial_bytes / SEEDING_TILE / 4);
    LAUNCH(&work, per_item("kmeans_seed", "transpose_rows", positions), seed, source.buffer, tiles);
    double round_seconds =
        (double)positions * seed.d * job->trials * cost_seconds(target, gpu_costs.kmeans.seeding_term);
    u32 unpaused = (u32)fmin(1 + launch_seconds(target) / round_seconds, MOST_UNPAUSED_ROUNDS);
    for (; seed.round <= seed.k && work.status == NMST_OK; seed.round++) {
        LAUNCH(&work, per_group("kmeans_seed", "draw_trials", 1), seed, tiles, draws, running, tile_sums, picks, trials,
               found);
        LAUNCH(&work, per_item("kmeans_seed", "measure_trials", seed.round < seed.k ? positions : 0), seed, tiles,
               weights, trials, picks, nearest[(seed.round + 1) % 2], nearest[seed.round % 2], running, tile_sums);
        if ((seed.round + 1) % unpaused == 0) {
            queue_pause(&work);
        }
    }
    queue_read(&work, found, chosen, job->k * (i64)sizeof *chosen);
    return queue_close(&work);
}
