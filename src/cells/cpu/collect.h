/* Finds the neighbours of a packet: a few queries that lie in one line, a bin or two apart. The points in reach of any
 * are gathered once, a chunk at a time. Each query then measures that flat list, across the vector lanes and in the
 * contract's own arithmetic. */
#ifndef CELLS_CPU_COLLECT_H
#define CELLS_CPU_COLLECT_H

#include <string.h>

#include "cells/cpu/list.h"
#include "cpu/simd/vec.h"

#define CHUNK_ROOM (CHUNK_POINTS + 2 * LANES)
#define FETCHED_BYTES 1024

typedef struct {
    _Alignas(64) double coordinates[3][CHUNK_ROOM];
    double labels[CHUNK_ROOM];
    double offsets[3][CHUNK_ROOM];
    u32 shifts[3][CHUNK_ROOM]; /* from the packet's first query; not set while all are zeros */
} chunk;

typedef enum {
    CHUNK_UNSHIFTED,
    CHUNK_SHIFTED,
    CHUNK_RESHIFTED /* for a query that lies outside the cell by another amount than the first */
} chunk_kind;

typedef u32 shift_vec __attribute__((vector_size(sizeof(half_ints))));

INLINE long_vec lane_numbers(void) {
    long_vec numbers;
    for (int lane = 0; lane < LANES; lane++) {
        numbers[lane] = lane;
    }
    return numbers;
}

INLINE void offsets_at(const chunk *held, const cell_frame *frame, cell_shift more, i64 position, vec *offsets) {
    vec along[3];
    for (int k = 0; k < 3; k++) {
        shift_vec shifts;
        memcpy(&shifts, held->shifts[k] + position, sizeof shifts);
        along[k] = __builtin_convertvector((half_ints)(shifts + (u32)more.along[k]), vec);
    }
    for (int axis = 0; axis < 3; axis++) {
        offsets[axis] =
            (along[0] * frame->cell[0][axis] + along[1] * frame->cell[1][axis]) + along[2] * frame->cell[2][axis];
    }
}

/* Returns how many points are within the limit. Unless `row` is a constant NULL, they are added to it. */
INLINE i64 measure_chunk(const chunk *held, i64 size, const cell_job *job, const cell_query *query, cell_shift more,
                         const pair_row *row, chunk_kind kind, bool is_half) {
    vec x[3] = {vec_splat(query->x[0]), vec_splat(query->x[1]), vec_splat(query->x[2])};
    vec least_label = vec_splat(double_of_bits(label_of(query->row) + FORWARD_IMAGE));
    vec limit = vec_splat(job->limit);
    double *distances = row ? row->distances + query->count : NULL;
    double *labels = row ? row->labels + query->count : NULL;
    /* Most vectors hold no neighbour, so only the others are packed, in a second loop. */
    vec measured[CHUNK_ROOM / LANES];
    u32 hits[CHUNK_ROOM / LANES]; /* a position, and below it a bit for each lane */
    i64 hit_count = 0;
    i64 count = 0;
    for (i64 position = 0; position < size; position += LANES) {
        vec offsets[3];
        vec terms[3];
        if (kind == CHUNK_RESHIFTED) {
            offsets_at(held, query->frame, more, position, offsets);
        }
        for (int axis = 0; axis < 3; axis++) {
            vec v = vec_load(held->coordinates[axis] + position) - x[axis];
            if (kind == CHUNK_SHIFTED) {
                v += vec_load(held->offsets[axis] + position);
            } else if (kind == CHUNK_RESHIFTED) {
                v += offsets[axis];
            }
            terms[axis] = v * v;
        }
        vec own = (terms[0] + terms[1]) + terms[2];
        u32 bits =
            vec_at_most(own, limit) & (is_half ? vec_at_most(least_label, vec_load(held->labels + position)) : ~0U);
        if (row) {
            measured[hit_count] = own;
            hits[hit_count] = (u32)position << 8 | bits;
            hit_count += bits != 0;
        } else {
            count += count_ones(bits);
        }
    }
    for (i64 i = 0; i < hit_count; i++) {
        u32 bits = (u8)hits[i];
        vec_store(distances + count, vec_pack(measured[i], bits));
        vec_store(labels + count, vec_pack(vec_load(held->labels + (hits[i] >> 8)), bits));
        count += count_ones(bits);
    }
    return count;
}

