#include "search/offsets.h"

#include "device/devices.h"

nmst_status offsets_check(const nmst_array *array, const char *name, i64 rows) {
    TRY(array_check_shape(array, name, rows, 1));
    return array_check_index_type(array, name);
}

nmst_status offsets_span(call *owner, const nmst_array *offsets, i64 room, i64 *first, i64 *length) {
    nmst_array ends = *offsets;
    ends.rows = 2;
    ends.row_stride *= offsets->rows - 1;
    i64 held[2];
    if (ends.location != NMST_HOST) {
        nmst_array local = array_packed(&ends, held, NMST_HOST);
        TRY(device_copy(owner, &ends, &local));
        ends = local;
    }
    *first = array_index(&ends, 0);
    i64 end = array_index(&ends, 1);
    if (*first < 0 || end < *first || end > room) {
        return FAIL(NMST_ERROR_VALUE, "offsets must rise within the outputs' %lld rows, but go from %lld to %lld",
                    (long long)room, (long long)*first, (long long)end);
    }
    *length = end - *first;
    return NMST_OK;
}

static nmst_status accumulate(call *owner, const nmst_array *counts, const nmst_array *offsets, i64 *total) {
    device *home = NULL;
    TRY(device_at(offsets->location, &home));
    TRY(home->arrays->accumulate(home, owner, counts, offsets, total));
    if (*total < 0) {
        return FAIL(NMST_ERROR_VALUE, "counts must be from 0 to %d", MOST_POINTS);
    }
    if (offsets->type == NMST_INT32 && *total > INT32_MAX) {
        return FAIL(NMST_ERROR_VALUE, "a result of %lld neighbours is too long for int32 offsets", (long long)*total);
    }
    return NMST_OK;
}

nmst_status nmst_offsets(const nmst_array *counts, const nmst_call_options *call_options, const nmst_array *offsets,
                         int64_t *total) {
    TRY(array_check(counts, "counts"));
    TRY(offsets_check(counts, "counts", counts->rows));
    TRY(array_check_output(offsets, "offsets", NMST_INT64, NMST_INT32, counts->rows + 1, 1));
    if (!total) {
        return FAIL(NMST_ERROR_VALUE, "total is NULL");
    }
    if (counts->location != offsets->location) {
        return FAIL(NMST_ERROR_DEVICE, "counts and offsets must be on the same device");
    }
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, accumulate(&owner, counts, offsets, total));
}
