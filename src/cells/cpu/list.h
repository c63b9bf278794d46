/* The CPU's cell list, and the kernels that each instruction set supplies for it. */
#ifndef CELLS_CPU_LIST_H
#define CELLS_CPU_LIST_H

#include "cells/engine.h"
#include "cpu/isa.h"

/* Kernels may read or write so many items past the end of any array here. */
#define LIST_PADDING 48

/* The points that a packet gathers at once. */
#define CHUNK_POINTS 512
#define PACKET_QUERIES 12

/* A label is a row number with room below it for FORWARD_IMAGE and a position in a chunk. As a float64 it is normal and
 * keeps its order, so vectors can compare it and move it beside a distance. */
#define LABEL_SPARE_BITS 31
/* The first of the image's numbers that is not 0 is positive. */
#define FORWARD_IMAGE (1 << 30)

INLINE u64 label_of(u32 row) {
    return ((u64)1 << 61) + ((u64)row << LABEL_SPARE_BITS);
}

INLINE u32 label_row(u64 label) {
    return (u32)((label - label_of(0)) >> LABEL_SPARE_BITS);
}

/* Points in the order of their slots, axis by axis. */
typedef struct {
    u32 *starts; /* of each slot, and the end of the last */
    double *coordinates[3];
    double *labels;
    i32 *cells[3]; /* how far each is outside its cell, along the given vectors; NULL if none is */
} sorted_points;

typedef struct {
    cell_list base;
    sorted_points points;
    sorted_points queries; /* if they are others */
} cpu_list;

/* One query's neighbours. */
typedef struct {
    double *distances;
    double *labels;
    cell_shift *shifts;
    u32 *order; /* these three are for sorting, and shared by the rows of a packet */
    u32 *keys;
    u32 *spare;
    bool may_repeat; /* a point may be in it more than once */
} pair_row;

typedef struct {
    const cell_frame *frame;
    double x[3];
    cell_place place;
    cell_shift cells; /* along the given vectors */
    u32 row;
    i64 count; /* of what has been found */
    bool has_shifts;
    i64 start; /* these two are its entries in the outputs */
    i64 length;
} cell_query;

/* Queries of one line, in the order of their bins, which are fewer than FINE_BINS apart. */
typedef struct {
    cell_query *queries;
    const pair_row *rows;
    int count;
} packet;

typedef struct {
    void (*count)(const cpu_list *list, const packet *all);
    /* False if some query's neighbours are not as many as its entries. It leaves `first`, and the shifts of a row that
     * has only zeros, to its caller. */
    bool (*fill)(const cpu_list *list, const packet *all, const pair_arrays *out);
} cell_kernels;

/* Packed outputs of the usual types get loops of their own. */
INLINE bool is_packed(nmst_array out, nmst_type type, i64 columns) {
    return out.type == type && out.columns == columns && out.row_stride == columns * element_size(type) &&
           (columns == 1 || out.column_stride == element_size(type));
}

ISA_DECLARE(cell_kernels, cells);

nmst_status cpu_list_build(device *on, call *owner, const cell_job *job, cell_list **built);
void cpu_list_release(cell_list *list);

#endif
