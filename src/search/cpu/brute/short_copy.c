#include "search/cpu/brute/short_copy.h"

#include "base/memory.h"
#include "base/pool.h"

enum {
    STEP_ROWS = 8 * MOST_TILE_COLUMNS
};

typedef struct {
    const short_copy *copy;
    const point_set *points;
    u8 *scratch;
} copy_job;

static void pack_task(void *context, i64 first, i64 end, int worker) {
    const copy_job *job = context;
    const short_copy *copy = job->copy;
    nmst_array rows = array_rows(&job->points->array, first, end - first);
    copy->kernels->pack(&copy->packed, &rows, points_scales(job->points, first), SIDE_COLUMNS,
                        copy->panels + first * copy->packed.row_words,
                        job->scratch + worker * packing_scratch_bytes(job->points->d));
}

nmst_status short_copy_build(structure_kind kind, call *owner, const point_set *points, structure **built) {
    isa_level isa = ISA_GENERIC;
    TRY(isa_named(owner->isa, &isa));
    short_copy made = {.base.kind = kind, .kernels = packing_kernels(isa)};
    TRY(packing_choose(made.kernels, packing_offered(made.kernels, FILTER_INT8), points->d, &made.packed));
    i64 head_bytes = memory_lines(sizeof made) + memory_lines(points->d * (i64)sizeof(double));
    u8 *block =
        memory_allocate(head_bytes + (points->count + MOST_TILE_COLUMNS) * made.packed.row_words * (i64)sizeof(word));
    copy_job job = {&made, points, memory_allocate(owner->threads * packing_scratch_bytes(points->d))};
    nmst_status status = NMST_ERROR_MEMORY;
    if (block && job.scratch) {
        made.panels = (word *)(block + head_bytes);
        packing_fit(&made.packed, &points->array, points->metric, (double *)(block + memory_lines(sizeof made)));
        status = pool_run(owner, owner->threads, points->count, STEP_ROWS, pack_task, &job);
    }
    memory_free(job.scratch);
    if (status != NMST_OK) {
        memory_free(block);
        return status;
    }
    *(short_copy *)block = made;
    *built = (structure *)block;
    return NMST_OK;
}
