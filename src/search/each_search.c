#include "search/each_search.h"

#include "device/each_cloud.h"
#include "search/batches.h"
#include "search/each_structure.h"

enum {
    NEIGHBOR_BYTES = 128 /* in the lists of one query, with room to spare */
};

typedef struct {
    const search_plan *plan;
    const search_batch *whole;
} batch_search;

static nmst_status search_cloud(void *context, call *part, i64 cloud) {
    const batch_search *job = context;
    const search_request *request = &job->plan->request;
    point_set queries = points_cloud(job->whole->queries, cloud);
    if (queries.count == 0) {
        return NMST_OK;
    }
    i64 first_point = clouds_start(&request->points.clouds, cloud);
    i64 first = clouds_start(&request->query_clouds, cloud);
    search_plan own = *job->plan;
    own.built = ((const cloud_structures *)own.built)->each[cloud];
    own.request.points = points_cloud(&request->points, cloud);
    own.request.query_clouds = (cloud_set){0};
    own.request.k = MIN(request->k, MAX(own.request.points.count, 1));
    own.request.numbering = (numbering){.shift = request->numbering.cycle ? 0 : (u32)first_point};
    nmst_array mask =
        request->mask ? array_rows(request->mask, first_point, own.request.points.count) : (nmst_array){0};
    nmst_array radii = own.radii ? array_rows(own.radii, first, queries.count) : (nmst_array){0};
    own.request.mask = mask.rows ? &mask : NULL;
    own.radii = own.radii ? &radii : NULL;

    search_batch some = *job->whole;
    some.queries = &queries;
    some.count = queries.count;
    if (request->goal == GOAL_FILL) {
        some.offsets = array_rows(&some.offsets, first, queries.count + 1);
    } else {
        some.distances = array_rows(&some.distances, first, queries.count);
        some.indices = array_rows(&some.indices, first, queries.count);
    }
    return batches_run(&own, part, &some);
}

nmst_status each_search_run(const search_plan *plan, call *owner, const search_batch *whole) {
    const search_request *request = &plan->request;
    cloud_loop loop = {.on = plan->chosen.kind.device,
                       .clouds = &request->points.clouds,
                       .asking = &request->query_clouds,
                       .d = request->points.d,
                       .point_bytes = NEIGHBOR_BYTES,
                       .run = search_cloud,
                       .context = &(batch_search){plan, whole}};
    return each_cloud_run(owner, &loop);
}
