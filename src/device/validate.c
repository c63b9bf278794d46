#include "device/validate.h"

#include <stdio.h>

#include "base/memory.h"
#include "device/devices.h"

static const char *describe(double value, nmst_type type) {
    if (type == NMST_INT64 || type == NMST_UINT64) {
        return "an integer beyond 2^53, which float64 cannot hold exactly";
    }
    if (isnan(value)) {
        return "NaN or masked";
    }
    return isinf(value) ? "infinite" : "over 1e150 in magnitude";
}

void validate_name_row(const cloud_set *clouds, i64 row, char *text, size_t size) {
    if (!clouds || clouds->layout.count == 0) {
        snprintf(text, size, "row %lld", (long long)row);
        return;
    }
    long long cloud = cloud_of_row(clouds->layout, clouds->starts, row);
    long long own = row - clouds_start(clouds, cloud);
    if (clouds->layout.size == RAGGED) {
        snprintf(text, size, "row %lld, which is row %lld of cloud %lld,", (long long)row, own, cloud);
    } else {
        snprintf(text, size, "row %lld of cloud %lld", own, cloud);
    }
}

static nmst_status refuse_row(call *owner, const nmst_array *array, const cloud_set *clouds, const char *name,
                              i64 row) {
    nmst_array remote = array_rows(array, row, 1);
    nmst_array local = array_packed(&remote, memory_allocate(array_bytes(&remote)), NMST_HOST);
    nmst_status status = local.data ? device_copy(owner, &remote, &local) : NMST_ERROR_MEMORY;
    if (status == NMST_OK) {
        i64 column = 0;
        double value = element_load(local.data, local.type);
        while (coordinate_is_valid(value) && column + 1 < local.columns) {
            value = array_value(&local, 0, ++column);
        }
        char place[96];
        validate_name_row(clouds, row, place, sizeof place);
        status = coordinate_is_valid(value)
                     ? FAIL(NMST_ERROR_VALUE, "%s: %s is invalid: its length is 0, so it has no cosine", name, place)
                     : FAIL(NMST_ERROR_VALUE, "%s: %s is invalid: column %lld is %s", name, place, (long long)column,
                            describe(value, local.type));
    }
    memory_free(local.data);
    return status;
}

nmst_status validate_clouds(call *owner, const nmst_array *array, const cloud_set *clouds, const char *name,
                            nmst_invalid invalid, survey *found) {
    *found = (survey){.first_invalid_row = -1};
    if (array->rows == 0) {
        return NMST_OK;
    }
    device *home = NULL;
    TRY(device_at(array->location, &home));
    TRY(home->arrays->survey(home, owner, array, found));
    if (found->first_invalid_row < 0 || validate_skips(array, invalid)) {
        return NMST_OK;
    }
    return refuse_row(owner, array, clouds, name, found->first_invalid_row);
}

nmst_status validate_directions(call *owner, const nmst_array *array, const cloud_set *clouds, const char *name,
                                nmst_invalid invalid, normal_rows out) {
    if (invalid == NMST_INVALID_SKIP && !validate_skips(array, invalid)) {
        survey found;
        TRY(validate_clouds(owner, array, clouds, name, invalid, &found));
    }
    if (array->rows == 0 || (invalid == NMST_INVALID_SKIP && !out.array)) {
        return NMST_OK;
    }
    device *home = NULL;
    i64 row = -1;
    TRY(device_at(array->location, &home));
    TRY(home->arrays->normalise(home, owner, array, out, &row));
    return row < 0 || invalid == NMST_INVALID_SKIP ? NMST_OK : refuse_row(owner, array, clouds, name, row);
}

nmst_status validate_metric(int64_t given, metric_kind *metric) {
    static const metric_kind kinds[] = {[NMST_METRIC_EUCLIDEAN] = METRIC_EUCLIDEAN,
                                        [NMST_METRIC_COSINE] = METRIC_COSINE,
                                        [NMST_METRIC_INNER_PRODUCT] = METRIC_INNER};
    if (given < 0 || given > NMST_METRIC_INNER_PRODUCT) {
        return FAIL(NMST_ERROR_VALUE, "unknown metric %lld", (long long)given);
    }
    *metric = kinds[given];
    return NMST_OK;
}
