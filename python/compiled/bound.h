/* What the module takes from the package, and the reading and making of plain values. */
#ifndef COMPILED_BOUND_H
#define COMPILED_BOUND_H

#include <Python.h>
#include <stdbool.h>

#include "nearmost.h"

#define BOUND_FUNCTIONS(each)                                                                                          \
    each(index_query) each(index_count) each(index_within) each(offsets) each(knn) each(cdist) each(farthest_points)
#define BOUND_OBJECTS(each)                                                                                            \
    each(ndarray) each(empty) each(int64) each(float32) each(float64) each(float32_type) each(float64_type)            \
        each(settings) each(check) each(methods) each(invalid) each(neighbors) each(neighborhoods) each(streams)       \
            each(packed) each(empty_like) each(lend)

#define DECLARE_FUNCTION(name) __typeof__(nmst_##name) *name; // NOLINT(bugprone-macro-parentheses)
#define DECLARE_OBJECT(name) PyObject *name;                  // NOLINT(bugprone-macro-parentheses)

/* The library's functions come by address, so that the module links to nothing, and shares ctypes' copy. */
typedef struct {
    BOUND_FUNCTIONS(DECLARE_FUNCTION)
    BOUND_OBJECTS(DECLARE_OBJECT)
    nmst_release_fn release;
    double most_bytes; /* of a result that surely has room */
} bindings;

extern bindings bound;

/* Takes them all from the attributes of one object. */
PyObject *bind_package(PyObject *module, PyObject *given);

/* A NumPy matrix, or a tensor: a packed array of torch's or CuPy's. */
typedef struct {
    nmst_array rows;
    PyObject *tensor; /* NULL for NumPy's */
    int64_t clouds;   /* of a 3-D tensor, and else 0 */
} plain_rows;

/* For arguments that are not plain: None, unless Ctrl-C came while they were read. */
PyObject *decline(void);

/* Each of these is false for a value that is not plain. */
bool read_rows(PyObject *value, plain_rows *found);
/* The second side of a call, which is the first again for None. They must be alike but for their type and length. */
bool read_other_rows(PyObject *value, const plain_rows *first, plain_rows *found);
/* A NumPy matrix, or else one row of several columns. */
bool read_queries(PyObject *value, nmst_array *array);
bool read_number(PyObject *value, double *number);
bool read_integer(PyObject *value, int64_t *number);
bool read_positive(PyObject *value, int64_t *number);
bool read_flag(PyObject *value, int64_t *flag);
bool read_text(PyObject *value, const char **text);
bool read_choice(PyObject *value, PyObject *choices, int *choice);
/* None gives the type that the inputs call for. */
bool read_distance_type(PyObject *value, bool is_wide, nmst_type *type);
/* False if the thread has a progress callback, or explains its calls. */
bool read_limits(nmst_call_options *options);

/* Takes the stream of the library that lends this thread's call its memory. */
bool read_stream(nmst_call_options *options);

/* An array of the kind and the clouds of `like`, with a row for each of its own. NULL if there is no room. */
PyObject *new_rows(const plain_rows *like, nmst_type type, int64_t columns, nmst_array *array);
/* Likewise, of indices, with a row for each cloud. It is 1-D if `like` is no batch. */
PyObject *new_samples(const plain_rows *like, int64_t count, nmst_array *array);
/* A NumPy array, which is 1-D if `columns` is 0. NULL, with no exception, if there is no room. */
PyObject *new_array(nmst_type type, int64_t rows, int64_t columns, nmst_array *array);

#endif
