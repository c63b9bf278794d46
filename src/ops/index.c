#include "ops/index.h"

#include "base/memory.h"
#include "ops/choose.h"
#include "ops/devices.h"
#include "ops/validate.h"

static nmst_status check_arguments(const nmst_array *points, const nmst_index_options *options) {
    TRY(array_check(points, "points"));
    if (points->columns < 1 || points->columns > MOST_DIMENSIONS) {
        return FAIL(NMST_ERROR_VALUE, "points must have from 1 to %d columns, not %lld", MOST_DIMENSIONS,
                    (long long)points->columns);
    }
    if (points->rows > MOST_POINTS) {
        return FAIL(NMST_ERROR_VALUE, "an index holds at most %d points, not %lld", MOST_POINTS,
                    (long long)points->rows);
    }
    if ((unsigned)options->method > NMST_METHOD_BRUTE) {
        return FAIL(NMST_ERROR_VALUE, "unknown method %d", (int)options->method);
    }
    if ((unsigned)options->invalid > NMST_INVALID_SKIP) {
        return FAIL(NMST_ERROR_VALUE, "unknown value %d for invalid", (int)options->invalid);
    }
    return NMST_OK;
}

static nmst_status fill_index(nmst_index *index, call *owner, const nmst_array *points,
                              const nmst_index_options *options) {
    index->points = points_of(points);
    index->method = options->method;
    index->invalid = options->invalid;
    TRY(device_named(options->device, &index->device));
    TRY(device_at(points->location, &index->home));
    device *serving = index->device;
    TRY(choose_reach(&serving, points, "points"));
    TRY(validate_rows(owner, points, "points", options->invalid, &index->survey));
    if (options->copy) {
        TRY(index->home->engine->clone(index->home, owner, points, &index->points.array, &index->copy));
    }
    return NMST_OK;
}

nmst_status nmst_index_create(const nmst_array *points, const nmst_index_options *options,
                              const nmst_call_options *call_options, nmst_index **index) {
    if (!index) {
        return FAIL(NMST_ERROR_VALUE, "index is NULL");
    }
    *index = NULL;
    nmst_index_options chosen = NMST_INDEX_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_index_options"));
    TRY(check_arguments(points, &chosen));
    call owner;
    TRY(call_begin(&owner, call_options));
    nmst_index *made = memory_allocate_zeroed(sizeof *made);
    nmst_status status = made ? fill_index(made, &owner, points, &chosen) : NMST_ERROR_MEMORY;
    if (status == NMST_OK) {
        *index = made;
    } else {
        nmst_index_destroy(made);
    }
    return call_end(&owner, status);
}

nmst_status nmst_index_points(const nmst_index *index, const nmst_call_options *call_options,
                              const nmst_array *points) {
    if (!index) {
        return FAIL(NMST_ERROR_VALUE, "index is NULL");
    }
    const nmst_array *own = &index->points.array;
    TRY(array_check_output(points, "points", own->type, own->type, own->rows, own->columns));
    if (points->location != NMST_HOST) {
        return FAIL(NMST_ERROR_VALUE, "points must be a host array");
    }
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, index->home->engine->fetch(index->home, &owner, own, points));
}

void nmst_index_destroy(nmst_index *index) {
    if (!index) {
        return;
    }
    for (structure *built = index->structures; built;) {
        structure *next = built->next;
        built->kind.device->engine->release(built);
        built = next;
    }
    if (index->copy) {
        index->home->engine->free_clone(index->home, index->copy);
    }
    memory_free(index);
}

const structure *index_find(const nmst_index *index, structure_kind kind) {
    for (const structure *built = index->structures; built; built = built->next) {
        if (built->kind.device == kind.device && built->kind.method == kind.method && built->kind.wide == kind.wide) {
            return built;
        }
    }
    return NULL;
}

nmst_status index_structure(nmst_index *index, call *owner, structure_kind kind, const structure **found) {
    *found = index_find(index, kind);
    if (*found) {
        return NMST_OK;
    }
    nmst_status status = NMST_OK;
    gate_enter(&index->building);
    *found = index_find(index, kind);
    if (!*found) {
        structure *built = NULL;
        status = kind.device->engine->build(kind, owner, &index->points, &built);
        if (status == NMST_OK) {
            built->kind = kind;
            built->next = index->structures;
            index->structures = built;
            *found = built;
        }
    }
    gate_leave(&index->building);
    return status;
}
