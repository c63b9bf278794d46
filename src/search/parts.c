#include "search/parts.h"

#include "base/settings.h"
#include "search/batches.h"
#include "search/each_structure.h"
#include "search/merging.h"

enum {
    DEFAULT_LIMITS_HELD = 3, /* the default memory limit is a quarter of a GPU, and a structure may take the rest */
    FEWEST_HALVED_BYTES = 16 << 20 /* a device that cannot hold this has no use for smaller parts */
};

typedef struct {
    const search_plan *plan;
    call *owner;
    search_batch whole;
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

static nmst_status run_part(void *context, search_plan *part, call *owner, const search_batch *some) {
    (void)context;
    return batches_run(part, owner, some);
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
    TRY(merging_search(&(part_search){&part, run_part, NULL}, job->owner, best, before, 0, first_point));
    TRY(merging_search(&(part_search){&part, run_part, NULL}, job->owner, best, after, own_end - first, first_point));
    nmst_array radii = part.radii && own.count ? array_rows(part.radii, first_point, points->count) : (nmst_array){0};
    part.radii = part.radii ? &radii : NULL;
    part.request.skip_own_index = true;
    return merging_search(&(part_search){&part, run_part, NULL}, job->owner, best, own, own_first - first, first_point);
}

static nmst_status search_parts(void *context, merger *best, i64 first) {
    parts_job *job = context;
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
        part.request.form = metric_exact_form(request->form);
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

nmst_status parts_run(const search_plan *plan, call *owner, const search_batch *whole) {
    return merging_run(owner, &plan->request, whole, search_parts,
                       &(parts_job){plan, owner, *whole, plan->part_points});
}
