/* Converts places to unit vectors, and resamples images that live on the device. One thread takes one place, one target
 * or one source pixel. */
#include "geo/gpu/arguments.h"
#include "gpu/source.h"
#include "math/blend.h"

KERNEL(GROUP_SIZE)
convert_places(pack_arguments pack, GLOBAL const u8 *RESTRICT longitudes, GLOBAL const u8 *RESTRICT latitudes,
               GLOBAL u8 *RESTRICT vectors) {
    if (item_number() < pack.count) {
        source_row point = source_open(pack, longitudes, latitudes, item_number());
        for (int axis = 0; axis < 3; axis++) {
            ELEMENT(double, vectors + layout_offset(pack.vectors, item_number(), axis)) =
                source_coordinate(pack, point, axis);
        }
    }
}

KERNEL(GROUP_SIZE) take_nearest(blend_arguments job, BLEND_PARAMETERS) {
    blender self = {job, {BLEND_BUFFERS}};
    for (i64 channel = 0; item_number() < job.count && channel < job.channels; channel++) {
        blend_nearest(&self, item_number(), channel, element_size(blend_type(&self, BLEND_SOURCE)));
    }
}

KERNEL(GROUP_SIZE) take_means(blend_arguments job, BLEND_PARAMETERS) {
    blender self = {job, {BLEND_BUFFERS}};
    for (i64 channel = 0; item_number() < job.count && channel < job.channels; channel += CHANNELS_AT_ONCE) {
        blend_mean(&self, item_number(), channel, 0, 0);
    }
}

KERNEL(GROUP_SIZE) take_bilinear(blend_arguments job, BLEND_PARAMETERS) {
    blender self = {job, {BLEND_BUFFERS}};
    if (item_number() < job.count) {
        blend_bilinear(&self, item_number());
    }
}

KERNEL(GROUP_SIZE) mark_missing(blend_arguments job, BLEND_PARAMETERS) {
    blender self = {job, {BLEND_BUFFERS}};
    if (item_number() < job.pixels) {
        blend_mark(&self, item_number());
    }
}
