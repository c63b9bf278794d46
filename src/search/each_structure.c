#include "search/each_structure.h"

#include "base/memory.h"
#include "device/each_cloud.h"

typedef struct {
    structure_kind kind;
    const point_set *points;
    cloud_structures *built;
} building;

static nmst_status build_cloud(void *context, call *part, i64 cloud) {
    const building *job = context;
    point_set points = points_cloud(job->points, cloud);
    return structure_build(job->kind, part, &points, job->built->each + cloud);
}

static nmst_status build_each(structure_kind kind, call *owner, const point_set *points, structure **built) {
    i64 count = points->clouds.layout.count;
    building job = {kind, points, memory_allocate_zeroed((i64)sizeof(cloud_structures) + count * (i64)sizeof(void *))};
    if (!job.built) {
        return NMST_ERROR_MEMORY;
    }
    job.built->base.kind = kind;
    job.built->count = count;
    job.kind.is_each = false;
    cloud_loop loop = {kind.device, &points->clouds, NULL, points->d, 0, build_cloud, &job};
    nmst_status status = each_cloud_run(owner, &loop);
    if (status != NMST_OK) {
        structure_release(&job.built->base);
        return status;
    }
    *built = &job.built->base;
    return NMST_OK;
}

nmst_status structure_build(structure_kind kind, call *owner, const point_set *points, structure **built) {
    if (kind.is_each) {
        return build_each(kind, owner, points, built);
    }
    structure *made = NULL;
    TRY(search_engine_of(kind.device)->build(kind, owner, points, &made));
    made->kind = kind;
    *built = made;
    return NMST_OK;
}

void structure_release(structure *built) {
    if (built && built->kind.is_each) {
        cloud_structures *all = (cloud_structures *)built;
        for (i64 cloud = 0; cloud < all->count; cloud++) {
            structure_release(all->each[cloud]);
        }
        memory_free(all);
    } else if (built) {
        search_engine_of(built->kind.device)->release(built);
    }
}
