/* An index: checked points, and the structures built over them so far. */
#ifndef SEARCH_INDEX_H
#define SEARCH_INDEX_H

#include "base/fork.h"
#include "device/owned.h"
#include "search/engine.h"
#include "search/probes.h"

/* What the last probes, or the last walks, said of one kind of query. */
typedef struct {
    search_goal goal;
    i64 k; /* 0 if nothing is known */
    double limit;
    query_size size;
    double seconds_since; /* that searches have taken since the trial, by their estimates */
} walk_record;

/* Which rows of a segment are removed. Indexes share it until one of them removes more. */
typedef struct {
    atomic_int sharers; /* beyond the first */
    u8 flags[];
} removed_rows;

/* A run of the rows of a changed index: see changes.h. */
typedef struct {
    nmst_index *rows;      /* which is not itself changed */
    removed_rows *removed; /* or NULL */
} segment;

struct nmst_index {
    atomic_int sharers; /* beyond the first */
    bool is_kept;
    /* A changed index has these. Of the rest it has only its device, and a description of its points. */
    int segment_count;
    segment *segments;
    nmst_index *_Atomic merged; /* NULL, or the same in one segment */

    point_set points; /* wrapped, if there is a period */
    nmst_array given; /* the points as they came */
    double *period;
    owned_array wrapped; /* only if some point lies outside the box */
    bool is_unchecked;   /* and so has no survey */
    survey survey;
    nmst_method method;
    nmst_invalid invalid;
    device *device;        /* NULL for auto */
    device *home;          /* where the points live */
    owned_array copies[2]; /* of the points' array, and of the latitudes or scales beside it */
    gate building;
    atomic_uint builder_turns;     /* the callback_turns of the call that holds the gate */
    structure *_Atomic structures; /* only grows, so it is read without the gate */
    /* For each goal, the planner has sent a lone query of fewer neighbours than this to the CPU's tree. */
    _Atomic i64 settled_below[GOAL_FILL + 1];
    const structure *_Atomic settled_tree;
    gate learning; /* guards the rest */
    walk_record record;
    double forgone_seconds; /* that a structure or a driver would have saved, had it been ready */
};

/* One that is not kept has no copy, and may leave points on a GPU unchecked until index_validate. */
nmst_status index_make(call *owner, const point_set *points, const nmst_index_options *options, bool is_kept,
                       nmst_index **index);
/* An index with the options of `model`, which takes over the rows whatever the status. */
nmst_status index_make_like(const nmst_index *model, call *owner, owned_array *rows, bool is_kept, nmst_index **index);
nmst_status index_validate(nmst_index *index, call *owner);

/* Drops this index's references to the segment's rows and flags. */
void segment_release(segment *self);

/* Copies an array of the index's to the caller's, on the host. */
nmst_status index_copy_out(call *owner, const nmst_array *own, const nmst_array *host, const char *name);

/* Refuses NULL, and an index of the other kind. */
nmst_status index_check(const nmst_index *index, bool of_places);

/* Checks the shape of some queries. */
nmst_status index_queries(const nmst_index *index, const nmst_array *rows, point_set *queries);

/* Whether some of the rows lie outside the index's box. */
nmst_status index_must_wrap(const nmst_index *index, call *owner, const nmst_array *rows, bool *must);

/* The structure of this kind, or NULL if it is not built. */
const structure *index_find(const nmst_index *index, structure_kind kind);

/* The structure of this kind, built on first use. */
nmst_status index_structure(nmst_index *index, call *owner, structure_kind kind, const structure **found);

#endif