/* A row gets shifts only once one of them may be other than zeros. */
INLINE void note_shifts(const chunk *held, cell_query *query, cell_shift more, const pair_row *row, i64 added) {
    if (!query->has_shifts) {
        memset(row->shifts, 0, (size_t)query->count * sizeof *row->shifts);
        query->has_shifts = true;
    }
    for (i64 i = query->count; i < query->count + added; i++) {
        u64 position = bits_of_double(row->labels[i]) % CHUNK_POINTS;
        for (int k = 0; k < 3; k++) {
            row->shifts[i].along[k] = (i32)(held->shifts[k][position] + (u32)more.along[k]);
        }
    }
}

INLINE void prefetch_entries(const nmst_array *out, const cell_query *query) {
    const u8 *start = out->rows ? array_at(out, query->start, 0) : NULL;
    for (i64 byte = 0; start && byte < MIN(query->length * out->row_stride + 63, FETCHED_BYTES); byte += 64) {
        __builtin_prefetch(start + byte, 0, 2);
    }
}

/* A row lies anywhere in the outputs, so it is fetched while its neighbours are found. */
INLINE void prefetch_row(const pair_arrays *out, const cell_query *query, bool is_shifted) {
    prefetch_entries(&out->second, query);
    prefetch_entries(&out->distances, query);
    if (is_shifted) {
        prefetch_entries(&out->shifts, query);
    }
}

INLINE void clear_shifts(chunk *held, i64 size) {
    for (int axis = 0; axis < 3; axis++) {
        memset(held->shifts[axis], 0, (size_t)(size + LANES) * sizeof(u32));
    }
}

INLINE void offer_chunk(chunk *held, i64 size, bool is_shifted, const cell_job *job, const packet *all,
                        const pair_arrays *out, bool is_fill) {
    const cell_shift zeros = {{0, 0, 0}};
    for (int axis = 0; axis < 3; axis++) {
        vec_store(held->coordinates[axis] + size, vec_splat(NAN));
    }
    for (i64 position = 0; is_shifted && position < size; position += LANES) {
        vec offsets[3];
        offsets_at(held, all->queries->frame, zeros, position, offsets);
        for (int axis = 0; axis < 3; axis++) {
            vec_store(held->offsets[axis] + position, offsets[axis]);
        }
    }
    for (int i = 0; i < all->count; i++) {
        cell_query *query = all->queries + i;
        const pair_row *row = is_fill ? all->rows + i : NULL;
        cell_shift more = shift_add(query->cells, -1, all->queries->cells);
        if (is_fill && query->count > query->length + 1) {
            continue;
        }
        if (is_fill && query->count == 0) {
            prefetch_row(out, query, is_shifted);
        }
        bool needs_shifts = is_shifted || !shift_is_zero(more) || query->has_shifts;
        if (needs_shifts && !is_shifted) {
            clear_shifts(held, size);
        }
#define MEASURE(kind)                                                                                                  \
    (job->is_half ? measure_chunk(held, size, job, query, more, row, kind, true)                                       \
                  : measure_chunk(held, size, job, query, more, row, kind, false))
        i64 added = !shift_is_zero(more) ? MEASURE(CHUNK_RESHIFTED)
                    : is_shifted         ? MEASURE(CHUNK_SHIFTED)
                                         : MEASURE(CHUNK_UNSHIFTED);
#undef MEASURE
        if (is_fill && needs_shifts) {
            note_shifts(held, query, more, row, added);
        }
        query->count += added;
    }
}

