#include "search/segments.h"

#include "base/memory.h"
#include "device/devices.h"
#include "search/changes.h"
#include "search/masks.h"
#include "search/merging.h"
#include "search/search.h"

enum {
    POINTS_PER_QUERY = 16 /* with fewer, merging the segments costs less than merging their answers */
};

typedef struct {
    const search_plan *plan;
    const nmst_index *index;
    call *owner;
    const point_set *queries;
} segments_job;

/* A segment, and where its rows start. */
typedef struct {
    const segment *own;
    i64 first;
} placed_segment;

/* `plan` is still that of the whole index. */
static nmst_status search_segment(void *context, search_plan *plan, call *owner, const search_batch *some) {
    const placed_segment *at = context;
    nmst_index *rows = at->own->rows;
    const removed_rows *removed = at->own->removed;
    i64 count = rows->points.count;
    nmst_array given = plan->request.mask ? array_rows(plan->request.mask, at->first, count) : (nmst_array){0};
    nmst_array mask = removed ? nmst_host_array(removed->flags, NMST_BOOL, count, 1) : given;
    u8 *both = NULL;
    nmst_status status = NMST_OK;
    if (removed && plan->request.mask) {
        mask.data = both = memory_allocate(count);
        status = both ? device_copy(owner, &given, &mask) : NMST_ERROR_MEMORY;
        for (i64 row = 0; row < count && status == NMST_OK; row++) {
            both[row] |= removed->flags[row];
        }
    }
    search_plan part = search_plan_for(plan, rows, removed || plan->request.mask ? &mask : NULL);
    status = status == NMST_OK ? masks_search(&part, rows, owner, some) : status;
    memory_free(both);
    return status;
}

/* The largest comes last, so that it is the one that the call explains, and the one whose progress counts. */
static nmst_status search_all(void *context, merger *best, i64 first) {
    const segments_job *job = context;
    search_plan exact = *job->plan;
    exact.request.form = metric_exact_form(exact.request.form);
    placed_segment at = {job->index->segments + job->index->segment_count, job->index->points.count};
    while (at.own > job->index->segments) {
        at.first -= (--at.own)->rows->points.count;
        job->owner->ceiling = MAX(job->owner->progress.done, at.first ? first : first + best->rows);
        search_batch some = {.queries = job->queries, .first = first, .count = best->rows};
        TRY(merging_search(&(part_search){&exact, search_segment, &at}, job->owner, best, some, 0, at.first));
    }
    return NMST_OK;
}

nmst_status segments_search(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole) {
    device *serving = index->device;
    TRY(device_reach(&serving, &index->points.array, "points"));
    TRY(search_reach(&serving, &plan->request, whole));
    bool is_merged = index->segment_count == 1 || index->merged || plan->request.skip_own_index;
    if (!is_merged && whole->count * POINTS_PER_QUERY <= index->points.count) {
        return merging_run(owner, &plan->request, whole, search_all,
                           &(segments_job){plan, index, owner, whole->queries});
    }
    placed_segment at = {0};
    TRY(changes_merged(index, owner, &at.own));
    search_batch own = *whole;
    own.queries = plan->request.skip_own_index ? &at.own->rows->points : own.queries;
    return search_segment(&at, plan, owner, &own);
}
