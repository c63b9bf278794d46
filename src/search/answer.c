#include "search/answer.h"

#include "device/clouds.h"
#include "search/masks.h"
#include "search/segments.h"

static nmst_status answer(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole) {
    call_expect(owner, whole->count);
    TRY((index->segments ? segments_search : masks_search)(plan, index, owner, whole));
    return call_report(owner, whole->count);
}

static nmst_status divide_queries(const nmst_index *index, call *owner, const nmst_array *offsets, point_set *queries) {
    cloud_layout clouds = index->points.clouds.layout;
    if (!offsets && clouds.size == RAGGED) {
        return FAIL(NMST_ERROR_VALUE, "the points have offsets, so the queries need offsets too");
    }
    TRY(clouds_read(&queries->clouds, owner, offsets ? 0 : clouds.count, offsets, queries->count, "queries"));
    if (queries->clouds.layout.count && !clouds.count) {
        return FAIL(NMST_ERROR_VALUE, "the queries have offsets, but the points are no batch of clouds");
    }
    if (queries->clouds.layout.count != clouds.count) {
        return FAIL(NMST_ERROR_VALUE, "the queries' offsets are for %lld clouds, but the points are a batch of %lld",
                    (long long)queries->clouds.layout.count, (long long)clouds.count);
    }
    return NMST_OK;
}

nmst_status search_answer(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole,
                          const nmst_array *offsets) {
    plan->request.skip_own_index = whole->queries == &index->points;
    if (plan->request.skip_own_index) {
        return offsets ? FAIL(NMST_ERROR_VALUE, "there are offsets of queries, but no queries")
                       : answer(plan, index, owner, whole);
    }
    if (!offsets && !points_are_batch(&index->points) && !index->points.clouds.starts) {
        return answer(plan, index, owner, whole);
    }
    point_set queries = *whole->queries;
    search_batch divided = *whole;
    divided.queries = &queries;
    nmst_status status = divide_queries(index, owner, offsets, &queries);
    status = status == NMST_OK ? answer(plan, index, owner, &divided) : status;
    clouds_free(&queries.clouds);
    return status;
}
