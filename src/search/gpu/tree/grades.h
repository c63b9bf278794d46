/* A grade is the bits of a rough distance. Grades sort as distances do, and a step of one is nearly the same ratio
 * anywhere, so equal ranges of them make a logarithmic histogram. */
#ifndef SEARCH_GPU_TREE_GRADES_H
#define SEARCH_GPU_TREE_GRADES_H

#define STORE STORE_TEAM_LOCAL
#include "search/gpu/best.h"
#include "search/gpu/tree/arguments.h"
#include "search/gpu/tree/queries.h"

#define COUNT_BITS 63U /* of a graded_box */

#define OCTAVE (1U << 23)
#define INFINITE_GRADE 0x7F800000U
#define grade_of(rough) bits_of_float(rough)

INLINE float rough_of_grade(u32 grade) {
    return float_of_bits(MIN(grade, INFINITE_GRADE));
}

/* If k points have at most this grade, no neighbour's is above the result. */
INLINE u32 reject_for(const query_point *query, u32 grade) {
    return grade_of(rough_ceiling(query, exact_ceiling(query, rough_of_grade(grade))));
}

#endif
