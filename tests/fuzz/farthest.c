/* Farthest point sampling. */
#include "cases.h"

void fuzz_farthest(const char *device) {
    const nmst_farthest_options defaults = NMST_FARTHEST_OPTIONS_INIT;
    nmst_farthest_options options = defaults;
    bool is_batch = draw_one_in(2);
    i64 clouds = is_batch ? draw_size(1, MOST_CLOUDS) : 1;
    i64 d = draw_size(1, 40);
    i64 starts[MOST_CLOUDS + 1];
    options.offsets = draw_clouds(clouds, 20000 / (d + 1), !is_batch || draw_one_in(2), starts);
    options.clouds = options.offsets ? 0 : draw_integer(is_batch ? clouds : 0);
    i64 shortest = MAX(starts[clouds], 1);
    for (i64 cloud = 0; cloud < clouds; cloud++) {
        shortest = starts[cloud + 1] > starts[cloud] ? MIN(shortest, starts[cloud + 1] - starts[cloud]) : shortest;
    }
    options.device = draw_device(device);
    options.invalid = (nmst_invalid)draw_integer(draw_below(2));
    options.start = draw_integer(draw_below(shortest));
    /* An older struct could not say what the clouds are. */
    const nmst_farthest_options *given = is_batch ? &options : draw_options(&options, &defaults);
    const nmst_array *points = bent_or_null(draw_points(draw_type(), starts[clouds], d));
    const nmst_array *indices = bent_or_null(draw_output(draw_index_type(), clouds, draw_size(0, 130)));
    if (succeeded(nmst_farthest_points(points, given, draw_call(), indices))) {
        for (i64 cloud = 0; cloud < indices->rows; cloud += checked_step(indices->rows)) {
            i64 size = options.offsets ? starts[cloud + 1] - starts[cloud] : points->rows / indices->rows;
            nmst_array rows = array_rows(points, options.offsets ? starts[cloud] : cloud * size, size);
            expect_farthest(&rows, options.start, indices, cloud, options.offsets ? starts[cloud] : 0);
        }
    }
}