/* Whether any of `count` points has another shift than zeros, when it is seen from `shift`. */
INLINE bool run_is_shifted(const sorted_points *points, i64 first, i64 count, cell_shift shift) {
    if (!points->cells[0]) {
        return !shift_is_zero(shift);
    }
    shift_vec any = {0};
    for (i64 i = 0; i < count; i += LANES) {
        shift_vec is_own = (shift_vec)(__builtin_convertvector(lane_numbers(), half_ints) < (i32)(count - i));
        for (int axis = 0; axis < 3; axis++) {
            shift_vec cells;
            memcpy(&cells, points->cells[axis] + first + i, sizeof cells);
            any |= (cells ^ (u32)shift.along[axis]) & is_own;
        }
    }
    u64 words[LANES / 2];
    memcpy(words, &any, sizeof any);
    for (int i = 1; i < LANES / 2; i++) {
        words[0] |= words[i];
    }
    return words[0] != 0;
}

/* Copies `count` points to the chunk from `size` on, and returns its new size. It passes over each vector whose labels
 * are all below `least_label`: where rows are in order of place, that is much of a half list's work. */
INLINE i64 gather_run(chunk *held, i64 size, const sorted_points *points, i64 first, i64 count, cell_shift shift,
                      u64 mark, vec least_label, bool is_shifted) {
    for (i64 i = 0; i < count; i += LANES) {
        vec labels = vec_load(points->labels + first + i);
        vec_store(held->labels + size, (vec)((long_vec)labels + (lane_numbers() + (size + (i64)mark))));
        for (int axis = 0; axis < 3; axis++) {
            vec_store(held->coordinates[axis] + size, vec_load(points->coordinates[axis] + first + i));
            if (is_shifted) {
                shift_vec shifts = {0};
                if (points->cells[0]) {
                    memcpy(&shifts, points->cells[axis] + first + i, sizeof shifts);
                }
                shifts = (u32)shift.along[axis] - shifts;
                memcpy(held->shifts[axis] + size, &shifts, sizeof shifts);
            }
        }
        i64 own = MIN(count - i, LANES);
        size += vec_at_most(least_label, labels) & ((1U << own) - 1) ? own : 0;
    }
    return size;
}

/* No query of the packet lists a lower one. */
INLINE vec least_label_of(const packet *all, bool is_half) {
    u32 row = all->queries->row;
    for (int i = 1; i < all->count; i++) {
        row = MIN(row, all->queries[i].row);
    }
    return vec_splat(is_half ? double_of_bits(label_of(row)) : 0);
}

/* Adds to each query's count, and in a fill to its row. Unless the list is half, a point finds itself too. */
INLINE void collect(const cpu_list *list, const packet *all, const pair_arrays *out, bool is_fill) {
    const cell_shift zeros = {{0, 0, 0}};
    const cell_query *leader = all->queries;
    const cell_frame *frame = leader->frame;
    const sorted_points points = list->points;
    const u32 *starts = points.starts + frame->first_slot;
    i32 width = (i32)(leader[all->count - 1].place.bin[0] - leader->place.bin[0]);
    vec least_label = least_label_of(all, list->base.job->is_half);
    chunk held;
    i64 size = 0;
    bool is_shifted = false;
    for (u32 number = 0, lines = cell_lines(frame); number < lines; number++) {
        cell_line line = line_numbered(frame, leader->place, number);
        for (line.end += width; line.next < line.end;) {
            slot_run run = line_take(frame, &line);
            cell_shift image = shift_is_zero(line.image) ? zeros : shift_as_given(frame, line.image);
            cell_shift shift = shift_add(image, 1, leader->cells);
            u64 mark = shift_precedes(zeros, image) ? FORWARD_IMAGE : 0;
            for (i64 first = starts[run.first], end = starts[run.end]; first < end;) {
                if (size == CHUNK_POINTS) {
                    offer_chunk(&held, size, is_shifted, list->base.job, all, out, is_fill);
                    size = 0;
                    is_shifted = false;
                }
                i64 count = MIN(end - first, CHUNK_POINTS - size);
                if (!is_shifted && run_is_shifted(&points, first, count, shift)) {
                    clear_shifts(&held, size);
                    is_shifted = true;
                }
                size = is_shifted ? gather_run(&held, size, &points, first, count, shift, mark, least_label, true)
                                  : gather_run(&held, size, &points, first, count, shift, mark, least_label, false);
                first += count;
            }
        }
    }
    offer_chunk(&held, size, is_shifted, list->base.job, all, out, is_fill);
}

#endif
