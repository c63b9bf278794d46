#include "device/clouds.h"

#include "base/memory.h"
#include "device/devices.h"

static nmst_status check_starts(const i64 *starts, i64 count, i64 rows, const char *name) {
    if (starts[0] != 0 || starts[count] != rows) {
        return FAIL(NMST_ERROR_VALUE, "the offsets of %s must go from 0 to their %lld rows, not from %lld to %lld",
                    name, (long long)rows, (long long)starts[0], (long long)starts[count]);
    }
    for (i64 cloud = 0; cloud < count; cloud++) {
        if (starts[cloud + 1] < starts[cloud]) {
            return FAIL(NMST_ERROR_VALUE, "the offsets of %s must not fall, but cloud %lld goes from %lld to %lld",
                        name, (long long)cloud, (long long)starts[cloud], (long long)starts[cloud + 1]);
        }
    }
    return NMST_OK;
}

static nmst_status read_offsets(cloud_set *self, call *owner, const nmst_array *offsets, i64 rows, const char *name) {
    TRY(array_check(offsets, "offsets"));
    if (offsets->type != NMST_INT64 && offsets->type != NMST_INT32) {
        return FAIL(NMST_ERROR_TYPE, "the offsets of %s must be int64 or int32, not %s", name,
                    array_type_name(offsets->type));
    }
    if (offsets->columns != 1 || offsets->rows < 1 || offsets->rows > MOST_POINTS) {
        return FAIL(NMST_ERROR_VALUE, "the offsets of %s must be one column, with one entry more than there are clouds",
                    name);
    }
    self->layout = (cloud_layout){offsets->rows - 1, RAGGED};
    self->starts = memory_allocate(offsets->rows * (i64)sizeof(i64));
    if (!self->starts) {
        return NMST_ERROR_MEMORY;
    }
    nmst_array local = array_packed(offsets, self->starts, NMST_HOST);
    TRY(device_copy(owner, offsets, &local));
    /* From the end, since int32 is widened in place. */
    for (i64 i = local.rows - 1; i >= 0; i--) {
        self->starts[i] = array_index(&local, i);
    }
    return check_starts(self->starts, self->layout.count, rows, name);
}

nmst_status clouds_read(cloud_set *self, call *owner, i64 count, const nmst_array *offsets, i64 rows,
                        const char *name) {
    *self = (cloud_set){0};
    if (count < 0 || count > MOST_POINTS || (count && offsets)) {
        return FAIL(NMST_ERROR_VALUE, "clouds must be from 0 to %d, and 0 if there are offsets, not %lld", MOST_POINTS,
                    (long long)count);
    }
    if (offsets) {
        return read_offsets(self, owner, offsets, rows, name);
    }
    if (count && rows % count) {
        return FAIL(NMST_ERROR_VALUE, "%s: %lld rows cannot be %lld clouds of one size", name, (long long)rows,
                    (long long)count);
    }
    self->layout = (cloud_layout){count, count ? rows / count : 0};
    return NMST_OK;
}

void clouds_free(cloud_set *self) {
    memory_free(self->starts);
}
