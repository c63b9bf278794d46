/* nearmost._compiled: the calls that programs make by the thousand, for plain arguments. Each returns None for anything
 * else, and the package then takes its general way, which has every check and message. */
#include "bound.h"

enum {
    ANSWER_BYTES = 16,
    MOST_BALLS = 1024 /* few enough to count again, should their neighbours need the general way */
};

/* One call of the library, without the GIL. */
typedef struct {
    nmst_call_options options;
    PyThreadState *thread;
    bool has_ended;
    PyObject *raised[3]; /* put aside, since Python runs again when blocks go back */
} running;

/* Ends a visit to Python from inside the call. True if the call should stop. */
static bool leave_python(running *self) {
    if (PyErr_Occurred()) {
        PyErr_Fetch(self->raised, self->raised + 1, self->raised + 2);
    }
    self->thread = PyEval_SaveThread();
    return self->raised[0] != NULL;
}

/* Ctrl-C cancels. The first report of the end needs no look, since Python is about to run again. */
static int look_for_signals(const nmst_progress *progress) {
    running *self = progress->data;
    if (progress->done == progress->total && !self->has_ended) {
        self->has_ended = true;
        return 0;
    }
    if (self->raised[0]) {
        return 1;
    }
    PyEval_RestoreThread(self->thread);
    PyErr_CheckSignals();
    return leave_python(self);
}

static int borrow_block(nmst_block *block) {
    running *self = block->data;
    if (self->raised[0]) {
        return 1;
    }
    PyEval_RestoreThread(self->thread);
    PyObject *address = PyObject_CallFunction(bound.lend, "Li", (long long)block->bytes, (int)block->location);
    block->memory = address ? PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(address);
    return leave_python(self) || !block->memory;
}

static bool prepare(running *self, const nmst_array *rows) {
    *self = (running){.options = NMST_CALL_OPTIONS_INIT};
    self->options.progress = look_for_signals;
    self->options.progress_data = self;
    if (rows->location == NMST_HOST) {
        return read_limits(&self->options);
    }
    self->options.allocate = borrow_block;
    self->options.release = bound.release;
    self->options.allocator_data = self;
    return read_limits(&self->options) && read_stream(&self->options);
}

static void start(running *self) {
    self->has_ended = false;
    self->thread = PyEval_SaveThread();
}

/* False, with an exception, if the call failed. */
static bool finish(const running *self, nmst_status status) {
    PyEval_RestoreThread(self->thread);
    if (self->raised[0]) {
        PyErr_Restore(self->raised[0], self->raised[1], self->raised[2]);
    } else if (status != NMST_OK) {
        Py_XDECREF(PyObject_CallFunction(bound.check, "i", (int)status));
    }
    return !PyErr_Occurred();
}

/* Takes over the arrays, and gives them as a named tuple; or, with no `kind`, gives the only one. If they are not all
 * filled, gives the exception, or else None. */
