/* The passes that the host finishes, row by row: those that rank, tally or list rows. */
#ifndef KMEANS_VISIT_H
#define KMEANS_VISIT_H

#include "kmeans/chunk.h"

/* Ranks or tallies the rows of the pass's cloud in one part, whose state it is. PASS_DRAW has none. */
nmst_status pass_visit_rows(const pass *self, clustering *state, i64 part_start, i64 part_rows);

nmst_status pass_gather_rows(const pass *self);

#endif
