#include "kmeans/centres.h"

#include <stdlib.h>

#include "base/memory.h"
#include "device/owned.h"
#include "math/reference.h"

/* The computed mean of copies of one float64 row takes four roundings, so it may differ from the row by this much. */
#define MEAN_ROUNDING 0x1p-50
/* Making that mean a unit vector again, and rounding it, may move it this much further. */
#define UNIT_ROUNDING 0x1p-44
#define NARROW_UNIT_ROUNDING 0x1p-23

enum {
    SLOTS_PER_CENTRE = 16
};

double kmeans_shift(const nmst_array *from, i64 row, const nmst_array *to, i64 other_row) {
    double sums[REFERENCE_SUMS] = {0};
    bool differs = false;
    for (i64 axis = 0; axis < from->columns; axis++) {
        double x = value_at(from, row, axis);
        double y = value_at(to, other_row, axis);
        sums[axis % REFERENCE_SUMS] = reference_add(sums[axis % REFERENCE_SUMS], x, y);
        differs |= x != y;
    }
    double total = 0;
    for (int i = 0; i < REFERENCE_SUMS; i++) {
        total += sums[i];
    }
    return exact_shift(total, differs);
}

bool kmeans_store_centre(const pass_header *shape, double *row, const nmst_array *centres, i64 centre) {
    double scale = shape->has_unit_centres ? point_scale(row, (int)shape->d) : 1;
    for (i64 axis = 0; !isnan(scale) && axis < shape->d; axis++) {
        element_store_real(array_at(centres, centre, axis), centres->type,
                           exact_mean(row[axis] * scale, 1, centres->type));
    }
    return !isnan(scale);
}

void kmeans_copy_row(const nmst_array *from, i64 row, const nmst_array *centres, i64 centre) {
    for (i64 axis = 0; axis < from->columns; axis++) {
        element_store_real(array_at(centres, centre, axis), centres->type, value_at(from, row, axis));
    }
}

/* Whether the row lies on a centre that has points. An empty centre moved there would take over that cluster and leave
 * its centre empty, and so on for ever. */
static bool is_served(const nmst_array *rows, i64 row, const nmst_array *centres, const double *shifts,
                      bool are_units) {
    double slack = !are_units ? 0 : centres->type == NMST_FLOAT32 ? NARROW_UNIT_ROUNDING : UNIT_ROUNDING;
    for (i64 centre = 0; centre < centres->rows; centre++) {
        bool is_near = shifts[centre] != SHIFT_OF_EMPTY;
        for (i64 axis = 0; is_near && axis < rows->columns; axis++) {
            double x = value_at(rows, row, axis);
            is_near = fabs(x - value_at(centres, centre, axis)) <= MEAN_ROUNDING * fabs(x) + slack;
        }
        if (is_near) {
            return true;
        }
    }
    return false;
}

static nmst_status relocate(const kmeans_task *task, const nmst_array *farthest, const nmst_array *centres,
                            double *shifts) {
    call *owner = task->owner;
    i64 empty = 0;
    bool is_any_placed = false;
    for (i64 row = 0; row < farthest->rows; row++) {
        if (call_should_stop(owner, 0)) {
            return call_status(owner);
        }
        if (!is_served(farthest, row, centres, shifts, task->shape.has_unit_rows)) {
            while (shifts[empty] != SHIFT_OF_EMPTY) {
                empty++;
            }
            kmeans_copy_row(farthest, row, centres, empty);
            shifts[empty] = INFINITY;
            is_any_placed = true;
        }
    }
    i64 full = 0;
    while (full < centres->rows && shifts[full] == SHIFT_OF_EMPTY) {
        full++;
    }
    /* Once every row is on a centre, the spare centres become copies, which n_distinct does not count. With the
     * cosine, all may be empty, and then they stay. */
    for (i64 centre = 0; centre < centres->rows; centre++) {
        if (shifts[centre] == SHIFT_OF_EMPTY) {
            shifts[centre] = 0;
            if (!is_any_placed && full < centres->rows) {
                kmeans_copy_row(centres, full, centres, centre);
            }
        }
    }
    return NMST_OK;
}

static nmst_status fetch_ranked(const kmeans_task *task, pass_header *header, ranking *best, void **rows) {
    ranking_settle(best, pass_ranking_rule(header));
    header->kind = PASS_ROWS;
    header->count = best->count;
    i64 *numbers = memory_allocate(best->count * (i64)sizeof(i64));
    if (!numbers) {
        return NMST_ERROR_MEMORY;
    }
    for (i64 i = 0; i < best->count; i++) {
        numbers[i] = best->rows[i].row;
    }
    nmst_status status = best->count ? kmeans_fetch(task, header, numbers, rows) : NMST_OK;
    memory_free(numbers);
    return status;
}

nmst_status kmeans_refill(const kmeans_task *task, pass_header header, const void *both, const nmst_array *centres,
                          double *shifts) {
    void *best = NULL;
    void *rows = NULL;
    owned_array units = {0};
    header.kind = PASS_FARTHEST;
    nmst_status status = kmeans_fetch(task, &header, both, &best);
    status = status == NMST_OK ? fetch_ranked(task, &header, best, &rows) : status;
    nmst_array farthest = nmst_host_array(rows, header.point_type, header.count, header.d);
    status = status == NMST_OK && header.has_unit_rows ? owned_units(&units, task->owner, &farthest) : status;
    if (status == NMST_OK) {
        status = relocate(task, header.has_unit_rows ? &units.array : &farthest, centres, shifts);
    }
    owned_free(&units);
    memory_free(best);
    memory_free(rows);
    return status;
}

typedef struct {
    const nmst_array *array;
    i64 row;
    double first; /* the row's first value, which nearly always settles the order */
} listed_row;

static int compare_rows(const void *left, const void *right) {
    const listed_row *a = left;
    const listed_row *b = right;
    if (a->first != b->first) {
        return a->first < b->first ? -1 : 1;
    }
    for (i64 axis = 1; axis < a->array->columns; axis++) {
        double x = value_at(a->array, a->row, axis);
        double y = value_at(b->array, b->row, axis);
        if (x != y) {
            return x < y ? -1 : 1;
        }
    }
    return 0;
}

/* Equal values share a slot, as do 0 and −0. */
static i64 slot_of(double value, i64 slots) {
    return (i64)(random_bits(bits_of_double(value + 0.0), 0) % (u64)slots);
}

/* A row whose first value has a slot to itself is distinct, so few rows need sorting. */
nmst_status kmeans_count_distinct(const nmst_array *centres, i64 *count) {
    i64 slots = SLOTS_PER_CENTRE * centres->rows;
    listed_row *list = memory_allocate_zeroed(centres->rows * (i64)sizeof *list + slots);
    if (!list) {
        return NMST_ERROR_MEMORY;
    }
    u8 *sharing = (u8 *)(list + centres->rows);
    for (i64 row = 0; row < centres->rows; row++) {
        list[row] = (listed_row){centres, row, value_at(centres, row, 0)};
        u8 *own = sharing + slot_of(list[row].first, slots);
        *own = *own ? 2 : 1;
    }
    i64 listed = 0;
    for (i64 row = 0; row < centres->rows; row++) {
        list[listed] = list[row];
        listed += sharing[slot_of(list[row].first, slots)] > 1;
    }
    qsort(list, (size_t)listed, sizeof *list, compare_rows);
    *count = centres->rows;
    for (i64 i = 1; i < listed; i++) {
        *count -= compare_rows(list + i - 1, list + i) == 0;
    }
    memory_free(list);
    return NMST_OK;
}
