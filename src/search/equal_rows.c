#include "search/equal_rows.h"

#include <string.h>

#include "base/memory.h"
#include "device/devices.h"

/* The least n × m × d for which looking for equal rows pays: with points on the host, and on a GPU. */
#define FEWEST_HOST_TERMS 1e8
#define FEWEST_REMOTE_TERMS 4e9

enum {
    FEWEST_POINTS = 4096,
    FEWEST_QUERIES = 256, /* that repay hashing every row */
    FEWEST_COLUMNS = 5,   /* with fewer a tree is used, and equal rows do it no harm */
    GLANCE_ROWS = 256,
    GLANCE_COLUMNS = 24,
    MOST_SAMPLE_VALUES = 1 << 20,
    TABLE_BYTES = CLASS_SLOTS * sizeof(row_class)
};

/* Fills the table from `count` of the rows, and tells whether any of those had the same hash. */
static nmst_status tabulate(const nmst_array *rows, call *owner, i64 count, row_class *table, bool *has_repeats) {
    i64 step = spaced_step(rows->rows, count);
    nmst_array sample = spaced_rows(rows, 0, step, count);
    nmst_status status = NMST_OK;
    void *room = NULL;
    if (sample.location != NMST_HOST) {
        room = memory_allocate(array_bytes(&sample));
        nmst_array local = array_packed(&sample, room, NMST_HOST);
        status = room ? device_copy(owner, &sample, &local) : NMST_ERROR_MEMORY;
        sample = local;
    }
    memset(table, 0, TABLE_BYTES);
    for (i64 i = 0; i < count && status == NMST_OK; i++) {
        u64 hash = row_hash(&sample, i);
        row_class *slot = table + class_slot(table, hash);
        *has_repeats |= slot->hash != 0;
        *slot = (row_class){hash, i * step};
    }
    memory_free(room);
    return status;
}

static void mask_later_copies(const u16 *classes, i64 rows, i64 kept, u8 *mask) {
    u32 seen[CLASS_SLOTS] = {0};
    for (i64 row = 0; row < rows; row++) {
        if (classes[row] != NO_CLASS && !mask[row]) {
            mask[row] = ++seen[classes[row]] > kept;
        }
    }
}

static nmst_status find(const search_request *request, const nmst_index *index, call *owner, row_class *table,
                        u8 **mask) {
    const nmst_array *rows = &index->points.array;
    nmst_array narrow = array_columns(rows, 0, MIN(rows->columns, GLANCE_COLUMNS));
    bool has_repeats = false;
    TRY(tabulate(&narrow, owner, GLANCE_ROWS, table, &has_repeats));
    if (!has_repeats) {
        return NMST_OK;
    }
    TRY(tabulate(rows, owner, MAX(1, MIN(CLASS_SLOTS / 2, MOST_SAMPLE_VALUES / rows->columns)), table, &has_repeats));
    *mask = memory_allocate_zeroed(memory_lines(rows->rows) + rows->rows * (i64)sizeof(u16));
    TRY(*mask ? NMST_OK : NMST_ERROR_MEMORY);
    u16 *classes = (u16 *)(*mask + memory_lines(rows->rows));
    nmst_array flags = nmst_host_array(*mask, NMST_BOOL, rows->rows, 1);
    TRY(request->mask ? device_copy(owner, request->mask, &flags) : NMST_OK);
    TRY(index->home->arrays->classify(index->home, owner, rows, table, classes));
    mask_later_copies(classes, rows->rows, request->k + request->skip_own_index, *mask);
    return NMST_OK;
}

nmst_status equal_rows_mask(const search_request *request, const nmst_index *index, call *owner, i64 query_count,
                            u8 **mask) {
    const point_set *points = &index->points;
    *mask = NULL;
    if (request->goal != GOAL_BEST || query_count < FEWEST_QUERIES || points->count < FEWEST_POINTS ||
        points->d < FEWEST_COLUMNS || index->method == NMST_METHOD_TREE || points_are_batch(points) || owner->no_wait) {
        return NMST_OK;
    }
    bool is_remote = points->array.location != NMST_HOST;
    double terms = (double)points->count * (double)query_count * points->d;
    i64 bytes = 5 * points->count + 2 * (i64)TABLE_BYTES +
                is_remote * (i64)sizeof(double) * 2 * MAX(MOST_SAMPLE_VALUES, points->d);
    if (terms < (is_remote ? FEWEST_REMOTE_TERMS : FEWEST_HOST_TERMS) ||
        (owner->memory != NMST_DEFAULT && bytes > owner->memory / 2)) {
        return NMST_OK;
    }
    row_class *table = memory_allocate(TABLE_BYTES);
    nmst_status status = table ? find(request, index, owner, table, mask) : NMST_ERROR_MEMORY;
    memory_free(table);
    return status;
}
