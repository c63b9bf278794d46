/* Four lanes in the compiler's own vectors, with float32 products only. */
#define VECTOR_REGISTERS 16
#define HAS_INTEGER_PRODUCTS 0
#define HAS_VNNI_PRODUCTS 0

/* a·b + c, fused where the instruction set can. */
INLINE float_vec floats_multiply_add(float_vec a, float_vec b, float_vec c) {
    return a * b + c;
}

/* b where either is NaN. */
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

/* Adds to each word of `sums` the products of the values in the same words of a and b. Integer sums wrap. In int8,
 * a is unsigned. */
INLINE float_vec words_multiply_add(float_vec a, float_vec b, float_vec sums, product_kind kind) {
    (void)kind;
    return floats_multiply_add(a, b, sums);
}
