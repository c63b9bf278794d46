/* Blending with any neighbours, and resampling. */
#include <string.h>

#include "cases.h"

enum {
    MOST_NEIGHBORS = 12
};

typedef struct {
    nmst_image source;
    nmst_image target;
    nmst_blend_options options;
    const nmst_blend_options *given;
} blending;

typedef struct {
    i64 count;
    i64 pixels[MOST_NEIGHBORS];
    double distances[MOST_NEIGHBORS];
} neighborhood;

static bool is_mean(const blending *self) {
    return self->options.sigma > 0 || self->options.method == NMST_BLEND_INVERSE_DISTANCE;
}

/* The arrays drawn next are where the source is. */
static blending draw_blending(i64 pixels, i64 targets) {
    static const u64 zero = 0;
    const nmst_blend_options defaults = NMST_BLEND_OPTIONS_INIT;
    blending self = {.options = defaults};
    i64 channels = draw_size(0, 10);
    self.options.sigma = draw_real(draw_one_in(2) ? 0 : pow(10, 2 + 5 * draw_unit()));
    self.options.method = draw_integer(self.options.sigma == 0 && draw_one_in(3));
    self.options.power = draw_real(0.5 * (double)(1 + draw_below(6)));
    self.options.fill_value = draw_one_in(2) ? &zero : NULL;
    self.given = draw_options(&self.options, &defaults);
    nmst_type type = draw_type();
    self.source.values = *bent(draw_between(type, channels, pixels, 1, 100));
    draw_at(self.source.values.location);
    self.source.masked = draw_mask(channels, pixels);
    self.target.values = *bent(draw_output(is_mean(&self) ? draw_real_type() : type, channels, targets));
    self.target.masked = draw_one_in(2) ? bent(draw_output(NMST_BOOL, channels, targets)) : NULL;
    return self;
}

static void check_mean(const blending *self, i64 channel, i64 column, const neighborhood *near) {
    double sum = 0;
    double total = 0;
    for (i64 i = 0; i < near->count; i++) {
        double value = real_at(&self->source.values, channel, near->pixels[i]);
        double excess = (near->distances[i] - near->distances[0]) * (near->distances[i] + near->distances[0]);
        double weight = excess > 0 ? exp(-excess / self->options.sigma / self->options.sigma) : 1;
        if (self->options.method == NMST_BLEND_INVERSE_DISTANCE && near->distances[i] > near->distances[0]) {
            weight = pow(near->distances[0] / near->distances[i], self->options.power);
        }
        if (fabs(value) > 100 || !(near->distances[i] >= 0 && near->distances[i] < 1e8)) {
            return; /* the contract bounds no such sum */
        }
        sum += weight * value;
        total += weight;
    }
    EXPECT(is_close(real_at(&self->target.values, channel, column), sum / total, 0, 1e-3));
}

static void check_pixel(const blending *self, i64 channel, i64 column, neighborhood near) {
    const nmst_array *target = &self->target.values;
    near.count = is_mean(self) ? near.count : MIN(near.count, 1);
    bool is_void = near.count == 0;
    for (i64 i = 0; i < near.count; i++) {
        is_void |= is_masked(&self->source, channel, near.pixels[i]);
    }
    EXPECT(!self->target.masked || is_masked(&self->target, channel, column) == is_void);
    if (is_void) {
        double fill = real_at(target, channel, column);
        EXPECT(self->options.fill_value ? fill == 0 : target->type <= NMST_BFLOAT16 ? isnan(fill) : fill >= 1);
    } else if (is_mean(self)) {
        check_mean(self, channel, column, &near);
    } else {
        EXPECT(!memcmp(host_at(target, channel, column), host_at(&self->source.values, channel, near.pixels[0]),
                       element_size(target->type)));
    }
}

void fuzz_blend(const char *device) {
    (void)device; /* the work is done where the source is */
    i64 m = draw_size(0, 300);
    i64 k = draw_size(1, MOST_NEIGHBORS);
    blending self = draw_blending(draw_size(0, 200), m);
    nmst_array drawn = draw_output(draw_index_type(), m, k);
    nmst_array metres = draw_output(draw_real_type(), m, k);
    for (i64 i = 0; i < m * k; i++) {
        element_store_count(host_at(&drawn, i / k, i % k), drawn.type, draw_integer(draw_size(0, 200) - 1));
        element_store_real(host_at(&metres, i / k, i % k), metres.type, draw_real(1e4 * (double)(i % k)));
    }
    const nmst_array *indices = bent_or_null(drawn);
    const nmst_array *distances = bent_or_null(metres);
    const nmst_image *source = draw_folly() ? NULL : &self.source;
    if (!succeeded(nmst_geo_blend(distances, indices, source, self.given, draw_call(), &self.target))) {
        return;
    }
    for (i64 row = 0; row < indices->rows; row++) {
        neighborhood near = {0};
        for (; near.count < indices->columns; near.count++) {
            near.pixels[near.count] = index_at(indices, row, near.count);
            near.distances[near.count] = is_mean(&self) ? real_at(distances, row, near.count) : 0;
            if (near.pixels[near.count] < 0 || near.pixels[near.count] >= self.source.values.columns) {
                break;
            }
        }
        for (i64 channel = 0; channel < self.source.values.rows; channel++) {
            check_pixel(&self, channel, row, near);
        }
    }
}

void fuzz_resample(nmst_index *index, question asked, const nmst_places *places) {
    const nmst_resample_options defaults = NMST_RESAMPLE_OPTIONS_INIT;
    nmst_resample_options options = defaults;
    i64 m = asked.queries.rows;
    blending self = draw_blending(asked.points.rows, m);
    options.radius = draw_real(draw_radius(&asked));
    options.k = draw_integer(draw_size(1, MOST_NEIGHBORS));
    options.k = asked.points.rows > MOST_NEIGHBORS ? MIN(options.k, MOST_NEIGHBORS) : options.k;
    options.skip_missing = draw_integer(draw_below(2));
    /* The mask is then merged with the image's missing pixels, and so must be beside it. */
    draw_at(options.skip_missing ? self.source.values.location : ANYWHERE);
    options.mask = draw_mask(asked.points.rows, 1);
    const nmst_resample_options *given = draw_options(&options, &defaults);
    const nmst_image *target = draw_folly() ? NULL : &self.target;
    if (!succeeded(nmst_geo_resample(index, &self.source, places, given, self.given, draw_call(), target))) {
        return;
    }
    asked.mask = options.mask;
    for (i64 row = m - 1; row >= 0; row -= checked_step(m)) {
        const ranked *list = NULL;
        i64 count = oracle_neighbors(&asked, row, options.radius, &list);
        for (i64 channel = 0; channel < self.source.values.rows; channel++) {
            neighborhood near = {0};
            for (const ranked *next = list; next < list + count && near.count < options.k; next++) {
                if (!options.skip_missing || !(is_masked(&self.source, channel, next->index) ||
                                               isnan(real_at(&self.source.values, channel, next->index)))) {
                    near.pixels[near.count] = next->index;
                    near.distances[near.count++] = oracle_reported(&asked, next->squared);
                }
            }
            check_pixel(&self, channel, row, near);
        }
    }
}
