/* The CPU's scan: brute force for few points, which a worker holds in its cache while the queries stream past. */
#ifndef SEARCH_CPU_SCAN_SCANNER_H
#define SEARCH_CPU_SCAN_SCANNER_H

#include "cpu/isa.h"
#include "search/engine.h"

enum {
    TILE_QUERIES = 32,
    PANEL_POINTS = 16,
    SIFTED_ROWS = 8, /* the most queries in one product */
    SIFTED_AXES = 16 /* of each, that lie together */
};

/* The points in float32, centred and scaled. docs/bounds.md, "The CPU's scan", has the terms. */
typedef struct {
    float *centre;
    float scale;
    float *panels; /* each has a line of PANEL_POINTS for each axis */
    float *starts; /* of each point's sum */
    float *margins;
    float *queries;
    float *scores;
} sieve;

/* One worker's points, and the tile of queries that it is answering. */
typedef struct {
    const search_request *request;
    const search_batch *batch;
    i64 held; /* points, without the invalid and the masked */
    double *points;
    u32 *numbers; /* of those, as the caller counts them */
    sieve narrow;

    i64 first; /* row of the batch */
    i64 count;
    i64 first_own;     /* the number of the point that the first query leaves out, or far below 0 */
    double *rows;      /* the queries as they come */
    double *columns;   /* and axis by axis */
    double *distances; /* a line of TILE_QUERIES for each rank */
    double *indices;   /* the same, with -1 for none */
    bool has_invalid;
    i64 measured; /* pairs */
} scanner;

typedef struct {
    /* Reads the tile's queries, for `offer`. */
    void (*transpose)(scanner *self);
    /* Measures every held point from every query. */
    void (*offer)(scanner *self);
    /* Makes the sieve of the held points, for `sift`. */
    void (*pack)(scanner *self);
    /* Reads the queries, and measures only the points that float32 cannot rule out. */
    void (*sift)(scanner *self);
    void (*clear)(const scanner *self);
    void (*write)(const scanner *self);
} scan_kernels;

ISA_DECLARE(scan_kernels, scan);

#endif
