#include "farthest/cpu/tree.h"

#include "base/memory.h"

/* Sets the levels, and returns the number of slots in them all. */
static i64 plan_levels(gap_tree *self, i64 leaves) {
    i64 slots = 0;
    i64 nodes = leaves;
    do {
        nodes = divide_up(nodes, FAN);
        self->first_slots[self->levels++] = slots;
        slots += nodes * FAN;
    } while (nodes > 1);
    return slots;
}

static i64 held_bytes(record_shape shape, i64 leaves, i64 slots) {
    i64 entry_bytes = sizeof(double) + sizeof(u32);
    return leaves * LEAF_SIZE * (shape.d * real_bytes(shape.wide) + entry_bytes) +
           slots * (2 * (i64)sizeof(double) * shape.d + entry_bytes);
}

i64 gap_tree_bytes(record_shape shape, i64 count) {
    i64 leaves = divide_up(count, LEAF_SIZE);
    return held_bytes(shape, leaves, plan_levels(&(gap_tree){0}, leaves)) + count * order_row_bytes(shape) +
           order_worker_bytes(shape) + 8 * (i64)ORDER_PADDING;
}

/* The low edge of a slot's box. The high one is FAN further on. */
static double *edge_of(const gap_tree *self, i64 slot, int axis) {
    return self->boxes + (slot / FAN * self->shape.d + axis) * 2 * FAN + slot % FAN;
}

/* The last leaf is filled up with copies of its last point. */
INLINE void fill_leaf(gap_tree *self, const ordering *order, i64 leaf, record_shape shape) {
    i64 first = leaf * LEAF_SIZE;
    i64 count = MIN(LEAF_SIZE, order->valid - first);
    const u8 *records = order->records + first * record_bytes(shape);
    for (int axis = 0; axis < shape.d; axis++) {
        double low = INFINITY;
        double high = -INFINITY;
        for (i64 i = 0; i < LEAF_SIZE; i++) {
            double x = real_load(records + MIN(i, count - 1) * record_bytes(shape), axis, shape.wide);
            real_store(self->leaves, leaf_element(shape.d, first, axis) + i, shape.wide, x);
            low = MIN(low, x);
            high = MAX(high, x);
        }
        edge_of(self, leaf, axis)[0] = low;
        edge_of(self, leaf, axis)[FAN] = high;
    }
    for (i64 i = 0; i < LEAF_SIZE; i++) {
        self->gaps[first + i] = i < count ? INFINITY : NO_GAP;
        self->rows[first + i] = i < count ? record_row(records + i * record_bytes(shape), shape) : NO_INDEX;
    }
    self->slot_gaps[leaf] = INFINITY;
}

static void fill_nodes(gap_tree *self, i64 children) {
    for (int level = 1; level < self->levels; level++, children = divide_up(children, FAN)) {
        for (i64 child = 0; child < children; child++) {
            i64 slot = self->first_slots[level] + child / FAN;
            for (int axis = 0; axis < self->shape.d; axis++) {
                const double *inner = edge_of(self, self->first_slots[level - 1] + child, axis);
                double *outer = edge_of(self, slot, axis);
                outer[0] = child % FAN ? MIN(outer[0], inner[0]) : inner[0];
                outer[FAN] = child % FAN ? MAX(outer[FAN], inner[FAN]) : inner[FAN];
            }
            self->slot_gaps[slot] = INFINITY;
        }
    }
}

static nmst_status fill(gap_tree *self, call *owner, const ordering *order) {
    i64 leaves = divide_up(order->valid, LEAF_SIZE);
    i64 slots = plan_levels(self, leaves);
    self->leaves = memory_allocate(held_bytes(self->shape, leaves, slots));
    if (!self->leaves) {
        return NMST_ERROR_MEMORY;
    }
    self->gaps = (double *)(self->leaves + leaves * LEAF_SIZE * self->shape.d * real_bytes(self->shape.wide));
    self->boxes = self->gaps + leaves * LEAF_SIZE;
    self->slot_gaps = self->boxes + 2 * slots * self->shape.d;
    self->rows = (u32 *)(self->slot_gaps + slots);
    self->slot_positions = self->rows + leaves * LEAF_SIZE;
    for (double *value = self->boxes; value < self->slot_gaps + slots; value++) {
        *value = NO_GAP;
    }
    for (i64 leaf = 0; leaf < leaves; leaf++) {
        TRY(call_stops_at(owner, leaf) ? call_status(owner) : NMST_OK);
        WITH_SHAPE(self->shape, fill_leaf, self, order, leaf);
    }
    fill_nodes(self, leaves);
    return NMST_OK;
}

static u32 first_position(const gap_tree *self, i64 count, i64 start) {
    u32 lowest = 0;
    for (u32 position = 0; position < count; position++) {
        if (self->rows[position] == start) {
            return position;
        }
        lowest = self->rows[position] < self->rows[lowest] ? position : lowest;
    }
    return lowest;
}

nmst_status gap_tree_build(gap_tree *self, call *owner, const point_set *points, i64 start, u32 *first) {
    *self = (gap_tree){.shape = {points->d, points_are_wide(points)}};
    ordering order;
    nmst_status status =
        order_points(owner, owner->threads, points, 0, points->count, self->shape.wide, ORDER_FOR_QUERIES, &order);
    status = status == NMST_OK && order.valid > 0 ? fill(self, owner, &order) : status;
    *first = status == NMST_OK && order.valid > 0 ? first_position(self, order.valid, start) : NO_INDEX;
    order_free(&order);
    return status;
}

void gap_tree_free(gap_tree *self) {
    memory_free(self->leaves);
}
