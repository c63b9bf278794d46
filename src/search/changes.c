#include "search/changes.h"

#include <string.h>

#include "base/memory.h"
#include "device/devices.h"

enum {
    SIZE_RATIO = 4,         /* of a segment to the next, at least */
    FEWEST_VALUES = 1 << 14 /* a smaller segment is merged with the next regardless */
};

static segment shared(segment own) {
    own.rows->sharers++;
    if (own.removed) {
        own.removed->sharers++;
    }
    return own;
}

static i64 rows_of(segment own) {
    return own.rows->points.count;
}

/* The shape, type and location of the parts' rows once they are joined. */
static nmst_array joined_shape(const segment *parts, int count) {
    const nmst_array *first = &parts->rows->given;
    nmst_array all = {.type = first->type, .location = first->location, .columns = first->columns};
    for (int i = 0; i < count; i++) {
        all.rows += rows_of(parts[i]);
        all.type = parts[i].rows->given.type == all.type ? all.type : NMST_FLOAT64;
    }
    return all;
}

/* Sets what a search reads of a changed index before it turns to the segments. */
static void describe(nmst_index *self) {
    const nmst_index *first = self->segments->rows;
    nmst_array all = joined_shape(self->segments, self->segment_count);
    self->device = first->device;
    self->points = (point_set){.array = all,
                               .metric = first->points.metric,
                               .count = all.rows,
                               .d = first->points.d,
                               .period = first->points.period};
}

/* A changed index that equals `index`, and has room for one more segment. It must be destroyed whatever the status. */
static nmst_status branch(nmst_index *index, nmst_index **made) {
    nmst_index *merged = index->merged;
    index = merged ? merged : index;
    int count = MAX(index->segment_count, 1);
    nmst_index *self = *made = memory_allocate_zeroed(sizeof *self);
    TRY(self ? NMST_OK : NMST_ERROR_MEMORY);
    self->segments = memory_allocate((count + 1) * (i64)sizeof(segment));
    TRY(self->segments ? NMST_OK : NMST_ERROR_MEMORY);
    for (; self->segment_count < count; self->segment_count++) {
        self->segments[self->segment_count] =
            shared(index->segments ? index->segments[self->segment_count] : (segment){index, NULL});
    }
    describe(self);
    return NMST_OK;
}

/* Wrapping on open axes changes nothing but the type. */
static nmst_status widen(const nmst_index *part, call *owner, const nmst_array *wide) {
    double *open = memory_allocate(part->points.d * (i64)sizeof(double));
    TRY(open ? NMST_OK : NMST_ERROR_MEMORY);
    for (int axis = 0; axis < part->points.d; axis++) {
        open[axis] = INFINITY;
    }
    bool is_changed = false;
    nmst_status status = part->home->arrays->wrap(part->home, owner, &part->given, open, wide, &is_changed);
    memory_free(open);
    return status;
}

static nmst_status join_rows(const segment *parts, int count, call *owner, owned_array *joined) {
    nmst_array all = joined_shape(parts, count);
    TRY(owned_allocate(joined, owner, all.location, all.type, all.rows, all.columns));
    for (i64 i = 0, first = 0; i < count; first += rows_of(parts[i++])) {
        nmst_array some = array_rows(&joined->array, first, rows_of(parts[i]));
        if (some.rows > 0) {
            TRY(parts[i].rows->given.type == all.type ? device_copy(owner, &parts[i].rows->given, &some)
                                                      : widen(parts[i].rows, owner, &some));
        }
    }
    return NMST_OK;
}

static void read_flags(const segment *parts, int count, const nmst_array *mask) {
    for (i64 i = 0, first = 0; i < count; first += rows_of(parts[i++])) {
        const u8 none = 0;
        if (rows_of(parts[i]) > 0) {
            array_copy_line(array_at(mask, first, 0), mask->row_stride,
                            parts[i].removed ? parts[i].removed->flags : &none, parts[i].removed != NULL,
                            rows_of(parts[i]), 1);
        }
    }
}

/* Flags that nothing else shares yet. NULL if there is no room. */
static removed_rows *join_flags(const segment *parts, int count, i64 rows) {
    removed_rows *joined = memory_allocate((i64)sizeof *joined + rows);
    if (joined) {
        atomic_init(&joined->sharers, 0);
        nmst_array mask = nmst_host_array(joined->flags, NMST_BOOL, rows, 1);
        read_flags(parts, count, &mask);
    }
    return joined;
}

/* Makes one of the segments from `first` on. */
static nmst_status merge(nmst_index *self, call *owner, int first) {
    segment *parts = self->segments + first;
    int count = self->segment_count - first;
    if (count == 1) {
        return NMST_OK;
    }
    segment whole = {0};
    owned_array rows = {0};
    nmst_status status = join_rows(parts, count, owner, &rows);
    status = status == NMST_OK ? index_make_like(parts->rows, owner, &rows, true, &whole.rows) : status;
    owned_free(&rows);
    for (int i = 0; i < count && status == NMST_OK && !whole.removed; i++) {
        whole.removed = parts[i].removed ? join_flags(parts, count, rows_of(whole)) : NULL;
        status = parts[i].removed && !whole.removed ? NMST_ERROR_MEMORY : NMST_OK;
    }
    if (status != NMST_OK) {
        segment_release(&whole);
        return status;
    }
    for (int i = 0; i < count; i++) {
        segment_release(parts + i);
    }
    *parts = whole;
    self->segment_count = first + 1;
    describe(self);
    return NMST_OK;
}

