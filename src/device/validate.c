#include "device/validate.h"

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

static nmst_status refuse_row(call *owner, const nmst_array *array, const char *name, i64 row) {
    nmst_array remote = array_rows(array, row, 1);
    nmst_array local = array_packed(&remote, memory_allocate(array_bytes(&remote)), NMST_HOST);
    nmst_status status = local.data ? device_copy(owner, &remote, &local) : NMST_ERROR_MEMORY;
    if (status == NMST_OK) {
        i64 column = 0;
        double value = element_load(local.data, local.type);
        while (coordinate_is_valid(value) && column + 1 < local.columns) {
            value = element_load(array_at(&local, 0, ++column), local.type);
        }
        status = FAIL(NMST_ERROR_VALUE, "%s: row %lld is invalid: column %lld is %s", name, (long long)row,
                      (long long)column, describe(value, local.type));
    }
    memory_free(local.data);
    return status;
}

nmst_status validate_rows(call *owner, const nmst_array *array, const char *name, nmst_invalid invalid, survey *found) {
    *found = (survey){.first_invalid_row = -1};
    if (array->rows == 0) {
        return NMST_OK;
    }
    device *home = NULL;
    TRY(device_at(array->location, &home));
    TRY(home->arrays->survey(home, owner, array, found));
    bool may_skip = invalid == NMST_INVALID_SKIP && array->type != NMST_INT64 && array->type != NMST_UINT64;
    if (found->first_invalid_row < 0 || may_skip) {
        return NMST_OK;
    }
    return refuse_row(owner, array, name, found->first_invalid_row);
}
