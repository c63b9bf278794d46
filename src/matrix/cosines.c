#include "matrix/cosines.h"

#include "device/batch.h"
#include "device/owned.h"

static nmst_status scale_rows(call *owner, nmst_array *rows, owned_array *scaled, bool *has_invalid) {
    i64 first_invalid = -1;
    TRY(owned_allocate(scaled, owner, rows->location, NMST_FLOAT64, rows->rows, rows->columns));
    TRY(scaled->home->arrays->normalise(scaled->home, owner, rows, (normal_rows){&scaled->array, M_SQRT1_2},
                                        &first_invalid));
    *rows = scaled->array;
    *has_invalid |= first_invalid >= 0;
    return NMST_OK;
}

/* Several clouds go together only where the engine sweeps them. */
static nmst_status compute_scaled(device *on, call *part, matrix_job job) {
    const matrix_engine *engine = matrix_engine_of(on);
    job.is_swept = engine->can_sweep && engine->can_sweep(on, part, &job);
    for (i64 cloud = 0; cloud < (job.is_swept ? 1 : job.clouds); cloud++) {
        matrix_job own = job.is_swept ? job : matrix_clouds(&job, cloud, 1);
        TRY(engine->compute(on, part, &own));
    }
    return NMST_OK;
}

static nmst_status compute_block(device *on, call *owner, matrix_job job, bool is_whole) {
    owned_array x = {0};
    owned_array y = {0};
    nmst_status status = scale_rows(owner, &job.x, &x, &job.has_invalid);
    job.y = job.is_symmetric ? job.x : job.y;
    status = status == NMST_OK && !job.is_symmetric ? scale_rows(owner, &job.y, &y, &job.has_invalid) : status;
    i64 limit = owner->memory;
    i64 ceiling = owner->ceiling;
    owner->memory -= array_bytes(&x.array) + array_bytes(&y.array);
    owner->ceiling = is_whole ? ceiling : owner->progress.done; /* an engine counts from its own first row */
    status = status == NMST_OK ? compute_scaled(on, owner, job) : status;
    owner->memory = limit;
    owner->ceiling = ceiling;
    owned_free(&x);
    owned_free(&y);
    return status;
}

/* One cloud, in blocks whose sides hold at most `most` rows between them. */
static nmst_status compute_blocks(device *on, call *owner, const matrix_job *job, i64 most, i64 done) {
    i64 columns = MIN(job->y.rows, MAX(most / 2, most - job->x.rows));
    for (i64 row = 0; row < job->x.rows; row += most - columns) {
        matrix_job block = *job;
        block.x = array_rows(&job->x, row, MIN(most - columns, job->x.rows - row));
        nmst_array strip = array_rows(&job->out, row, block.x.rows);
        for (i64 column = 0; column < job->y.rows; column += columns) {
            block.y = array_rows(&job->y, column, MIN(columns, job->y.rows - column));
            block.out = array_columns(&strip, column, block.y.rows);
            TRY(call_report(owner, done + row));
            TRY(compute_block(on, owner, block, false));
        }
    }
    return NMST_OK;
}

/* Half of the memory limit goes to the scaled rows. Those of a symmetric matrix must all fit. */
nmst_status matrix_cosines(device *on, call *owner, const matrix_job *job) {
    i64 row_bytes = job->x.columns * (i64)sizeof(double);
    i64 most = owner->memory / 2 / row_bytes;
    i64 m = job->x.rows / job->clouds;
    i64 cloud_rows = m + (job->is_symmetric ? 0 : job->y.rows / job->clouds);
    if (most < (job->is_symmetric ? cloud_rows : 2)) {
        return batch_refuse(owner, 2 * row_bytes * (job->is_symmetric ? cloud_rows : 2));
    }
    i64 step = MAX(most / cloud_rows, 1);
    for (i64 cloud = 0; cloud < job->clouds; cloud += step) {
        matrix_job some = matrix_clouds(job, cloud, MIN(step, job->clouds - cloud));
        TRY(call_report(owner, cloud * m));
        TRY(cloud_rows <= most ? compute_block(on, owner, some, job->clouds == 1)
                               : compute_blocks(on, owner, &some, most, cloud * m));
    }
    return NMST_OK;
}