static nmst_status add_rows(nmst_index *self, call *owner, const nmst_array *points) {
    TRY(array_check(points, "points"));
    if (points->columns != self->points.d) {
        return FAIL(NMST_ERROR_VALUE, "the added points have %lld columns, but the index has %d",
                    (long long)points->columns, self->points.d);
    }
    if (points->rows > MOST_POINTS - self->points.count) {
        return FAIL(NMST_ERROR_VALUE, "an index holds at most %d points, and this one has %lld already", MOST_POINTS,
                    (long long)self->points.count);
    }
    if (points->rows == 0) {
        return NMST_OK;
    }
    segment added = {0};
    owned_array rows = {0};
    nmst_array given = *points;
    nmst_status status = owned_copy(&rows, owner, self->points.array.location, &given);
    status = status == NMST_OK ? index_make_like(self->segments->rows, owner, &rows, true, &added.rows) : status;
    owned_free(&rows);
    TRY(status);
    int first = self->segment_count;
    self->segments[self->segment_count++] = added;
    describe(self);
    for (i64 later = points->rows; first > 0; later += rows_of(self->segments[--first])) {
        if (rows_of(self->segments[first - 1]) >= MAX(SIZE_RATIO * later, FEWEST_VALUES / self->points.d)) {
            break;
        }
    }
    return merge(self, owner, first);
}

static nmst_status remove_row(nmst_index *self, i64 row) {
    if (row < 0 || row >= self->points.count) {
        return FAIL(NMST_ERROR_VALUE, "row %lld cannot be removed, since the index has %lld rows", (long long)row,
                    (long long)self->points.count);
    }
    segment *own = self->segments;
    for (; row >= rows_of(*own); own++) {
        row -= rows_of(*own);
    }
    if (!own->removed || own->removed->sharers > 0) {
        removed_rows *flags = join_flags(own, 1, rows_of(*own));
        TRY(flags ? NMST_OK : NMST_ERROR_MEMORY);
        segment_release(&(segment){NULL, own->removed});
        own->removed = flags;
    }
    own->removed->flags[row] = 1;
    return NMST_OK;
}

static nmst_status remove_rows(nmst_index *self, call *owner, const nmst_array *indices) {
    TRY(array_check(indices, "indices"));
    TRY(array_check_index_type(indices, "indices"));
    if (indices->location != NMST_HOST || indices->columns != 1) {
        return FAIL(NMST_ERROR_VALUE, "indices must be one column, on the host");
    }
    for (i64 i = 0; i < indices->rows && !call_stops_at(owner, i); i++) {
        TRY(remove_row(self, array_index(indices, i)));
    }
    return call_status(owner);
}

typedef nmst_status change(nmst_index *self, call *owner, const nmst_array *given);

static nmst_status apply(change *make, nmst_index *index, const nmst_array *given,
                         const nmst_call_options *call_options, nmst_index **changed) {
    if (!changed) {
        return FAIL(NMST_ERROR_VALUE, "changed is NULL");
    }
    *changed = NULL;
    TRY(index_check(index, false));
    if (points_are_batch(&index->points) || index->points.clouds.starts) {
        return FAIL(NMST_ERROR_VALUE, "a batch of clouds cannot be changed");
    }
    call owner;
    nmst_index *made = NULL;
    TRY(call_begin(&owner, call_options));
    nmst_status status = branch(index, &made);
    status = call_end(&owner, status == NMST_OK ? make(made, &owner, given) : status);
    if (status == NMST_OK) {
        *changed = made;
    } else {
        nmst_index_destroy(made);
    }
    return status;
}

nmst_status nmst_index_add(nmst_index *index, const nmst_array *points, const nmst_call_options *call_options,
                           nmst_index **changed) {
    return apply(add_rows, index, points, call_options, changed);
}

nmst_status nmst_index_remove(nmst_index *index, const nmst_array *indices, const nmst_call_options *call_options,
                              nmst_index **changed) {
    return apply(remove_rows, index, indices, call_options, changed);
}

nmst_status changes_merged(nmst_index *index, call *owner, const segment **whole) {
    if (index->segment_count > 1 && !index->merged) {
        nmst_index *made = NULL;
        nmst_index *none = NULL;
        nmst_status status = branch(index, &made);
        status = status == NMST_OK ? merge(made, owner, 0) : status;
        if (status != NMST_OK || !atomic_compare_exchange_strong(&index->merged, &none, made)) {
            nmst_index_destroy(made);
        }
        TRY(status);
    }
    nmst_index *merged = index->merged;
    *whole = (merged ? merged : index)->segments;
    return NMST_OK;
}

/* A merged copy is not kept for this. */
static nmst_status copy_points(const nmst_index *index, call *owner, const nmst_array *points) {
    if (index->segment_count <= 1) {
        return index_copy_out(owner, &(index->segments ? index->segments->rows : index)->given, points, "points");
    }
    owned_array rows = {0};
    nmst_status status = join_rows(index->segments, index->segment_count, owner, &rows);
    status = status == NMST_OK ? index_copy_out(owner, &rows.array, points, "points") : status;
    owned_free(&rows);
    return status;
}

nmst_status nmst_index_points(const nmst_index *index, const nmst_call_options *call_options,
                              const nmst_array *points) {
    TRY(index_check(index, false));
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, copy_points(index, &owner, points));
}

nmst_status nmst_index_removed(const nmst_index *index, const nmst_array *mask) {
    TRY(index_check(index, false));
    TRY(array_check_output(mask, "mask", NMST_BOOL, NMST_BOOL, index->points.count, 1));
    if (mask->location != NMST_HOST) {
        return FAIL(NMST_ERROR_VALUE, "mask must be a host array");
    }
    read_flags(index->segments ? index->segments : &(segment){(nmst_index *)index, NULL},
               index->segments ? index->segment_count : 1, mask);
    return NMST_OK;
}
