/* See words_generic.h for what each wrapper does. The integer products are in assembly, since with intrinsics GCC
 * copies and spills the sums. */
#define VECTOR_REGISTERS 16
#define HAS_PAIR_PRODUCTS 1
#define HAS_DOT_PRODUCTS 0
#define HAS_UNSIGNED_ROWS 1

INLINE float_vec floats_multiply_add(float_vec a, float_vec b, float_vec c) {
    return _mm256_fmadd_ps(a, b, c);
}

INLINE float_vec floats_max(float_vec a, float_vec b) {
    return _mm256_max_ps(a, b);
}

INLINE u32 floats_at_most(float_vec a, float_vec b) {
    return (u32)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}

INLINE u32 floats_strike(float_vec *all, float_vec least) {
    float_vec chosen = _mm256_cmp_ps(least, *all, _CMP_LE_OQ);
    *all = _mm256_or_ps(*all, chosen);
    return (u32)_mm256_movemask_ps(chosen);
}

INLINE float_vec words_multiply_add(const word *line, i64 row, float_vec b, float_vec sums, product_kind kind) {
    float_vec a = words_splat(line[row]);
    float_vec pairs;
    if (kind == PRODUCT_FLOAT32) {
        sums = floats_multiply_add(a, b, sums);
    } else if (kind == PRODUCT_INT16) {
        __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sums), "=&x"(pairs) : "x"(a), "x"(b));
    } else {
        __asm__("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+x"(sums), "=&x"(pairs) : "x"(a), "x"(b));
    }
    return sums;
}

/* The sum of each word's two int16. */
INLINE int_vec words_add_halves(float_vec all) {
    int_vec sums;
    __asm__("vpmaddwd %2, %1, %0" : "=x"(sums) : "x"(all), "x"(_mm256_set1_epi16(1)));
    return sums;
}

INLINE int_vec floats_round(float_vec all) {
    return (int_vec)_mm256_cvtps_epi32(all);
}
