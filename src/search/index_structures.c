/* The structures of an index: each is built on first use, by one of the threads that ask for it. */
#include "search/each_structure.h"
#include "search/index.h"

enum {
    MOST_WAITS_FOR_CALLBACK = 5
};

const structure *index_find(const nmst_index *index, structure_kind kind) {
    for (const structure *built = index->structures; built; built = built->next) {
        if (built->kind.device == kind.device && built->kind.method == kind.method && built->kind.wide == kind.wide) {
            return built;
        }
    }
    return NULL;
}

/* Another call may have built the same meanwhile, if it did not wait for the gate. */
static nmst_status build_and_keep(nmst_index *index, call *owner, structure_kind kind, const structure **found) {
    structure *built = NULL;
    TRY(structure_build(kind, owner, &index->points, &built));
    *found = index_find(index, kind);
    if (*found) {
        structure_release(built);
        return NMST_OK;
    }
    built->next = index->structures;
    while (!atomic_compare_exchange_weak(&index->structures, &built->next, built)) {
    }
    *found = built;
    return NMST_OK;
}

nmst_status index_structure(nmst_index *index, call *owner, structure_kind kind, const structure **found) {
    *found = index_find(index, kind);
    if (*found) {
        return NMST_OK;
    }
    /* A builder that stays in its progress callback may be waiting for this very call. */
    unsigned turns = 0;
    for (int waits = 0; !gate_enter_soon(&index->building);) {
        if (call_should_stop(owner, 0)) {
            return call_status(owner);
        }
        waits = turns == index->builder_turns && turns % 2 ? waits + 1 : 0;
        turns = index->builder_turns;
        if (waits == MOST_WAITS_FOR_CALLBACK) {
            return build_and_keep(index, owner, kind, found);
        }
    }
    *found = index_find(index, kind);
    index->builder_turns = 0;
    owner->callback_turns = &index->builder_turns;
    nmst_status status = *found ? NMST_OK : build_and_keep(index, owner, kind, found);
    owner->callback_turns = NULL;
    gate_leave(&index->building);
    return status;
}
