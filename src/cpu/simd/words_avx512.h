/* See words_generic.h and words_avx2.h for what each wrapper does. Assembly also lets this one build hold the DOT
 * kinds, which run only where the processor has VNNI. */
#define VECTOR_REGISTERS 32
#define HAS_PAIR_PRODUCTS 1
#define HAS_DOT_PRODUCTS 1
#define HAS_UNSIGNED_ROWS 1

INLINE float_vec floats_multiply_add(float_vec a, float_vec b, float_vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

INLINE float_vec floats_max(float_vec a, float_vec b) {
    return _mm512_max_ps(a, b);
}

INLINE u32 floats_at_most(float_vec a, float_vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

INLINE u32 floats_strike(float_vec *all, float_vec least) {
    __mmask16 chosen = _mm512_cmp_ps_mask(least, *all, _CMP_LE_OQ);
    *all = _mm512_mask_mov_ps(*all, chosen, floats_splat(NAN));
    return chosen;
}

INLINE float_vec words_multiply_add(const word *line, i64 row, float_vec b, float_vec sums, product_kind kind) {
    float_vec a = words_splat(line[row]);
    float_vec pairs;
    if (kind == PRODUCT_FLOAT32) {
        sums = floats_multiply_add(a, b, sums);
    } else if (kind == PRODUCT_INT16) {
        __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sums), "=&v"(pairs) : "v"(a), "v"(b));
    } else if (kind == PRODUCT_INT8) {
        __asm__("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+v"(sums), "=&v"(pairs) : "v"(a), "v"(b));
    } else if (kind == PRODUCT_INT16_DOT) {
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    } else {
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    }
    return sums;
}

INLINE int_vec words_add_halves(float_vec all) {
    int_vec sums;
    __asm__("vpmaddwd %2, %1, %0" : "=v"(sums) : "v"(all), "v"(_mm512_set1_epi16(1)));
    return sums;
}

INLINE int_vec floats_round(float_vec all) {
    return (int_vec)_mm512_cvtps_epi32(all);
}
