/* Top-k selection: the rows with the highest keys, with ties going to the lowest row. A ranking is plain bytes, and
 * starts as zeros. */
#ifndef KMEANS_RANKING_H
#define KMEANS_RANKING_H

#include "math/portable.h"

typedef struct {
    double key;
    double weight;
    i64 row;
} ranked_row;

typedef struct {
    i64 count;
    double floor; /* no lower key can still win */
    ranked_row rows[];
} ranking;

typedef struct {
    i64 wanted;
    bool is_one_per_key;
} ranking_rule;

i64 ranking_bytes(ranking_rule rule);
void ranking_offer(ranking *self, ranking_rule rule, ranked_row row);
/* Keeps only the winners, best first. They do not depend on the order of the offers. */
void ranking_settle(ranking *self, ranking_rule rule);

#endif
