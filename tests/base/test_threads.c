/* Many callers on the pool, and on one index whose structures are not yet built. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "search/index.h"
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
    int k = own.radii ? ITEMS : 3;
    own.distances = new_array(NMST_FLOAT64, own.queries.rows, k);
    own.indices = new_array(NMST_INT64, own.queries.rows, k);
    own.offsets = new_array(NMST_INT64, own.queries.rows + 1, 1);
    EXPECT_OK(trial_query(&own, shared->index));
    trial_verify(&own);
    free(own.offsets.data);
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

static int stop(const nmst_progress *progress) {
    (void)progress;
    return 1;
}

static void run_until_stopped(void *context, i64 first, i64 end, int worker) {
    (void)context;
    (void)first;
    (void)end;
    (void)worker;
    while (!pool_should_stop()) {
    }
}

/* Neither a task nor another thread's build ever ends here, unless the callback is given its turn. */
static void cancel_waits(const char *name) {
    trial attempt = trial_new(name, NMST_METHOD_BRUTE, NMST_FLOAT32, 9, 2, 3, 3);
    nmst_index *index = NULL;
    EXPECT_OK(nmst_index_create(&attempt.points, &attempt.options, NULL, &index));
    attempt.call.progress = stop;
    call owner;
    EXPECT_OK(call_begin(&owner, &attempt.call));
    EXPECT(call_end(&owner, pool_run(&owner, WORKERS, WORKERS, 1, run_until_stopped, NULL)) == NMST_CANCELLED);
    EXPECT(!pool_should_stop());

    gate_enter(&index->building);
    EXPECT(trial_query(&attempt, index) == NMST_CANCELLED);
    gate_leave(&index->building);
    attempt.call.progress = NULL;
    EXPECT_OK(trial_query(&attempt, index));
    trial_verify(&attempt);
    nmst_index_destroy(index);
    trial_free(&attempt);
}

/* Behind the CPU's filter, workers share the lists of a few queries, and keep their own when there are more. */
static void divide_queries(void) {
    static const int counts[] = {47, 49, 500, 9700};
    for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
        trial attempt =
            trial_new("cpu", NMST_METHOD_BRUTE, NMST_FLOAT32, 1100, counts[i], counts[i] < 100 ? 130 : 24, 7);
        attempt.call.threads = WORKERS;
        EXPECT_OK(trial_run(&attempt));
        trial_verify(&attempt);
        trial_free(&attempt);
    }
}

int main(int count, char **arguments) {
    const char *name = device_or_skip(count, arguments);
    run_callers(use_pool, NULL);
    cancel_waits(name);
    if (strcmp(name, "cpu") == 0) {
        divide_queries();
    }
    for (nmst_method method = NMST_METHOD_TREE; method <= NMST_METHOD_BRUTE; method++) {
        bool tree = method == NMST_METHOD_TREE;
        sharing shared = {trial_new(name, method, NMST_FLOAT32, tree ? 120000 : 9000, tree ? 9000 : 60, 3, 3), NULL};
        shared.search.call.threads = WORKERS;
        i64 before = memory_in_use();
        EXPECT_OK(nmst_index_create(&shared.search.points, &shared.search.options, &shared.search.call, &shared.index));
        run_callers(use_index, &shared);
        const double squared_radius = 1e-3;
        nmst_array radii = repeated(&squared_radius, 1);
        shared.search.queries.rows = 1;
        shared.search.radii = &radii;
        run_callers(use_index, &shared);
        for (const structure *built = shared.index->structures; built; built = built->next) {
            EXPECT(index_find(shared.index, built->kind) == built); /* so none was kept twice */
        }
        i64 built = memory_in_use();
        run_callers(use_index, &shared);
        EXPECT(memory_in_use() == built);
        nmst_index_destroy(shared.index);
        EXPECT(memory_in_use() == before);
        trial_free(&shared.search);
    }
    return 0;
}
