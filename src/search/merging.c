#include "search/merging.h"

#include "search/offsets.h"

enum {
    MOST_MERGED_BYTES = 1 << 30
};

typedef struct {
    call *owner;
    const search_request *request;
    const search_batch *whole;
    i64 room; /* bytes */
    every_part *search_all;
    void *context;
} merging_job;

static nmst_status search_for(const part_search *part, search_goal goal, call *owner, merger *best, search_batch some,
                              i64 row) {
    search_plan plan = *part->plan;
    plan.request.goal = goal;
    TRY(merger_aim(best, goal, row, &some));
    return part->run(part->context, &plan, owner, &some);
}

nmst_status merging_search(const part_search *part, call *owner, merger *best, search_batch some, i64 row,
                           i64 first_point) {
    search_goal goal = part->plan->request.goal;
    if (some.count <= 0) {
        return NMST_OK;
    }
    TRY(goal == GOAL_FILL ? search_for(part, GOAL_COUNT, owner, best, some, row) : NMST_OK);
    TRY(search_for(part, goal, owner, best, some, row));
    return merger_take(best, owner, row, some.count, first_point);
}

/* A batch is halved until its neighbours fit. */
static nmst_status run_batch(void *context, i64 first, i64 count) {
    const merging_job *job = context;
    const search_request *request = job->request;
    search_batch batch = *job->whole;
    i64 row = first - batch.first;
    i64 entries = request->goal == GOAL_BEST ? count * request->k : 0;
    batch.count = count;
    if (request->goal == GOAL_FILL) {
        batch.offsets = array_rows(&batch.offsets, row, count + 1);
        TRY(offsets_span(job->owner, &batch.offsets, batch.indices.rows, &batch.first_entry, &entries));
    }
    bool is_fill = request->goal == GOAL_FILL;
    batch.distances = array_rows(&batch.distances, is_fill ? batch.first_entry : row, is_fill ? entries : count);
    batch.indices = array_rows(&batch.indices, is_fill ? batch.first_entry : row, is_fill ? entries : count);
    i64 bytes = merger_bytes(&batch, entries);
    if (count > 1 && bytes > MIN(job->room, MOST_MERGED_BYTES)) {
        return batch_loop(job->owner, first, first + count, divide_up(count, 2), run_batch, context);
    }
    if (bytes > job->room) {
        return batch_refuse(job->owner, bytes);
    }
    merger best = {0};
    nmst_status status = merger_open(&best, job->owner, request, &batch, entries);
    status = status == NMST_OK ? job->search_all(job->context, &best, first) : status;
    status = status == NMST_OK ? merger_write(&best, job->owner, request->form, &batch) : status;
    merger_close(&best);
    return status;
}

nmst_status merging_run(call *owner, const search_request *request, const search_batch *whole, every_part *search_all,
                        void *context) {
    i64 limit = owner->memory;
    i64 ceiling = owner->ceiling;
    merging_job job = {owner,      request, whole, limit == NMST_DEFAULT ? MOST_MERGED_BYTES / 2 : limit / 2,
                       search_all, context};
    owner->memory -= limit == NMST_DEFAULT ? 0 : job.room;
    nmst_status status = run_batch(&job, whole->first, whole->count);
    owner->memory = limit;
    owner->ceiling = ceiling;
    return status;
}
