#include "kmeans/task.h"

#include <string.h>

#include "base/memory.h"

nmst_status kmeans_ask(const kmeans_task *task, const pass_header *header, const void *payload, void *result) {
    memset(result, 0, (size_t)pass_result_bytes(header));
    return task->points.run(task->points.data, header, payload, result);
}

nmst_status kmeans_fetch(const kmeans_task *task, const pass_header *header, const void *payload, void **result) {
    *result = memory_allocate(pass_result_bytes(header));
    return *result ? kmeans_ask(task, header, payload, *result) : NMST_ERROR_MEMORY;
}