static PyObject *result_of(bool is_filled, PyObject *kind, PyObject **arrays, int count) {
    if (is_filled && !kind) {
        return arrays[0];
    }
    PyObject *fields = is_filled ? PyTuple_Pack(count, arrays[0], arrays[1], arrays[count - 1]) : NULL;
    for (int i = 0; i < count; i++) {
        Py_XDECREF(arrays[i]);
    }
    if (!fields) {
        return decline();
    }
    /* A named tuple's own constructor is written in Python. */
    newfunc new_tuple = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    PyObject *arguments = PyTuple_Pack(1, fields);
    PyObject *result = arguments ? new_tuple((PyTypeObject *)kind, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    Py_DECREF(fields);
    return result;
}

/* The host grants memory that it lacks, but a GPU does not. */
static bool has_room(const nmst_array *rows, int64_t columns, int bytes) {
    return rows->location != NMST_HOST || (double)rows->rows * (double)columns * bytes <= bound.most_bytes;
}

/* A search of a kept index, or else of `points`. */
typedef struct {
    nmst_index *index;
    const nmst_array *points;
    const nmst_index_options *index_options;
    const nmst_array *queries; /* NULL for the points themselves */
    bool is_wide;
} searched;

/* The arguments start with the index, as its address and whether its points are wide, and the queries. */
static bool read_index(PyObject *const *arguments, nmst_array *queries, searched *what) {
    if (!PyTuple_CheckExact(arguments[0]) || PyTuple_Size(arguments[0]) != 2 || !read_queries(arguments[1], queries)) {
        return false;
    }
    *what = (searched){.index = PyLong_AsVoidPtr(PyTuple_GetItem(arguments[0], 0)),
                       .queries = queries,
                       .is_wide = PyTuple_GetItem(arguments[0], 1) == Py_True || queries->type == NMST_FLOAT64};
    return true;
}

/* The arguments are k, max_distance, squared and dtype. */
static PyObject *nearest(searched what, const plain_rows *asking, PyObject *const *arguments) {
    nmst_query_options options = NMST_QUERY_OPTIONS_INIT;
    int64_t k = 0;
    nmst_type type = NMST_FLOAT64;
    running call;
    if (!read_positive(arguments[0], &k) || !read_number(arguments[1], &options.max_distance) ||
        !read_flag(arguments[2], &options.squared) || !read_distance_type(arguments[3], what.is_wide, &type) ||
        !has_room(&asking->rows, k, ANSWER_BYTES) || !prepare(&call, &asking->rows)) {
        return decline();
    }
    nmst_array distances;
    nmst_array indices;
    PyObject *arrays[] = {new_rows(asking, type, k, &distances), new_rows(asking, NMST_INT64, k, &indices)};
    bool is_filled = arrays[0] && arrays[1];
    if (is_filled) {
        start(&call);
        is_filled = finish(&call, what.points ? bound.knn(what.points, what.queries, what.index_options, &options,
                                                          &call.options, &distances, &indices)
                                              : bound.index_query(what.index, what.queries, &options, &call.options,
                                                                  &distances, &indices));
    }
    return result_of(is_filled, bound.neighbors, arrays, 2);
}

/* query(index, queries, k, max_distance, squared, dtype) */
static PyObject *query(PyObject *module, PyObject *const *arguments, Py_ssize_t given) {
    (void)module;
    nmst_array queries;
    searched what;
    if (given != 6 || !read_index(arguments, &queries, &what)) {
        return decline();
    }
    return nearest(what, &(plain_rows){.rows = queries}, arguments + 2);
}

/* knn(points, queries, method, invalid, device, k, max_distance, squared, dtype) */
static PyObject *knn(PyObject *module, PyObject *const *arguments, Py_ssize_t given) {
    (void)module;
    plain_rows points;
    plain_rows queries = {.tensor = NULL};
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    int method = 0;
    int invalid = 0;
    /* On a line, a 1-D array is many queries. */
    if (given != 9 || !read_rows(arguments[0], &points) || points.rows.columns < 2 ||
        !((!points.tensor && read_queries(arguments[1], &queries.rows)) ||
          read_other_rows(arguments[1], &points, &queries)) ||
        !read_choice(arguments[2], bound.methods, &method) || !read_choice(arguments[3], bound.invalid, &invalid) ||
        !read_text(arguments[4], &options.device)) {
        return decline();
    }
    options.method = (nmst_method)method;
    options.invalid = (nmst_invalid)invalid;
    options.clouds = points.clouds;
    searched what = {.points = &points.rows,
                     .index_options = &options,
                     .queries = arguments[1] == Py_None ? NULL : &queries.rows,
                     .is_wide = points.rows.type == NMST_FLOAT64 || queries.rows.type == NMST_FLOAT64};
    return nearest(what, &queries, arguments + 5);
}

static bool read_ball(PyObject *const *arguments, nmst_array *queries, searched *what, nmst_radius_options *options) {
    *options = (nmst_radius_options)NMST_RADIUS_OPTIONS_INIT;
    return read_index(arguments, queries, what) && queries->rows <= MOST_BALLS &&
           read_number(arguments[2], &options->radius) && read_flag(arguments[3], &options->squared);
}

/* count(index, queries, radius, squared) */
static PyObject *count(PyObject *module, PyObject *const *arguments, Py_ssize_t given) {
    (void)module;
    nmst_array queries;
    searched what;
    nmst_radius_options options;
    running call;
    if (given != 4 || !read_ball(arguments, &queries, &what, &options) || !prepare(&call, &queries)) {
        return decline();
    }
    nmst_array counts;
    PyObject *array = new_array(NMST_INT64, queries.rows, 0, &counts);
    if (!array) {
        return decline();
    }
    start(&call);
    return result_of(finish(&call, bound.index_count(what.index, &queries, &options, &call.options, &counts)), NULL,
                     &array, 1);
}

static bool count_to_offsets(running *call, searched what, const nmst_radius_options *options,
                             const nmst_array *offsets, int64_t *total) {
    nmst_array counts = *offsets;
    counts.data = (int64_t *)offsets->data + 1;
    counts.rows--;
    start(call);
    nmst_status status = bound.index_count(what.index, what.queries, options, &call->options, &counts);
    call->has_ended = false;
    return finish(call, status == NMST_OK ? bound.offsets(&counts, &call->options, offsets, total) : status);
}

/* within(index, queries, radius, squared, dtype) */
static PyObject *within(PyObject *module, PyObject *const *arguments, Py_ssize_t given) {
    (void)module;
    nmst_array queries;
    searched what;
    nmst_radius_options options;
    nmst_type type = NMST_FLOAT64;
    running call;
    if (given != 5 || !read_ball(arguments, &queries, &what, &options) ||
        !read_distance_type(arguments[4], what.is_wide, &type) || !prepare(&call, &queries)) {
        return decline();
    }
    nmst_array offsets;
    nmst_array distances;
    nmst_array indices;
    int64_t total = 0;
    PyObject *arrays[] = {new_array(NMST_INT64, queries.rows + 1, 0, &offsets), NULL, NULL};
    if (arrays[0] && count_to_offsets(&call, what, &options, &offsets, &total) &&
        (double)total * ANSWER_BYTES <= bound.most_bytes) {
        arrays[1] = new_array(type, total, 0, &distances);
        arrays[2] = new_array(NMST_INT64, total, 0, &indices);
    }
    bool is_filled = arrays[1] && arrays[2];
    if (is_filled) {
        start(&call);
        is_filled = finish(
            &call, bound.index_within(what.index, &queries, &options, &call.options, &offsets, &distances, &indices));
    }
    return result_of(is_filled, bound.neighborhoods, arrays, 3);
}

/* cdist(x, y, squared, device, invalid) */
static PyObject *cdist(PyObject *module, PyObject *const *arguments, Py_ssize_t given) {
    (void)module;
    plain_rows x;
    plain_rows y;
    nmst_matrix_options options = NMST_MATRIX_OPTIONS_INIT;
    int invalid = 0;
    running call;
    if (given != 5 || !read_choice(arguments[4], bound.invalid, &invalid) || !read_rows(arguments[0], &x) ||
        !read_other_rows(arguments[1], &x, &y) || !read_flag(arguments[2], &options.squared) ||
        !read_text(arguments[3], &options.device) || !prepare(&call, &x.rows)) {
        return decline();
    }
    options.invalid = (nmst_invalid)invalid;
    options.clouds = x.clouds;
    nmst_type type = x.rows.type == NMST_FLOAT64 ? NMST_FLOAT64 : y.rows.type;
    int64_t columns = x.clouds ? y.rows.rows / x.clouds : y.rows.rows;
    nmst_array out;
    PyObject *array = has_room(&x.rows, columns, sizeof(double)) ? new_rows(&x, type, columns, &out) : NULL;
    if (!array) {
        return decline();
    }
    start(&call);
    nmst_status status = bound.cdist(&x.rows, arguments[1] == Py_None ? NULL : &y.rows, &options, &call.options, &out);
    return result_of(finish(&call, status), NULL, &array, 1);
}

/* farthest_points(points, count, start, invalid, device) */
static PyObject *farthest_points(PyObject *module, PyObject *const *arguments, Py_ssize_t given) {
    (void)module;
    plain_rows points;
    nmst_farthest_options options = NMST_FARTHEST_OPTIONS_INIT;
    int64_t wanted = 0;
    int invalid = 0;
    running call;
    if (given != 5 || !read_rows(arguments[0], &points) || !read_positive(arguments[1], &wanted) ||
        !read_integer(arguments[2], &options.start) || options.start < 0 ||
        !read_choice(arguments[3], bound.invalid, &invalid) || !read_text(arguments[4], &options.device) ||
        (double)(points.clouds + 1) * (double)wanted * sizeof wanted > bound.most_bytes ||
        !prepare(&call, &points.rows)) {
        return decline();
    }
    options.invalid = (nmst_invalid)invalid;
    options.clouds = points.clouds;
    nmst_array indices;
    PyObject *array = new_samples(&points, wanted, &indices);
    if (!array) {
        return decline();
    }
    start(&call);
    return result_of(finish(&call, bound.farthest_points(&points.rows, &options, &call.options, &indices)), NULL,
                     &array, 1);
}

#define FAST_METHOD(name)                                                                                              \
    { #name, (PyCFunction)(void (*)(void))(name), METH_FASTCALL, NULL }

static PyMethodDef methods[] = {{"bind", bind_package, METH_O, NULL},
                                FAST_METHOD(query),
                                FAST_METHOD(knn),
                                FAST_METHOD(count),
                                FAST_METHOD(within),
                                FAST_METHOD(cdist),
                                FAST_METHOD(farthest_points),
                                {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "nearmost._compiled", .m_size = -1,
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__compiled(void); // NOLINT(readability-identifier-naming)

PyMODINIT_FUNC PyInit__compiled(void) {
    return PyModule_Create(&definition);
}
