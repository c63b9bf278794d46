#include "search/cpu/brute/far_groups.h"

#include <string.h>

#include "base/frame.h"

#define FAR_RATIO 0x1p-12 /* of D to a sampled point, over D to the centre */

enum {
    FEWEST_POINTS = 4096, /* that repay measuring the sample */
    FEWEST_MEMBERS = 24,  /* that repay packing the points again */
    PROBES = 8
};

static i64 sampled_row(const point_set *points, int number) {
    return points->count * (2 * number + 1) / MOST_FAR_GROUPS / 2;
}

/* Equal rows say nothing of a group. */
static bool belongs(const cpu_search *opened, const double *query, const double *sampled, double from_centre) {
    double distance = opened->product->measure(wide_row(query), wide_row(sampled), opened->base.request.points.d);
    return distance > 0 && distance < FAR_RATIO * from_centre;
}

bool far_groups_exist(const cpu_search *opened, const point_set *queries, i64 first, i64 count) {
    const point_set *points = &opened->base.request.points;
    if (!opened->filter.levels || opened->filter.copy || points->metric == METRIC_INNER ||
        points->count < FEWEST_POINTS || count < FEWEST_MEMBERS) {
        return false;
    }
    i64 d = points->d;
    double *centre = filter_worker_room(opened, 0);
    double *sampled = centre + d;
    double *probes = sampled + d;
    double from_centre[PROBES];
    nmst_array sample = frame_sample(&points->array);
    frame_fit(&sample, points->metric, centre);
    for (int i = 0; i < PROBES; i++) {
        points_read(queries, first + count * i / PROBES, 1, probes + i * d);
        from_centre[i] = opened->product->measure(wide_row(probes + i * d), wide_row(centre), points->d);
    }
    for (int number = 0; number < MOST_FAR_GROUPS; number++) {
        points_read(points, sampled_row(points, number), 1, sampled);
        for (int i = 0; i < PROBES; i++) {
            if (belongs(opened, probes + i * d, sampled, from_centre[i])) {
                return true;
            }
        }
    }
    return false;
}

static void swap_queries(filter_batch *work, double *from_centre, i64 one, i64 other) {
    i64 d = work->plan.packings->d;
    double *queries = work->held.queries;
    for (i64 axis = 0; axis < d; axis++) {
        double value = queries[one * d + axis];
        queries[one * d + axis] = queries[other * d + axis];
        queries[other * d + axis] = value;
    }
    best_list *list = work->shared[one].list;
    shared_start(work->shared + one, work->shared[other].list);
    shared_start(work->shared + other, list);
    double distance = from_centre[one];
    from_centre[one] = from_centre[other];
    from_centre[other] = distance;
}

far_groups far_groups_gather(filter_batch *work) {
    const cpu_search *opened = work->held.search;
    const point_set *points = &opened->base.request.points;
    const search_batch *batch = work->held.batch;
    far_groups groups = {.starts = {batch->count}};
    if (work->plan.is_mutual || !far_groups_exist(opened, batch->queries, batch->first, batch->count)) {
        return groups;
    }
    work->is_reordered = true;
    i64 d = points->d;
    double *sampled = filter_worker_room(opened, 0);
    double *from_centre = work->scales; /* which only an inner product needs */
    for (i64 row = 0; row < batch->count; row++) {
        from_centre[row] = opened->product->measure(wide_row(work->held.queries + row * d),
                                                    wide_row(work->plan.packings->centre), points->d);
    }
    for (int number = 0; number < MOST_FAR_GROUPS; number++) {
        points_read(points, sampled_row(points, number), 1, sampled);
        i64 start = groups.starts[0];
        for (i64 row = start; row-- > 0;) {
            if (belongs(opened, work->held.queries + row * d, sampled, from_centre[row])) {
                swap_queries(work, from_centre, row, --start);
            }
        }
        if (groups.starts[0] - start >= FEWEST_MEMBERS) {
            memmove(groups.starts + 1, groups.starts, (size_t)++groups.count * sizeof *groups.starts);
            memmove(groups.centres + 1, groups.centres, (size_t)(groups.count - 1) * sizeof *groups.centres);
            groups.starts[0] = start;
            groups.centres[0] = sampled_row(points, number);
        }
    }
    return groups;
}
