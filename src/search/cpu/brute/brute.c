/* Brute force on the CPU: behind a filter where one pays, and direct elsewhere. */
#include "search/cpu/brute/batch.h"

nmst_status cpu_brute_open(cpu_search *self, const search_batch *like) {
    static const brute_kernels *const builds[ISA_LEVELS] = ISA_BUILDS(brute);
    self->kernels = builds[self->isa];
    self->product = packing_kernels(self->isa);
    TRY(filter_plan_of(self->product, &self->base, like->count, &self->filter));
    self->product = self->filter.copy ? self->filter.copy->kernels : self->product;
    self->base.owner->explanation.notes.arithmetic =
        self->filter.levels ? packing_name(self->filter.packings) : "float64";
    return self->filter.is_used ? cpu_filter_open(self, like) : cpu_direct_open(self, like);
}

nmst_status cpu_brute_run(cpu_search *self, const search_batch *batch) {
    return self->filter.is_used ? cpu_filter_run(self, batch) : cpu_direct_run(self, batch);
}
