#include "kmeans/checks.h"

#include "base/memory.h"
#include "device/devices.h"
#include "device/validate.h"

enum {
    FEWEST_BATCH_ROWS = 64,
    MOST_BATCH_ROWS = 1 << 18,
    MEMORY_PER_BATCH_ROW = 512
};

nmst_status kmeans_check_rows(call *owner, const nmst_array *rows, const cloud_set *clouds, const char *name,
                              bool is_cosine) {
    survey found;
    return is_cosine ? validate_directions(owner, rows, clouds, name, NMST_INVALID_RAISE, (normal_rows){0})
                     : validate_clouds(owner, rows, clouds, name, NMST_INVALID_RAISE, &found);
}

i64 kmeans_host_batch(const call *owner, i64 rows) {
    return MAX(MIN(MIN(owner->memory / MEMORY_PER_BATCH_ROW, rows), MOST_BATCH_ROWS), FEWEST_BATCH_ROWS);
}

nmst_status kmeans_read_weights(call *owner, const nmst_array *weights, double *staging, double *values) {
    nmst_array local = *weights;
    if (weights->location != NMST_HOST) {
        local = array_packed(weights, staging, NMST_HOST);
        TRY(device_copy(owner, weights, &local));
    }
    array_read(&local, 0, local.rows, values);
    return NMST_OK;
}

/* `values` is room for two batches. Counts the clouds that have weight, up to the first that has none. */
static nmst_status check_signs(call *owner, const nmst_array *weights, const cloud_set *clouds, i64 batch,
                               double *values, i64 *weighty) {
    i64 size = clouds ? clouds->layout.size : weights->rows;
    for (i64 first = 0; first < weights->rows; first += batch) {
        nmst_array some = array_rows(weights, first, MIN(batch, weights->rows - first));
        TRY(kmeans_read_weights(owner, &some, values + batch, values));
        for (i64 i = 0; i < some.rows; i++) {
            if (values[i] < 0) {
                char place[96];
                validate_name_row(clouds, first + i, place, sizeof place);
                return FAIL(NMST_ERROR_VALUE, "weights: %s is invalid: %g is negative", place, values[i]);
            }
            *weighty += values[i] > 0 && (u64)(first + i - *weighty * size) < (u64)size;
        }
    }
    return NMST_OK;
}

nmst_status kmeans_check_weights(call *owner, const nmst_array *weights, const cloud_set *clouds, i64 *weightless) {
    TRY(kmeans_check_rows(owner, weights, clouds, "weights", false));
    i64 batch = kmeans_host_batch(owner, weights->rows);
    double *values = memory_allocate(2 * batch * (i64)sizeof(double));
    i64 weighty = 0;
    nmst_status status = values ? check_signs(owner, weights, clouds, batch, values, &weighty) : NMST_ERROR_MEMORY;
    *weightless = weighty < (clouds ? clouds->layout.count : 1) ? weighty : -1;
    memory_free(values);
    return status;
}

nmst_status kmeans_refuse_weightless(const cloud_set *clouds, i64 cloud) {
    return clouds ? FAIL(NMST_ERROR_VALUE, "weights must not all be 0, as those of cloud %lld are", (long long)cloud)
                  : FAIL(NMST_ERROR_VALUE, "weights must not all be 0");
}
