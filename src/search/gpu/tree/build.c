/* The host's side of build.cl. */
#include "gpu/sort/order.h"
#include "search/gpu/search.h"

#define LARGEST_SCALE 450 /* as a power of two; beyond, a shadow would show what underflows in the reference */

static const char *build_program(bool wide) {
    return wide ? "tree_build_wide" : "tree_build_narrow";
}

/* Returns the first position of each leaf. Their number, and the scale of shadows, come back in one wait. */
static void *cut_leaves(gpu_queue *work, const gpu_order *order, build_arguments *tree, gpu_structure *built) {
    u32 tiles = (u32)divide_up(tree->count, STRIP_TILE);
    void *cuts = queue_allocate(work, (i64)tiles * GROUP_SIZE);
    void *counts = queue_allocate(work, tiles * (i64)sizeof(u32));
    void *total = queue_allocate(work, sizeof(build_report));
    LAUNCH(work, per_group(build_program(order->wide), "find_cuts", tiles), *tree, order->depths, cuts, counts);
    gpu_scan_rows(work, counts, 1, tiles, total);
    if (order->wide) {
        LAUNCH(work, per_group(build_program(true), "measure_spread", 1), *tree, built->points.buffer, total);
    }
    build_report report = {0};
    queue_read(work, total, &report, order->wide ? sizeof report : sizeof report.leaf_count);
    tree->leaf_count = report.leaf_count;
    built->shadow_scale = ldexp(1, report.spread > 0 ? MIN(-ilogb(report.spread), LARGEST_SCALE) : 0);
    void *starts = queue_allocate(work, (tree->leaf_count + 1) * (i64)sizeof(u32));
    LAUNCH(work, per_group(build_program(order->wide), "list_leaves", tiles), *tree, cuts, counts, starts);
    return starts;
}

static void *build_pyramid(gpu_queue *work, const gpu_order *order, build_arguments tree, void *points, void *starts) {
    i64 entries = tree.leaf_count + tree.leaf_count / (PYRAMID_FAN - 1) + bit_length(tree.leaf_count);
    void *pyramid = queue_allocate(work, 2 * entries * record_size(order->d, order->wide));
    LAUNCH(work, per_item(build_program(order->wide), "box_leaves", tree.leaf_count), tree, points, order->depths,
           starts, pyramid);
    for (tree.level_size = tree.leaf_count; tree.level_size > 1;) {
        u32 next_size = (u32)divide_up(tree.level_size, PYRAMID_FAN);
        LAUNCH(work, per_item(build_program(order->wide), "raise_pyramid", next_size), tree, pyramid);
        tree.level_start += tree.level_size;
        tree.level_size = next_size;
    }
    return pyramid;
}

void *gpu_tree_shadows(gpu_queue *work, const gpu_structure *built, int d, void *records, i64 count, gpu_block *kept) {
    i64 bytes = count * record_size(d, false);
    void *shadows = kept ? queue_allocate_lasting(work, bytes, kept) : queue_allocate(work, bytes);
    shadow_arguments cast = {{.count = built->count, .quads = record_quads(d)}, built->shadow_scale, count};
    /* An empty tree has no origin, and any will do. */
    LAUNCH(work, per_item(build_program(true), "cast_shadows", count), cast,
           built->count ? built->points.buffer : records, records, shadows);
    return shadows;
}

void gpu_tree_build(gpu_queue *work, const point_set *points, gpu_structure *built) {
    built->shadow_scale = 1;
    gpu_order order = gpu_order_pack(work, points, 0, points->count, built->base.kind.wide);
    gpu_order_divide(work, &order, points->clouds.layout, transfer_starts(work, &points->clouds), 0);
    gpu_order_sort(work, &order, 0);
    if (order.valid == 0) {
        return;
    }
    const char *program = build_program(order.wide);
    i64 record_bytes = record_size(order.d, order.wide);
    build_arguments tree = {.count = order.valid, .quads = record_quads(order.d), .cloud_depth = order.cloud_depth};
    void *sorted = queue_allocate_lasting(work, (tree.count + LEAF_POINTS) * record_bytes, &built->points);
    LAUNCH(work, per_item(program, "gather_points", tree.count + LEAF_POINTS), tree, order.records, order.ordered,
           sorted);
    void *starts = cut_leaves(work, &order, &tree, built);
    void *pyramid = build_pyramid(work, &order, tree, sorted, starts);

    i64 box_count = 2 * (i64)tree.leaf_count;
    void *far_ends = queue_allocate(work, box_count * (i64)sizeof(u32));
    void *children = queue_allocate(work, box_count * (i64)sizeof(u32));
    void *parents = queue_allocate_lasting(work, tree.leaf_count * (i64)sizeof(u32), &built->parents);
    void *lowest = queue_allocate_lasting(work, box_count * (i64)sizeof(u32), &built->lowest);
    void *boxes = queue_allocate_lasting(work, 2 * box_count * record_bytes, &built->boxes);
    LAUNCH(work, per_item(program, "link_nodes", tree.leaf_count), tree, pyramid, far_ends, children, parents);
    LAUNCH(work, per_item(program, "fill_boxes", box_count), tree, pyramid, starts, far_ends, children, boxes, lowest);
    if (order.clouds) {
        i64 bytes = points->clouds.layout.count * (i64)sizeof(cloud_root);
        void *roots = queue_allocate_lasting(work, bytes, &built->roots);
        queue_fill(work, roots, 0, bytes / (i64)sizeof(u32));
        LAUNCH(work, per_item(program, "find_roots", box_count), tree, starts, far_ends, order.depths, order.ordered,
               order.clouds, roots);
    }
    built->count = tree.count;
    built->leaf_count = tree.leaf_count;
    if (order.wide) {
        gpu_tree_shadows(work, built, order.d, sorted, tree.count + LEAF_POINTS, &built->shadow_points);
        gpu_tree_shadows(work, built, order.d, boxes, 2 * box_count, &built->shadow_boxes);
    }
}

nmst_status gpu_count_visits(const structure *tree, call *owner, const point_set *queries, const double *limits,
                             i64 *visits) {
    const gpu_structure *built = (const gpu_structure *)tree;
    visit_arguments visit = {built->leaf_count, (u32)queries->count, queries->d, record_quads(queries->d),
                             queries->period != NULL};
    gpu_queue work;
    queue_open(&work, tree->kind.device, owner);
    void *rows = queue_upload(&work, queries->array.data, array_bytes(&queries->array));
    void *reaches = queue_upload(&work, limits, queries->count * (i64)sizeof *limits);
    void *periods = queries->period ? queue_upload(&work, queries->period, queries->d * (i64)sizeof(double)) : NULL;
    void *total = queue_allocate(&work, sizeof *visits);
    queue_fill(&work, total, 0, sizeof *visits / sizeof(u32));
    LAUNCH(&work, per_item(build_program(tree->kind.wide), "count_visits", 2 * (i64)built->leaf_count * queries->count),
           visit, built->boxes.buffer, rows, reaches, periods, total);
    queue_read(&work, total, visits, sizeof *visits);
    return queue_close(&work);
}
