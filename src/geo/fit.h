/* Fitting a grid, tile by tile. docs/internals.md has the method. */
#ifndef GEO_FIT_H
#define GEO_FIT_H

#include "geo/footprint.h"

typedef struct {
    call *owner;
    nmst_window whole;
    nmst_window window;
    nmst_project_fn project;
    void *project_data;
    const footprint *near; /* or NULL */
} fit_job;

/* Fills the grid's map, which starts with no records, and its words. `kept` gets the least window round the cells that
 * have records. */
nmst_status fit_grid(const fit_job *job, nmst_grid *grid, nmst_window *kept);

/* Runs a caller's projection, which may cancel the call. */
nmst_status projection_run(call *owner, nmst_project_fn callback, nmst_projection asked);

#endif
