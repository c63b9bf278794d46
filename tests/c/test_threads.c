/* Many callers on the pool, and on one index whose structures are not yet built. */
#include <pthread.h>
#include <stdlib.h>

#include "base/pool.h"
#include "support.h"

enum {
    CALLERS = 8,
    WORKERS = 4,
    ITEMS = 1000,
    LOOPS = 100
};

typedef struct {
    int visits[ITEMS];
    i64 done_by[WORKERS];
} tally;

static void count_visits(void *context, i64 first, i64 end, int worker) {
    tally *counts = context;
    EXPECT(worker < WORKERS);
    counts->done_by[worker] += end - first;
    for (i64 i = first; i < end; i++) {
        counts->visits[i]++;
    }
}

static void *use_pool(void *unused) {
    tally counts = {{0}, {0}};
    call owner;
    EXPECT_OK(call_begin(&owner, NULL));
    for (int loop = 0; loop < LOOPS; loop++) {
        EXPECT_OK(pool_run(&owner, WORKERS, ITEMS, 1 + loop, count_visits, &counts));
    }
    for (int i = 0; i < ITEMS; i++) {
        EXPECT(counts.visits[i] == LOOPS);
    }
    EXPECT_OK(call_end(&owner, NMST_OK));
    return unused;
}

typedef struct {
    trial search;
    nmst_index *index;
} sharing;

static void *use_index(void *context) {
    const sharing *shared = context;
    trial own = shared->search;
    own.distances = new_array(NMST_FLOAT64, own.queries.rows, 3);
    own.indices = new_array(NMST_INT64, own.queries.rows, 3);
    EXPECT_OK(trial_query(&own, shared->index));
    trial_verify(&own);
    free(own.distances.data);
    free(own.indices.data);
    return NULL;
}

static void run_callers(void *(*function)(void *), void *context) {
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        EXPECT(pthread_create(callers + i, NULL, function, context) == 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        EXPECT(pthread_join(callers[i], NULL) == 0);
    }
}

int main(int count, char **arguments) {
    const char *device = device_or_skip(count, arguments);
    run_callers(use_pool, NULL);
    for (nmst_method method = NMST_METHOD_TREE; method <= NMST_METHOD_BRUTE; method++) {
        bool tree = method == NMST_METHOD_TREE;
        sharing shared = {trial_new(device, method, NMST_FLOAT32, tree ? 120000 : 9000, tree ? 9000 : 60, 3, 3), NULL};
        shared.search.call.threads = WORKERS;
        EXPECT_OK(nmst_index_create(&shared.search.points, &shared.search.options, &shared.search.call, &shared.index));
        run_callers(use_index, &shared);
        nmst_index_destroy(shared.index);
        trial_free(&shared.search);
    }
    return 0;
}
