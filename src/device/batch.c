#include "device/batch.h"

nmst_status batch_refuse(const call *owner, i64 needed) {
    return FAIL(NMST_ERROR_MEMORY, "the memory limit is too low: it leaves %lld bytes for a step that needs %lld",
                (long long)owner->memory, (long long)needed);
}

nmst_status batch_rows(const call *owner, batch_cost cost, i64 total, i64 *rows) {
    i64 fitting = (owner->memory - cost.fixed_bytes) / MAX(cost.row_bytes, 1);
    if (fitting < 1) {
        return batch_refuse(owner, cost.fixed_bytes + cost.row_bytes);
    }
    i64 most = MIN(fitting, MAX(cost.best_rows, 1));
    *rows = total > most ? divide_up(total, divide_up(total, most)) : MAX(total, 1);
    return NMST_OK;
}

nmst_status batch_loop(call *owner, i64 start, i64 end, i64 rows, batch_step *step, void *context) {
    for (i64 first = start; first < end; first += rows) {
        if (first > start) {
            TRY(call_report(owner, first));
        }
        owner->explanation.notes.batches++;
        TRY(step(context, first, MIN(rows, end - first)));
    }
    return NMST_OK;
}
