/* nmst_geo_unit_vectors. */
#include "device/batch.h"
#include "device/devices.h"
#include "geo/engine.h"

enum {
    BATCH_ROWS = 1 << 25
};

typedef struct {
    call *owner;
    device *home;
    point_set places;
    const nmst_array *vectors;
} conversion;

static nmst_status convert_batch(void *context, i64 first, i64 count) {
    const conversion *job = context;
    nmst_array rows = array_rows(job->vectors, first, count);
    return geo_engine_of(job->home)->unit_vectors(job->home, job->owner, &job->places, first, &rows);
}

static nmst_status convert(conversion *job) {
    call_expect(job->owner, job->places.count);
    TRY(batch_loop(job->owner, 0, job->places.count, BATCH_ROWS, convert_batch, job));
    return call_report(job->owner, job->places.count);
}

nmst_status nmst_geo_unit_vectors(const nmst_places *places, const nmst_call_options *call_options,
                                  const nmst_array *vectors) {
    call owner;
    conversion job = {.owner = &owner, .vectors = vectors};
    TRY(points_of_places(places, "places", &job.places));
    TRY(array_check_output(vectors, "vectors", NMST_FLOAT64, NMST_FLOAT64, job.places.count, 3));
    if (vectors->location != places->lon.location) {
        return FAIL(NMST_ERROR_DEVICE, "vectors must be on the same device as the places");
    }
    TRY(device_at(vectors->location, &job.home));
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, convert(&job));
}
