/* One walk of the tree, for one instruction set. Each takes long to compile, so WALK picks which this build holds. */
#include "search/cpu/tree/queries.h"

#define WALK_FUNCTION INLINE __attribute__((unused))

WALK_FUNCTION void walk_singles(const walker *self, i64 count) {
    WITH_SHAPE(self->tree->shape, answer_singles, self, count);
}

WALK_FUNCTION void walk_lists(const walker *self, i64 count) {
    WITH_SHAPE(self->tree->shape, answer_lists, self, count, NULL);
}

WALK_FUNCTION void walk_periodic(const walker *self, i64 count) {
    const double *period = self->request->points.period;
    if (period) {
        WITH_SHAPE(self->tree->shape, answer_lists, self, count, period);
    }
}

WALK_FUNCTION void walk_balls(const walker *self, i64 count) {
    WITH_SHAPE(self->tree->shape, answer_balls, self, count);
}

const tree_kernels ISA_TABLE(WALK) = {WALK};
