/* State that stays sound across fork(). */
#ifndef BASE_FORK_H
#define BASE_FORK_H

#include <stdbool.h>

/* 0 in the process that loaded the library, and one more in each forked child. */
int fork_generation(void);

/* A lock for long work. In a forked child it is open, whoever held it in the parent. All zeros is open. */
typedef struct {
    int held_in; /* one more than the generation of the holder */
} gate;

void gate_enter(gate *lock);
/* False if the gate is still held after a brief wait. */
bool gate_enter_soon(gate *lock);
void gate_leave(gate *lock);

#endif
