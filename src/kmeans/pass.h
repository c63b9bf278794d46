/* The one way that k-means reaches its points: a pass, which is a map over chunks of rows and a reduction.
 *
 * A request's header, its payload and a result are each plain bytes, with no pointers. A result starts as zeros. The
 * results of any division of the rows into chunks merge, in any order, to the same answer. Nothing need be kept between
 * passes, so a chunk may live in another process, and a pass may be run again.
 *
 * A source that can hold all its rows may have several clouds. Centres, sums, shifts and inertias are then those of
 * each in turn. A pass that ranks or lists rows takes one cloud, and numbers its rows from 0. */
#ifndef KMEANS_PASS_H
#define KMEANS_PASS_H

#include "kmeans/engine.h"
#include "kmeans/ranking.h"

/* Each comment reads "payload: result", or gives just the result. */
typedef enum {
    PASS_RANGE,    /* a pass_range */
    PASS_DRAW,     /* a ranking of the rows with weight, by weight / random draw */
    PASS_ROWS,     /* `count` i64 row numbers: those rows, packed, in the points' type */
    PASS_SUMS,     /* centres: the sums of each one's rows */
    PASS_FARTHEST, /* centres, then their updates: a ranking of the rows with weight, by D to their updated centre */
    PASS_FINISH,   /* centres: the inertia's limbs. The source keeps the labels, if they are wanted. */
    PASS_TALLY,    /* centres: for each, the limbs of its rows' inertia, and then those of their weight */

    /* A source with room for all the rows on one device may hold the clustering there. It then ignores the payload of
     * PASS_FARTHEST, and takes missing centres to mean its own. Other sources leave the result of PASS_HOLD at 0. */
    PASS_HOLD,    /* an i64: whether the source holds it */
    PASS_STEP,    /* centres: the shifts of an assignment and an update */
    PASS_CENTRES, /* the centres */
    PASS_REST     /* a byte for each cloud, which says whether steps are to leave it alone: an i64 of 0 */
} pass_kind;

typedef struct {
    pass_kind kind;
    nmst_type point_type;
    nmst_type centre_type;
    bool is_weighted;
    bool has_unit_rows;    /* for the cosine: all passes but PASS_ROWS read each row as a float64 unit vector */
    bool has_unit_centres; /* and each centre too */
    bool wants_labels;
    sum_format format;
    i64 clouds;
    i64 cloud;
    i64 k; /* for each cloud */
    i64 d;
    i64 count;  /* how many rows are wanted */
    u64 stream; /* the seed of the random draws */
} pass_header;

typedef struct {
    bool is_set;
    exponent_range range;
} pass_range;

typedef struct {
    nmst_status (*run)(void *data, const pass_header *header, const void *payload, void *result);
    void *data;
} pass_callback;

i64 pass_payload_bytes(const pass_header *header);
i64 pass_result_bytes(const pass_header *header);
void pass_merge(const pass_header *header, void *into, const void *from);

INLINE i64 pass_centre_count(const pass_header *header) {
    return header->clouds * header->k;
}

INLINE i64 pass_centre_bytes(const pass_header *header) {
    return pass_centre_count(header) * header->d * element_size(header->centre_type);
}

/* For one centre. */
INLINE i64 pass_tally_limbs(const pass_header *header) {
    return FULL_LIMBS + header->format.limbs;
}

/* Copies of one row are equally far, and would crowd out the other rows that empty clusters could take. */
INLINE ranking_rule pass_ranking_rule(const pass_header *header) {
    return (ranking_rule){header->count, header->kind == PASS_FARTHEST};
}

/* Item `number` of the SplitMix64 sequence whose seed is `stream`. An item may seed another sequence. */
INLINE u64 random_bits(u64 stream, u64 number) {
    u64 bits = stream + (number + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

/* In [0, 1). */
INLINE double random_draw(u64 stream, i64 number) {
    return (double)(random_bits(stream, (u64)number) >> 11) * 0x1p-53;
}

#endif
