#include "kmeans/pass.h"

i64 pass_payload_bytes(const pass_header *header) {
    switch (header->kind) {
    case PASS_ROWS:
        return header->count * (i64)sizeof(i64);
    case PASS_SUMS:
    case PASS_FINISH:
    case PASS_TALLY:
    case PASS_STEP:
        return pass_centre_bytes(header);
    case PASS_REST:
        return header->clouds;
    case PASS_FARTHEST:
        return 2 * pass_centre_bytes(header);
    default:
        return 0;
    }
}

i64 pass_result_bytes(const pass_header *header) {
    switch (header->kind) {
    case PASS_RANGE:
        return sizeof(pass_range);
    case PASS_DRAW:
    case PASS_FARTHEST:
        return ranking_bytes(pass_ranking_rule(header));
    case PASS_ROWS:
        return header->count * header->d * element_size(header->point_type);
    case PASS_SUMS:
        return cluster_sum_count(pass_centre_count(header), header->d, header->format) * (i64)sizeof(i64);
    case PASS_FINISH:
        return header->clouds * FULL_LIMBS * (i64)sizeof(i64);
    case PASS_TALLY:
        return header->k * pass_tally_limbs(header) * (i64)sizeof(i64);
    case PASS_STEP:
        return pass_centre_count(header) * (i64)sizeof(double);
    case PASS_CENTRES:
        return pass_centre_bytes(header);
    default:
        return sizeof(i64);
    }
}

static void merge_ranges(pass_range *into, const pass_range *from) {
    if (!into->is_set) {
        *into = *from;
    } else if (from->is_set) {
        into->range.lowest = MIN(into->range.lowest, from->range.lowest);
        into->range.highest = MAX(into->range.highest, from->range.highest);
    }
}

void pass_merge(const pass_header *header, void *into, const void *from) {
    i64 bytes = pass_result_bytes(header);
    if (header->kind == PASS_RANGE) {
        merge_ranges(into, from);
    } else if (header->kind == PASS_DRAW || header->kind == PASS_FARTHEST) {
        const ranking *other = from;
        for (i64 i = 0; i < other->count; i++) {
            ranking_offer(into, pass_ranking_rule(header), other->rows[i]);
        }
    } else if (header->kind == PASS_SUMS || header->kind == PASS_FINISH || header->kind == PASS_TALLY) {
        for (i64 i = 0; i < bytes / (i64)sizeof(i64); i++) {
            ((i64 *)into)[i] += ((const i64 *)from)[i];
        }
    } else {
        /* Each byte comes from one chunk. */
        for (i64 i = 0; i < bytes; i++) {
            ((u8 *)into)[i] |= ((const u8 *)from)[i];
        }
    }
}
