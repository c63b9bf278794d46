#include "search/parts.h"

#include "base/settings.h"
#include "search/batches.h"
#include "search/each_structure.h"
#include "search/merger.h"
#include "search/offsets.h"

enum {
    DEFAULT_LIMITS_HELD = 3,        /* a structure may take what the default memory limit, a quarter, leaves */
    FEWEST_HALVED_BYTES = 16 << 20, /* a device that cannot hold this has no use for smaller parts */
    MOST_MERGED_BYTES = 1 << 30
};

typedef struct {
    const search_plan *plan;
    call *owner;
    search_batch whole;
    i64 room; /* bytes, for merging */
    i64 part_points;
} parts_job;

static i64 point_bytes(const search_plan *plan) {
    structure_kind kind = plan->chosen.kind;
    return search_engine_of(kind.device)->point_bytes(kind, &plan->request.points);
}

/* Other programs may hold some of the device's memory, which shows only when it runs out. */
static bool may_halve(const search_plan *plan, nmst_status status, i64 points) {
    return status == NMST_ERROR_MEMORY && points > 1 && points * point_bytes(plan) > FEWEST_HALVED_BYTES;
}

/* The most points that one structure of this kind may have. */
static nmst_status most_points(const nmst_index *index, structure_kind kind, i64 *most) {
    const search_engine *engine = search_engine_of(kind.device);
    *most = INT64_MAX;
    if (engine->point_bytes && index->points.array.location == NMST_HOST && !points_are_batch(&index->points) &&
        !index_find(index, kind)) {
        i64 room = 0;
        TRY(settings_index_memory(&room));
        room = room == NMST_DEFAULT ? DEFAULT_LIMITS_HELD * kind.device->default_memory : room;
        *most = MAX(1, room / engine->point_bytes(kind, &index->points));
    }
    return NMST_OK;
}

bool parts_are_needless(const nmst_index *index, structure_kind kind) {
    i64 most = 0;
    return most_points(index, kind, &most) == NMST_OK && index->points.count <= most;
}

nmst_status parts_prepare(search_plan *plan, nmst_index *index, call *owner) {
    structure_kind kind = plan->chosen.kind;
    i64 count = index->points.count;
    i64 most = 0;
    TRY(most_points(index, kind, &most));
    plan->part_points = count > most ? most : 0;
    if (plan->part_points) {
        return NMST_OK;
    }
    nmst_status status = index_structure(index, owner, kind, &plan->built);
    plan->part_points = most < INT64_MAX && may_halve(plan, status, count) ? divide_up(count, 4) : 0;
    return plan->part_points ? NMST_OK : status;
}

/* Searches for the batch's queries from `row` on, which are numbered from `first` in `queries`. */
static nmst_status search_rows(search_plan *part, call *owner, merger *best, search_batch some, i64 row,
                               i64 first_point) {
    if (some.count <= 0) {
        return NMST_OK;
    }
    if (part->request.goal == GOAL_FILL) {
        search_plan counting = *part;
        counting.request.goal = GOAL_COUNT;
        TRY(merger_aim(best, GOAL_COUNT, row, &some));
        TRY(batches_run(&counting, owner, &some));
    }
    TRY(merger_aim(best, part->request.goal, row, &some));
    TRY(batches_run(part, owner, &some));
    return merger_take(best, owner, row, some.count, first_point);
}

/* In a search of the points themselves, the queries that lie in the part are asked as its own. */
static nmst_status search_part(const parts_job *job, search_plan part, merger *best, i64 first, i64 first_point) {
    const point_set *points = &part.request.points;
    i64 end = first + best->rows;
    i64 own_first = part.request.skip_own_index ? MIN(MAX(first_point, first), end) : end;
    i64 own_end = part.request.skip_own_index ? MIN(MAX(first_point + points->count, first), end) : end;
    search_batch before = {.queries = job->whole.queries, .first = first, .count = own_first - first};
    search_batch after = {.queries = job->whole.queries, .first = own_end, .count = end - own_end};
    search_batch own = {.queries = points, .first = own_first - first_point, .count = own_end - own_first};
    part.request.skip_own_index = false;
    TRY(search_rows(&part, job->owner, best, before, 0, first_point));
    TRY(search_rows(&part, job->owner, best, after, own_end - first, first_point));
    nmst_array radii = part.radii && own.count ? array_rows(part.radii, first_point, points->count) : (nmst_array){0};
    part.radii = part.radii ? &radii : NULL;
    part.request.skip_own_index = true;
    return search_rows(&part, job->owner, best, own, own_first - first, first_point);
}

static nmst_status search_parts(parts_job *job, merger *best, i64 first) {
    const search_request *request = &job->plan->request;
    structure_kind kind = job->plan->chosen.kind;
    for (i64 first_point = 0; first_point < request->points.count;) {
        search_plan part = *job->plan;
        part.part_points = 0;
        part.request.points = points_part(&request->points, first_point, job->part_points);
        i64 count = part.request.points.count;
        nmst_array mask = request->mask ? array_rows(request->mask, first_point, count) : (nmst_array){0};
        part.request.mask = request->mask ? &mask : NULL;
        part.request.k = MIN(request->k, count);
        part.request.form = FORM_SQUARED;
        /* The queries are done only as far as the parts are. */
        job->owner->ceiling = first + (i64)((double)best->rows * (double)first_point / (double)request->points.count);
        job->owner->ceiling = MAX(job->owner->ceiling, job->owner->progress.done);
        TRY(call_report(job->owner, job->owner->ceiling));
        structure *built = NULL;
        nmst_status status = structure_build(kind, job->owner, &part.request.points, &built);
        if (may_halve(job->plan, status, count)) {
            job->part_points = divide_up(count, 4);
            continue;
        }
        TRY(status);
        part.built = built;
        status = search_part(job, part, best, first, first_point);
        structure_release(built);
        TRY(status);
        first_point += count;
    }
    return NMST_OK;
}

/* A batch is halved until its neighbours fit. */
static nmst_status run_batch(void *context, i64 first, i64 count) {
    parts_job *job = context;
    const search_request *request = &job->plan->request;
    search_batch batch = job->whole;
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
        return batch_loop(job->owner, first, first + count, divide_up(count, 2), run_batch, job);
    }
    if (bytes > job->room) {
        return batch_refuse(job->owner, bytes);
    }
    merger best = {0};
    nmst_status status = merger_open(&best, job->owner, request, &batch, entries);
    status = status == NMST_OK ? search_parts(job, &best, first) : status;
    status = status == NMST_OK ? merger_write(&best, job->owner, request->form, &batch) : status;
    merger_close(&best);
    return status;
}

nmst_status parts_run(const search_plan *plan, call *owner, const search_batch *whole) {
    i64 limit = owner->memory;
    i64 ceiling = owner->ceiling;
    parts_job job = {plan, owner, *whole, limit / 2, plan->part_points};
    owner->memory -= job.room;
    nmst_status status = run_batch(&job, whole->first, whole->count);
    owner->memory = limit;
    owner->ceiling = ceiling;
    return status;
}
