/* The public calls on projected grids. */
#include "base/memory.h"
#include "device/batch.h"
#include "device/devices.h"
#include "device/planner.h"
#include "geo/fit.h"
#include "geo/window.h"

enum {
    SMALL_ALLOCATIONS = 1024
};

typedef struct {
    call *owner;
    nmst_grid_options options;
    nmst_window window;
    nmst_grid *grid;
} grid_job;

static nmst_status check_options(const nmst_grid_options *options, nmst_window *window) {
    if (MIN(options->rows, options->columns) < 1 || MAX(options->rows, options->columns) > MOST_GRID_SIDE) {
        return FAIL(NMST_ERROR_VALUE, "a grid must have from 1 to %d rows and columns, not %lld and %lld",
                    MOST_GRID_SIDE, (long long)options->rows, (long long)options->columns);
    }
    if (!options->project) {
        return FAIL(NMST_ERROR_VALUE, "project is NULL");
    }
    *window = options->window ? *options->window : (nmst_window){0, 0, options->rows, options->columns};
    if (window_is_empty(*window) || window->first_row < 0 || window->first_column < 0 ||
        window->first_row > options->rows - window->rows || window->first_column > options->columns - window->columns) {
        return FAIL(NMST_ERROR_VALUE, "window must hold at least one pixel, and lie within the grid");
    }
    return NMST_OK;
}

static void set_window(nmst_grid *grid, nmst_window window) {
    grid->layout.first_row = (i32)window.first_row;
    grid->layout.first_column = (i32)window.first_column;
    grid->layout.columns = (i32)window.columns;
    grid->rows = window.rows;
}

/* Takes its bytes from the memory limit. */
static nmst_status make_map(grid_job *job) {
    nmst_window window = job->window;
    nmst_grid *grid = job->grid;
    fitted_layout *at = &grid->layout;
    at->first_cell_row = (i32)(window.first_row / CELL_SIDE);
    at->first_cell_column = (i32)(window.first_column / CELL_SIDE);
    at->cell_columns = (i32)divide_up(window.first_column + window.columns, CELL_SIDE) - at->first_cell_column;
    grid->cell_count = (divide_up(window.first_row + window.rows, CELL_SIDE) - at->first_cell_row) * at->cell_columns;
    i64 bytes = grid->cell_count * (i64)sizeof(i32);
    i64 needed = bytes + SMALL_ALLOCATIONS + (job->options.near ? footprint_bytes() : 0);
    if (needed > job->owner->memory) {
        return batch_refuse(job->owner, needed);
    }
    job->owner->memory -= needed;
    grid->map = memory_allocate(bytes);
    for (i64 cell = 0; grid->map && cell < grid->cell_count; cell++) {
        grid->map[cell] = NO_RECORD;
    }
    return grid->map ? NMST_OK : NMST_ERROR_MEMORY;
}

static nmst_status make_grid(void *context, device *on) {
    (void)on;
    grid_job *job = context;
    const nmst_grid_options *options = &job->options;
    job->grid = memory_allocate_zeroed(sizeof *job->grid);
    if (!job->grid) {
        return NMST_ERROR_MEMORY;
    }
    grid_hold(job->grid);
    TRY(make_map(job));
    footprint near = {0};
    fit_job fit = {job->owner,
                   {0, 0, options->rows, options->columns},
                   job->window,
                   options->project,
                   options->project_data,
                   options->near ? &near : NULL};
    nmst_window kept = {0};
    nmst_status status = options->near ? footprint_make(&near, job->owner, options->near, options->radius) : NMST_OK;
    status = status == NMST_OK ? fit_grid(&fit, job->grid, &kept) : status;
    footprint_free(&near);
    if (options->crop) {
        job->window =
            window_is_empty(kept) ? (nmst_window){job->window.first_row, job->window.first_column, 1, 1} : kept;
    }
    set_window(job->grid, job->window);
    return status;
}

nmst_status nmst_geo_grid_create(const nmst_grid_options *options, const nmst_call_options *call_options,
                                 nmst_grid **grid, nmst_window *window) {
    if (!grid) {
        return FAIL(NMST_ERROR_VALUE, "grid is NULL");
    }
    *grid = NULL;
    call owner;
    device *cpu = NULL;
    grid_job job = {.owner = &owner, .options = NMST_GRID_OPTIONS_INIT};
    TRY(options_read(&job.options, options, "nmst_grid_options"));
    TRY(check_options(&job.options, &job.window));
    TRY(device_at(NMST_HOST, &cpu));
    TRY(call_begin(&owner, call_options));
    nmst_status status = planner_run(&owner, &(planned_job){.name = "fit", .context = &job, .run = make_grid}, cpu);
    if (status != NMST_OK) {
        grid_release(job.grid);
        return call_end(&owner, status);
    }
    *grid = job.grid;
    if (window) {
        *window = job.window;
    }
    return call_end(&owner, NMST_OK);
}

nmst_status nmst_geo_grid_places(const nmst_grid *grid, nmst_places *places) {
    if (!grid || !places) {
        return FAIL(NMST_ERROR_VALUE, "%s is NULL", grid ? "places" : "grid");
    }
    nmst_array marked = {(void *)grid, (nmst_type)PLACES_OF_GRID, NMST_HOST, grid->rows, grid->layout.columns, 0, 0};
    *places = (nmst_places){marked, marked};
    return NMST_OK;
}

void nmst_geo_grid_destroy(nmst_grid *grid) {
    grid_release(grid);
}
