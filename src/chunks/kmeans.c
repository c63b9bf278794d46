/* k-means over chunks: the loop in one process, and its passes in others. */
#include <string.h>

#include "chunks/private.h"
#include "device/devices.h"
#include "device/planner.h"
#include "kmeans/batch.h"
#include "kmeans/checks.h"
#include "kmeans/kmeans.h"
#include "kmeans/source.h"

static nmst_status ask(nmst_private_serve_fn serve, nmst_private_request request) {
    serve(&request);
    return request.is_served ? NMST_OK : FAIL(NMST_CANCELLED, "a pass over the chunks did not finish");
}

static nmst_status pass_over_chunks(void *data, const pass_header *header, const void *payload, void *result) {
    if (header->kind == PASS_HOLD) {
        return NMST_OK;
    }
    nmst_private_request request = {.duty = header->kind == PASS_ROWS ? NMST_PRIVATE_ROWS : NMST_PRIVATE_PASS,
                                    .header = header,
                                    .header_bytes = sizeof *header,
                                    .payload = payload,
                                    .payload_bytes = pass_payload_bytes(header),
                                    .result = result,
                                    .result_bytes = pass_result_bytes(header)};
    request.duty = header->kind == PASS_FINISH && header->wants_labels ? NMST_PRIVATE_LABELS : request.duty;
    return ask(*(nmst_private_serve_fn *)data, request);
}

/* The driver may lack the workers' GPU, and every device seeds alike, so the CPU does. */
static nmst_status drive(kmeans_task task, nmst_private_serve_fn serve, void *centres, nmst_kmeans_result *result) {
    i64 has_weight = 0;
    TRY(ask(serve, (nmst_private_request){
                       .duty = NMST_PRIVATE_CHECK, .result = &has_weight, .result_bytes = sizeof has_weight}));
    TRY(has_weight ? NMST_OK : kmeans_refuse_weightless(NULL, 0));
    if (task.options.init) {
        TRY(kmeans_check_rows(task.owner, task.options.init, NULL, "init", task.shape.has_unit_rows));
    }
    TRY(device_at(NMST_HOST, &task.seeder));
    task.owner->memory = task.seeder->default_memory;
    task.points = (pass_callback){pass_over_chunks, (void *)&serve};
    return kmeans_loop(&task, centres, result);
}

nmst_status nmst_private_kmeans(const nmst_array *points, const nmst_kmeans_options *options,
                                nmst_private_serve_fn serve, const nmst_call_options *call_options,
                                const nmst_array *centers, nmst_kmeans_result *result) {
    call owner;
    kmeans_task task = {.owner = &owner};
    TRY(kmeans_prepare(&task, points, options, centers));
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, drive(task, serve, centers->data, result));
}

static kmeans_source source_of(const nmst_private_portion *portion, call *owner, device *serving) {
    return (kmeans_source){.owner = owner,
                           .serving = serving,
                           .points = portion->points,
                           .weights = portion->weights ? *portion->weights : (nmst_array){0},
                           .labels = portion->labels ? *portion->labels : (nmst_array){0},
                           .first_row = portion->first_row};
}

static nmst_status check_portion(const nmst_private_portion *portion, call *owner, bool is_cosine, i64 *has_weight) {
    i64 weightless = -1;
    TRY(kmeans_check_rows(owner, &portion->points, NULL, "points", is_cosine));
    TRY(portion->weights ? kmeans_check_weights(owner, portion->weights, NULL, &weightless) : NMST_OK);
    *has_weight = portion->points.rows > 0 && weightless < 0;
    return NMST_OK;
}

nmst_status nmst_private_kmeans_check(const nmst_private_portion *portion, int64_t metric,
                                      const nmst_call_options *call_options, int64_t *has_weight) {
    call owner;
    device *host = NULL;
    TRY(device_at(NMST_HOST, &host));
    TRY(call_begin(&owner, call_options));
    owner.memory = owner.memory == NMST_DEFAULT ? host->default_memory : owner.memory;
    return call_end(&owner, check_portion(portion, &owner, metric == NMST_METRIC_COSINE, has_weight));
}

typedef struct {
    const nmst_private_portion *portion;
    call *owner;
    const pass_header *header;
    const void *payload;
    void *result;
} planned_pass;

/* The chunk travels to a GPU for each pass, so it is weighed as a run of no iterations. */
static double seconds_on(void *context, const device *on) {
    const planned_pass *self = context;
    const nmst_array *points = &self->portion->points;
    kmeans_task one_pass = {
        .owner = self->owner, .n = points->rows, .shape = *self->header, .options = {.init = points}};
    return kmeans_batch_seconds(&one_pass, 1, on) + transfer_seconds(on, array_host_bytes(points));
}

/* A pass adds to its result, so each try starts from zeros. */
static nmst_status run_on(void *context, device *on) {
    const planned_pass *self = context;
    memset(self->result, 0, (size_t)pass_result_bytes(self->header));
    kmeans_source source = source_of(self->portion, self->owner, on);
    i64 has_weight = 0;
    TRY(check_portion(self->portion, self->owner, self->header->has_unit_rows, &has_weight));
    nmst_status status = source_open(&source);
    return source_close(&source,
                        status == NMST_OK ? source_pass(&source, self->header, self->payload, self->result) : status);
}

static nmst_status run_pass(const nmst_private_portion *portion, call *owner, const pass_header *header,
                            const void *payload, void *result) {
    if (portion->points.type != header->point_type || portion->points.columns != header->d) {
        return FAIL(NMST_ERROR_TYPE,
                    "a chunk of the points is %s with %lld columns, but they were said to be %s with %lld",
                    array_type_name(portion->points.type), (long long)portion->points.columns,
                    array_type_name(header->point_type), (long long)header->d);
    }
    device *serving = NULL;
    TRY(device_named(portion->device, &serving));
    planned_job planned = {"kmeans pass", &(planned_pass){portion, owner, header, payload, result}, seconds_on, run_on,
                           false};
    return planner_run(owner, &planned, serving);
}

/* The bytes may not be aligned. */
static pass_header header_of(const void *bytes) {
    pass_header header;
    memcpy(&header, bytes, sizeof header);
    return header;
}

nmst_status nmst_private_kmeans_pass(const nmst_private_portion *portion, const void *header, const void *payload,
                                     const nmst_call_options *call_options, void *result) {
    call owner;
    pass_header own = header_of(header);
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, run_pass(portion, &owner, &own, payload, result));
}

nmst_status nmst_private_kmeans_merge(const void *header, const nmst_call_options *call_options, void *into,
                                      const void *from) {
    call owner;
    pass_header own = header_of(header);
    TRY(call_begin(&owner, call_options));
    pass_merge(&own, into, from);
    return call_end(&owner, NMST_OK);
}
