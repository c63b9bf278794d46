/* Four float32 that load and store as one vector. */
#ifndef GPU_FLOAT_FOUR_H
#define GPU_FLOAT_FOUR_H

typedef struct __attribute__((aligned(16))) {
    float at[4];
} float_four;

#endif
