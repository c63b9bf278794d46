/* See words_generic.h and words_avx2.h for what each wrapper does. There is no int16, which would take as many
 * instructions as float32. */
#define VECTOR_REGISTERS 32
#define HAS_PAIR_PRODUCTS 0
#define HAS_DOT_PRODUCTS USES_DOTPROD
#define HAS_UNSIGNED_ROWS 0

INLINE float_vec floats_multiply_add(float_vec a, float_vec b, float_vec c) {
    return vfmaq_f32(c, a, b);
}

INLINE float_vec floats_max(float_vec a, float_vec b) {
    return vmaxnmq_f32(a, b);
}

INLINE u32 floats_at_most(float_vec a, float_vec b) {
    return bits_of_four(vcleq_f32(a, b));
}

INLINE u32 floats_strike(float_vec *all, float_vec least) {
    uint32x4_t chosen = vcleq_f32(least, *all);
    *all = (float_vec)((uint32x4_t)*all | chosen);
    return bits_of_four(chosen);
}

/* Applies an instruction to `sums`, b and one lane of a. The lane must be a literal, and unrolling leaves one case. */
#define ON_LANE(lane, instruction) __asm__(instruction "[" #lane "]" : "+w"(sums) : "w"(b), "w"(a))
#define WITH_LANE(lane, instruction)                                                                                   \
    switch (lane) {                                                                                                    \
    case 0:                                                                                                            \
        ON_LANE(0, instruction);                                                                                       \
        break;                                                                                                         \
    case 1:                                                                                                            \
        ON_LANE(1, instruction);                                                                                       \
        break;                                                                                                         \
    case 2:                                                                                                            \
        ON_LANE(2, instruction);                                                                                       \
        break;                                                                                                         \
    default:                                                                                                           \
        ON_LANE(3, instruction);                                                                                       \
    }

/* A product can take one lane of a register, so one load serves four rows. With intrinsics, GCC takes those vectors
 * apart, and spills the sums. */
INLINE float_vec words_multiply_add(const word *line, i64 row, float_vec b, float_vec sums, product_kind kind) {
    float_vec a = floats_load(line + row / 4 * 4);
    if (HAS_DOT_PRODUCTS && kind == PRODUCT_INT8_DOT) {
        WITH_LANE(row % 4, "sdot %0.4s, %1.16b, %2.4b")
    } else {
        WITH_LANE(row % 4, "fmla %0.4s, %1.4s, %2.s")
    }
    return sums;
}

INLINE int_vec floats_round(float_vec all) {
    return vcvtnq_s32_f32(all);
}
