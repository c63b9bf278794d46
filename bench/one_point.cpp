// The loops of one-point-c: bench/calls.py compiles this, and calls them through ctypes.
#include <nanoflann.hpp>

#include "nearmost.h"

namespace {

struct cloud {
    const float *points;
    size_t count;
    size_t kdtree_get_point_count() const {
        return count;
    }
    float kdtree_get_pt(size_t row, size_t axis) const {
        return points[3 * row + axis];
    }
    template <class Box> bool kdtree_get_bbox(Box &) const {
        return false;
    }
};

struct peer {
    cloud held;
    nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<float, cloud>, cloud, 3, uint32_t> tree;
    peer(const float *points, size_t count) : held{points, count}, tree(3, held) {
    }
};

} // namespace

extern "C" {

void *peer_create(const float *points, int64_t count) {
    return new peer(points, count);
}

void peer_loop(const peer *built, const float *queries, int64_t m, int64_t k, float *squared, uint32_t *indices) {
    for (int64_t i = 0; i < m; i++) {
        built->tree.knnSearch(queries + 3 * i, k, indices + k * i, squared + k * i);
    }
}

void own_loop(nmst_index *index, const float *queries, int64_t m, int64_t k, float *squared, uint32_t *indices) {
    nmst_query_options options = NMST_QUERY_OPTIONS_INIT;
    options.squared = 1;
    for (int64_t i = 0; i < m; i++) {
        nmst_array query = nmst_host_array(queries + 3 * i, NMST_FLOAT32, 1, 3);
        nmst_array distances = nmst_host_array(squared + k * i, NMST_FLOAT32, 1, k);
        nmst_array found = nmst_host_array(indices + k * i, NMST_INT32, 1, k);
        nmst_index_query(index, &query, &options, nullptr, &distances, &found);
    }
}
}
