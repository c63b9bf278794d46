/* Finds the corners of targets, for bilinear resampling. One thread takes one target, and makes the unit vectors of the
 * source's pixels as it needs them. */
#include "geo/gpu/arguments.h"
#include "gpu/source.h"

typedef struct {
    pack_arguments pack;
    GLOBAL const u8 *values;
    GLOBAL const u8 *extras;
} pixel_reader;

INLINE unit_vector pixel_read(const pixel_reader *reader, i64 pixel) {
    source_row point = source_open(reader->pack, reader->values, reader->extras, pixel);
    unit_vector vector = {source_coordinate(reader->pack, point, 0), source_coordinate(reader->pack, point, 1),
                          source_coordinate(reader->pack, point, 2)};
    return vector;
}

#include "math/quadrilateral.h"

KERNEL(GROUP_SIZE)
find_corners(corner_launch launch, GLOBAL const u8 *source, GLOBAL const u8 *source_extras, GLOBAL const u8 *targets,
             GLOBAL const u8 *target_extras, GLOBAL const u8 *nearest, GLOBAL u8 *corners, GLOBAL u8 *fractions) {
    i64 row = item_number();
    if (row < launch.targets.count) {
        pixel_reader reader = {launch.source, source, source_extras};
        pixel_reader own = {launch.targets, targets, target_extras};
        i64 start = element_load_index(nearest + layout_offset(launch.job.nearest, row, 0), launch.job.nearest.type);
        quad_spot spot = {-1, 0, 0, 0};
        if (start >= 0) {
            spot = quad_find(&reader, launch.job.shape, pixel_read(&own, row), start);
        }
        quad_store(launch.job, spot, row, corners, fractions);
    }
}
