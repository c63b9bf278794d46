/* Four lanes in the compiler's own vectors, with float32 products only. */
#define VECTOR_REGISTERS 16
#define HAS_PAIR_PRODUCTS 0 /* PRODUCT_INT16 and PRODUCT_INT8 */
#define HAS_DOT_PRODUCTS 0  /* PRODUCT_INT8_DOT, and with the pairs PRODUCT_INT16_DOT too */
#define HAS_UNSIGNED_ROWS 0 /* whether int8 multiplies unsigned bytes by signed ones */

/* a·b + c, fused where the instruction set can. */
INLINE float_vec floats_multiply_add(float_vec a, float_vec b, float_vec c) {
    return a * b + c;
}

/* NaN is treated as by vec_max. */
INLINE float_vec floats_max(float_vec a, float_vec b) {
    int_vec chosen = a > b;
    return (float_vec)((chosen & (int_vec)a) | (~chosen & (int_vec)b));
}

/* A bit for each lane in which a ≤ b. NaN gives 0. */
INLINE u32 floats_at_most(float_vec a, float_vec b) {
    int_vec bits = (a <= b) & (int_vec){1, 2, 4, 8};
    return (u32)(bits[0] | bits[1] | bits[2] | bits[3]);
}

/* The same for `least` ≤ `all`, and makes those lanes NaN. */
INLINE u32 floats_strike(float_vec *all, float_vec least) {
    u32 bits = floats_at_most(least, *all);
    *all = (float_vec)((int_vec)*all | (least <= *all));
    return bits;
}

/* Adds to each word of `sums` the products of the values in line[row] with those in the same word of b. Integer sums
 * wrap. The line has a row for each of the tile's. */
INLINE float_vec words_multiply_add(const word *line, i64 row, float_vec b, float_vec sums, product_kind kind) {
    (void)kind;
    return floats_multiply_add(words_splat(line[row]), b, sums);
}
