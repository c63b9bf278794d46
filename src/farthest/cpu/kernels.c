/* The kernels of farthest point sampling, for one instruction set. */
#include "farthest/cpu/kernels.h"

#include "cpu/simd/measure.h"

typedef struct {
    const gap_tree *tree;
    u32 position;
    double point[MOST_TREE_DIMENSIONS];
} choice;

/* `positions` is NULL if they count up from `first`. */
INLINE candidate greatest(const gap_tree *tree, const double *gaps, int count, const u32 *positions, u32 first) {
    vec most = vec_load(gaps);
    for (int i = LANES; i < count; i += LANES) {
        most = vec_max(most, vec_load(gaps + i));
    }
    candidate best = {-vec_least(-most), NO_INDEX};
    u32 bits = 0;
    for (int i = 0; i < count; i += LANES) {
        bits |= vec_at_most(vec_splat(best.gap), vec_load(gaps + i)) << i;
    }
    for (bits = best.gap < 0 ? 0 : bits; bits; bits &= bits - 1) {
        u32 own = positions ? positions[__builtin_ctz(bits)] : first + (u32)__builtin_ctz(bits);
        if (best.position == NO_INDEX || tree->rows[own] < tree->rows[best.position]) {
            best.position = own;
        }
    }
    return best;
}

INLINE candidate visit_leaf(const choice *self, i64 leaf, record_shape shape) {
    const gap_tree *tree = self->tree;
    const u8 *points = tree->leaves + leaf * LEAF_SIZE * shape.d * real_bytes(shape.wide);
    double *gaps = tree->gaps + leaf * LEAF_SIZE;
    octet distances[LEAF_SIZE / 8];
    measure_octets(self->point, points, LEAF_SIZE, shape.d, shape.wide ? WIDE_POINTS : NARROW_POINTS, LEAF_SIZE / 8,
                   distances);
    for (i64 i = 0; i < LEAF_SIZE / LANES; i++) {
        vec_store(gaps + i * LANES,
                  vec_min(distances[i / OCTET_VECS].part[i % OCTET_VECS], vec_load(gaps + i * LANES)));
    }
    return greatest(tree, gaps, LEAF_SIZE, NULL, (u32)(leaf * LEAF_SIZE));
}

/* A bit for each slot whose box is nearer than its greatest gap. No other gap can fall. */
INLINE u32 reached_slots(const choice *self, i64 slot, record_shape shape) {
    octet bounds;
    measure_octets(self->point, (const u8 *)(self->tree->boxes + 2 * slot * shape.d), 2 * (i64)FAN, shape.d, BOXES, 1,
                   &bounds);
    octet gaps = octet_load(self->tree->slot_gaps + slot);
    u32 bits = (1U << FAN) - 1;
    for (int i = 0; i < OCTET_VECS; i++) {
        bits ^= vec_at_most(gaps.part[i], bounds.part[i]) << i * LANES;
    }
    return bits;
}

static candidate visit_node(const choice *self, int level, i64 node) {
    const gap_tree *tree = self->tree;
    i64 first = tree->first_slots[level] + node * FAN;
    u32 bits = WITH_SHAPE(tree->shape, reached_slots, self, first);
    u32 own_slot = self->position / LEAF_SIZE >> level * FAN_BITS;
    bits |= own_slot / FAN == node ? 1U << own_slot % FAN : 0;
    for (; bits; bits &= bits - 1) {
        int slot = __builtin_ctz(bits);
        i64 child = node * FAN + slot;
        candidate best = level ? visit_node(self, level - 1, child) : WITH_SHAPE(tree->shape, visit_leaf, self, child);
        tree->slot_gaps[first + slot] = best.gap;
        tree->slot_positions[first + slot] = best.position;
    }
    return greatest(tree, tree->slot_gaps + first, FAN, tree->slot_positions + first, 0);
}

static candidate choose_in_tree(const gap_tree *tree, u32 position) {
    choice self = {tree, position, {0}};
    for (int axis = 0; axis < tree->shape.d; axis++) {
        self.point[axis] = real_load(tree->leaves, leaf_element(tree->shape.d, position, axis), tree->shape.wide);
    }
    tree->gaps[position] = NO_GAP;
    return visit_node(&self, tree->levels - 1, 0);
}

static candidate choose_in_rows(const nmst_array *rows, i64 chosen, i64 first, i64 end, double *gaps, double *spare) {
    int d = (int)rows->columns;
    candidate best = {NO_GAP, NO_INDEX};
    array_read(rows, chosen * d, d, spare);
    for (i64 row = first; row < end; row++) {
        if (gaps[row] > 0) {
            double distance = measure(wide_row(spare), row_at(rows, row, spare + d), d);
            gaps[row] = MIN(gaps[row], distance);
        }
        best = gaps[row] > best.gap ? (candidate){gaps[row], (u32)row} : best;
    }
    return best;
}

const farthest_kernels ISA_TABLE(farthest) = {choose_in_tree, choose_in_rows};
