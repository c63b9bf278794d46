/* Finding the rows that equal one of a few known rows, through a hash table. */
#ifndef MATH_ROW_CLASS_H
#define MATH_ROW_CLASS_H

#include "math/portable.h"

#define CLASS_SLOTS 4096 /* of which at most half are filled */
#define NO_CLASS CLASS_SLOTS

typedef struct {
    u64 hash; /* 0 for an empty slot */
    i64 row;
} row_class;

/* A row's hash is the sum of these, with its lowest bit set. */
INLINE u64 class_term(double value, i64 axis) {
    u64 mixed = bits_of_double(value) + (u64)axis * 0x9E3779B97F4A7C15UL;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93UL;
    return mixed ^ mixed >> 29;
}

/* The slot that has this hash, or else the empty one where it would go. */
INLINE u32 class_slot(GLOBAL const row_class *table, u64 hash) {
    u32 slot = (u32)(hash >> 40) % CLASS_SLOTS;
    while (table[slot].hash && table[slot].hash != hash) {
        slot = (slot + 1) % CLASS_SLOTS;
    }
    return slot;
}

#endif
