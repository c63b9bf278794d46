#include "search/masks.h"

#include <string.h>

#include "base/memory.h"
#include "device/devices.h"
#include "search/equal_rows.h"
#include "search/offsets.h"
#include "search/search.h"

/* The largest fraction of the rows that is worth gathering: for many queries, and for few or on a tree. */
#define MOST_GATHERED 0.125
#define MOST_GATHERED_FOR_FEW 0.02
#define FEWEST_REMOTE_TERMS 1e8 /* in a search that repays reading a mask back from a GPU */

enum {
    SAMPLES = 256,
    FEWEST_POINTS = 4096,
    MANY_QUERIES = 64,
    MOST_QUERIES_IN_PLACE = 8, /* that the CPU's brute force takes past the masked rows, with no copy */
    MOST_TREE_DIMENSIONS = 4,
    FEWEST_BRUTE_DIMENSIONS = 32
};

static nmst_status sample_mask(const nmst_array *mask, call *owner, double *left_out) {
    u8 flags[SAMPLES] = {0};
    nmst_array sample = spaced_rows(mask, 0, (mask->rows / SAMPLES - 1) | 1, SAMPLES);
    nmst_array local = nmst_host_array(flags, NMST_BOOL, SAMPLES, 1);
    TRY(device_copy(owner, &sample, &local));
    int count = 0;
    for (int i = 0; i < SAMPLES; i++) {
        count += flags[i] != 0;
    }
    *left_out = (double)count / SAMPLES;
    return NMST_OK;
}

/* The most kept rows that are worth gathering, and that leave half of the memory limit. */
static i64 most_gathered(const search_plan *plan, const nmst_index *index, const call *owner, i64 m) {
    const nmst_array *rows = &index->given;
    bool is_in_place = rows->location == NMST_HOST && m <= MOST_QUERIES_IN_PLACE &&
                       rows->columns >= FEWEST_BRUTE_DIMENSIONS && index->method != NMST_METHOD_TREE;
    if (plan->request.skip_own_index || index->points.are_places || is_in_place) {
        return -1;
    }
    double share = m >= MANY_QUERIES && rows->columns > MOST_TREE_DIMENSIONS ? MOST_GATHERED : MOST_GATHERED_FOR_FEW;
    i64 room = (owner->memory == NMST_DEFAULT ? index->home->default_memory : owner->memory) / 2 - rows->rows;
    /* The copy, its structure, and the list. */
    return MIN((i64)(share * (double)rows->rows), room / (rows->columns + 2) / (4 * (i64)sizeof(double)));
}

/* Returns how many rows are kept, or more than `most`. */
static i64 list_kept(const u8 *flags, i64 rows, i64 most, u32 *list) {
    i64 count = 0;
    for (const u8 *at = flags; count <= most && (at = memchr(at, 0, (size_t)(flags + rows - at))); at++) {
        list[count++] = (u32)(at - flags);
    }
    return count;
}

static nmst_status renumber(const search_plan *plan, call *owner, const search_batch *whole, const u32 *list,
                            i64 count) {
    nmst_array indices = whole->indices;
    if (plan->request.goal == GOAL_FILL) {
        i64 first = 0;
        i64 entries = 0;
        TRY(offsets_span(owner, &whole->offsets, indices.rows, &first, &entries));
        indices = array_rows(&indices, first, entries);
    }
    if (plan->request.goal == GOAL_COUNT || array_size(&indices) == 0 || count == 0) {
        return NMST_OK;
    }
    device *home = NULL;
    TRY(device_at(indices.location, &home));
    return home->arrays->renumber(home, owner, &indices, list, count);
}

/* The list rises, so ties fall as they would among all the rows. */
static nmst_status search_listed(const search_plan *plan, nmst_index *index, call *owner, const search_batch *whole,
                                 const u32 *list, i64 count) {
    const nmst_array *given = &index->given;
    owned_array rows = {0};
    nmst_index *kept = NULL;
    i64 limit = owner->memory;
    TRY(index_validate(index, owner));
    nmst_status status = owned_allocate(&rows, owner, given->location, given->type, count, given->columns);
    status =
        status == NMST_OK && count ? index->home->arrays->gather(index->home, owner, given, list, &rows.array) : status;
    status = status == NMST_OK ? index_make_like(index, owner, &rows, false, &kept) : status;
    owned_free(&rows);
    TRY(status);
    search_plan part = search_plan_for(plan, kept, NULL);
    part.request.left_out = 0;
    owner->memory = limit == NMST_DEFAULT ? limit : limit / 2;
    status = search_index(&part, kept, owner, whole);
    owner->memory = limit;
    nmst_index_destroy(kept);
    return status == NMST_OK ? renumber(plan, owner, whole, list, count) : status;
}

static nmst_status search_few(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole, i64 most) {
    const nmst_array *mask = plan->request.mask;
    bool is_readable = mask->location == NMST_HOST && mask->row_stride == 1;
    u32 *list = memory_allocate((most + 1) * (i64)sizeof *list + (is_readable ? 0 : mask->rows));
    TRY(list ? NMST_OK : NMST_ERROR_MEMORY);
    nmst_array local = is_readable ? *mask : array_packed(mask, list + most + 1, NMST_HOST);
    nmst_status status = is_readable ? NMST_OK : device_copy(owner, mask, &local);
    i64 count = status == NMST_OK ? list_kept(local.data, local.rows, most, list) : 0;
    status = status == NMST_OK && count <= most ? search_listed(plan, index, owner, whole, list, count) : status;
    memory_free(list);
    return status == NMST_OK && count > most ? search_index(plan, index, owner, whole) : status;
}

static nmst_status search_masked(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole) {
    const nmst_array *mask = plan->request.mask;
    const point_set *points = &index->points;
    if (!mask || points->count < FEWEST_POINTS || points_are_batch(points) || owner->no_wait || whole->count == 0 ||
        (mask->location != NMST_HOST &&
         (double)points->count * (double)whole->count * points->d < FEWEST_REMOTE_TERMS)) {
        return search_index(plan, index, owner, whole);
    }
    TRY(sample_mask(mask, owner, &plan->request.left_out));
    i64 most = most_gathered(plan, index, owner, whole->count);
    bool may_be_few = (1 - plan->request.left_out) * (double)points->count <= 2 * (double)most;
    return may_be_few ? search_few(plan, index, owner, whole, most) : search_index(plan, index, owner, whole);
}

nmst_status masks_search(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole) {
    const nmst_array *given = plan->request.mask;
    device *serving = index->device;
    TRY(given ? device_reach(&serving, &index->points.array, "points") : NMST_OK);
    TRY(given ? device_reach(&serving, given, "mask") : NMST_OK);
    u8 *flags = NULL;
    nmst_status status = equal_rows_mask(&plan->request, index, owner, whole->count, &flags);
    if (!flags) {
        return status == NMST_OK ? search_masked(plan, index, owner, whole) : status;
    }
    nmst_array mask = nmst_host_array(flags, NMST_BOOL, index->points.count, 1);
    i64 limit = owner->memory;
    owner->memory -= limit == NMST_DEFAULT ? 0 : 4 * mask.rows;
    plan->request.mask = &mask;
    status = status == NMST_OK ? search_masked(plan, index, owner, whole) : status;
    plan->request.mask = given;
    owner->memory = limit;
    memory_free(flags);
    return status;
}
