/* Refusing points that the contract does not cover. */
#ifndef DEVICE_VALIDATE_H
#define DEVICE_VALIDATE_H

#include "device/device.h"

/* Reads the whole array where it lives. Fails on the first row that `invalid` does not allow, and names it. */
nmst_status validate_clouds(call *owner, const nmst_array *array, const cloud_set *clouds, const char *name,
                            nmst_invalid invalid, survey *found);

INLINE nmst_status validate_rows(call *owner, const nmst_array *array, const char *name, nmst_invalid invalid,
                                 survey *found) {
    return validate_clouds(owner, array, NULL, name, invalid, found);
}

/* The same for the cosine, to which a row of length 0 is invalid too. */
nmst_status validate_directions(call *owner, const nmst_array *array, const cloud_set *clouds, const char *name,
                                nmst_invalid invalid, normal_rows out);

/* As a message names it: "row 3", or "row 1 of cloud 2". `clouds` may be NULL. */
void validate_name_row(const cloud_set *clouds, i64 row, char *text, size_t size);

/* From an nmst_metric. */
nmst_status validate_metric(int64_t given, metric_kind *metric);

INLINE nmst_status validate_rule(nmst_invalid invalid) {
    return (unsigned)invalid > NMST_INVALID_SKIP ? FAIL(NMST_ERROR_VALUE, "unknown value %d for invalid", (int)invalid)
                                                 : NMST_OK;
}

/* An integer that float64 cannot hold is always refused. */
INLINE bool validate_skips(const nmst_array *array, nmst_invalid invalid) {
    return invalid == NMST_INVALID_SKIP && array->type != NMST_INT64 && array->type != NMST_UINT64;
}

#endif
