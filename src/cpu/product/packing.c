#include "cpu/product/packing.h"

#include "base/frame.h"

const filter_kernels *packing_kernels(isa_level isa) {
    static const filter_kernels *const builds[ISA_LEVELS] = ISA_BUILDS(product);
    return builds[isa];
}

bool packing_runs_dots(const filter_kernels *kernels) {
#ifdef __x86_64__
    return kernels->has_dots && __builtin_cpu_supports("avx512vnni");
#else
    return kernels->has_dots;
#endif
}

filter_kind packing_offered(const filter_kernels *kernels, filter_kind wanted) {
    return kernels->has_pairs || (kernels->has_dots && wanted == FILTER_INT8) ? wanted : FILTER_FLOAT32;
}

static packing packing_of(product_kind kind, int d) {
    static const double balances[] = {[PRODUCT_FLOAT32] = 0x1p-16,
                                      [PRODUCT_INT16] = 0x1p-8,
                                      [PRODUCT_INT16_DOT] = 0x1p-8,
                                      [PRODUCT_INT8] = 0x1p-5,
                                      [PRODUCT_INT8_DOT] = 0x1p-6};
    packing self = {.kind = kind, .d = d, .depth = divide_up(d, product_values_per_word(kind))};
    self.first_value = WORD_STARTS + (kind == PRODUCT_INT8 ? divide_up(self.depth, SEGMENT_WORDS) : 1);
    self.row_words = self.first_value + self.depth;
    self.bound.balance = balances[kind];
    /* Integer sums are exact, and are rounded only on their way to a score. */
    self.bound.product_error = kind == PRODUCT_FLOAT32 ? (d + 2) * 0x1.02p-24 : 0x1p-22;
    return self;
}

nmst_status packing_choose(const filter_kernels *kernels, filter_kind wanted, int d, packing *chosen) {
    bool dots = packing_runs_dots(kernels);
    if (wanted == FILTER_FLOAT32) {
        *chosen = packing_of(PRODUCT_FLOAT32, d);
    } else if (packing_offered(kernels, wanted) != wanted) {
        return FAIL(NMST_ERROR_DEVICE, "NEARMOST_FILTER is %s, which this instruction set does not have",
                    filter_name(wanted));
    } else if (wanted == FILTER_INT16) {
        *chosen = packing_of(dots ? PRODUCT_INT16_DOT : PRODUCT_INT16, d);
    } else {
        *chosen = packing_of(dots ? PRODUCT_INT8_DOT : PRODUCT_INT8, d);
    }
    return NMST_OK;
}

const char *packing_name(const packing *self) {
    int values = product_values_per_word(self->kind);
    return filter_name(values == 1 ? FILTER_FLOAT32 : values == 2 ? FILTER_INT16 : FILTER_INT8);
}

void packing_fit(packing *self, const nmst_array *rows, metric_kind metric, double *centre) {
    nmst_array sample = frame_sample(rows);
    packing_share(self,
                  &(packing){.bound = {.scale = frame_fit(&sample, metric, centre), .length = metric == METRIC_INNER},
                             .centre = centre});
}

void packing_share(packing *self, const packing *fitted) {
    static const double inner_balances[] = {[PRODUCT_FLOAT32] = 0x1p-40,
                                            [PRODUCT_INT16] = 0x1p-14,
                                            [PRODUCT_INT16_DOT] = 0x1p-14,
                                            [PRODUCT_INT8] = 0x1.8p-7,
                                            [PRODUCT_INT8_DOT] = 0x1p-7};
    self->centre = fitted->centre;
    self->bound.scale = fitted->bound.scale;
    self->bound.length = fitted->bound.length;
    self->bound.balance = self->bound.length > 0 ? inner_balances[self->kind] : self->bound.balance;
}
