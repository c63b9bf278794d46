// A user's program in C++, with enough work to start the library's threads.
#include <nearmost.h>

#include <iostream>
#include <limits>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

#if __has_include("base/pool.h")
#error "the library's own headers are on the user's include path"
#endif

static void check(nmst_status status) {
    if (status != NMST_OK) {
        throw std::runtime_error(nmst_message());
    }
}

int main() {
    const int64_t n = 50000;
    std::vector<float> line(n);
    std::iota(line.begin(), line.end(), 0.0F);
    const nmst_array points = nmst_host_array(line.data(), NMST_FLOAT32, n, 1);

    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    options.device = "cpu";
    nmst_call_options call = NMST_CALL_OPTIONS_INIT;
    call.threads = 4;
    call.progress = [](const nmst_progress *progress) { return progress->done > progress->total ? 1 : 0; };
    nmst_index *created = nullptr;
    check(nmst_index_create(&points, &options, &call, &created));
    const std::unique_ptr<nmst_index, decltype(&nmst_index_destroy)> index(created, nmst_index_destroy);

    std::vector<float> distances(n);
    std::vector<int64_t> nearest(n);
    const nmst_array distance_view = nmst_host_array(distances.data(), NMST_FLOAT32, n, 1);
    const nmst_array index_view = nmst_host_array(nearest.data(), NMST_INT64, n, 1);
    const nmst_query_options query = NMST_QUERY_OPTIONS_INIT;
    check(nmst_index_query(index.get(), nullptr, &query, &call, &distance_view, &index_view));

    // Loading the library must not turn on flush-to-zero.
    const volatile float least = std::numeric_limits<float>::min();
    bool right = least / 2 > 0;
    for (int64_t i = 1; i < n; i++) {
        right = right && nearest[i] == i - 1 && distances[i] == 1;
    }
    std::cout << "nearmost " << nmst_version() << (right ? " works\n" : " is wrong\n");
}
