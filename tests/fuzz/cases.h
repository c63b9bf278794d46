/* Each case draws arguments, makes its calls, and checks the results of those that succeed. */
#ifndef TESTS_FUZZ_CASES_H
#define TESTS_FUZZ_CASES_H

#include "oracle.h"

void fuzz_points(const char *device);
void fuzz_clouds(const char *device);
void fuzz_places(const char *device);
void fuzz_blend(const char *device);
void fuzz_bilinear(const char *device);
void fuzz_aggregate(const char *device);
void fuzz_grid(const char *device);
void fuzz_matrix(const char *device);
void fuzz_kmeans(const char *device);
void fuzz_farthest(const char *device);
void fuzz_pairs(const char *device);

/* ---- What the cases share ---- */

enum {
    MOST_CLOUDS = 70
};

/* Returns the offsets of ragged clouds, or NULL for even ones. */
const nmst_array *draw_clouds(i64 count, i64 most_rows, bool is_even, i64 *starts);

/* Of the rows of a long result, only every so many are checked. */
INLINE i64 checked_step(i64 rows) {
    return 1 + rows / 12;
}

/* `places` is for an index of places, and NULL in a search of the points themselves. */
void fuzz_searches(nmst_index *index, question asked, const nmst_places *places);
void fuzz_resample(nmst_index *index, question asked, const nmst_places *places);

INLINE bool is_masked(const nmst_image *image, i64 channel, i64 pixel) {
    return image->masked && real_at(image->masked, channel, pixel) != 0;
}

/* Often one that some point lies exactly on. */
double draw_radius(const question *asked);
const nmst_array *draw_mask(i64 rows, i64 columns);

#endif
