#include "bound.h"

#include <string.h>

/* What the capsule of `__array_struct__` holds, in version 3 of NumPy's array interface. */
typedef struct {
    int two;
    int axes;
    char kind;
    int item_bytes;
    int flags;
    Py_intptr_t *shape;
    Py_intptr_t *strides;
    void *data;
} array_interface;

enum {
    NATIVE_BYTE_ORDER = 0x200
};

bindings bound;

static struct {
    PyObject *array_struct;
    PyObject *dict;
    PyObject *threads;
    PyObject *memory;
    PyObject *callback;
    PyObject *listeners;
    PyObject *lender;
    PyObject *stream;
    PyObject *no_wait;
} names;

static PyObject *attribute(PyObject *given, const char *name) {
    return PyErr_Occurred() ? NULL : PyObject_GetAttrString(given, name);
}

static void *address(PyObject *given, const char *name) {
    PyObject *number = attribute(given, name);
    void *found = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    return found;
}

static PyObject *interned(const char *name) {
    return PyErr_Occurred() ? NULL : PyUnicode_InternFromString(name);
}

PyObject *bind_package(PyObject *module, PyObject *given) {
    (void)module;
#define BIND_FUNCTION(name) bound.name = (__typeof__(bound.name))address(given, "nmst_" #name);
#define BIND_OBJECT(name) bound.name = attribute(given, #name);
    BOUND_FUNCTIONS(BIND_FUNCTION)
    BOUND_OBJECTS(BIND_OBJECT)
    bound.most_bytes = (double)(uintptr_t)address(given, "most_bytes");
    bound.release = (nmst_release_fn)address(given, "release");
    names.lender = interned("lender");
    names.stream = interned("stream");
    names.no_wait = interned("no_wait");
    names.array_struct = interned("__array_struct__");
    names.dict = interned("__dict__");
    names.threads = interned("threads");
    names.memory = interned("memory");
    names.callback = interned("callback");
    names.listeners = interned("listeners");
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* Returns the number of axes, which is 0 for anything but a NumPy array. Only float32 and float64 get a type. */
static int describe(PyObject *value, nmst_array *array) {
    if ((PyObject *)Py_TYPE(value) != bound.ndarray) {
        return 0;
    }
    PyObject *capsule = PyObject_GetAttr(value, names.array_struct);
    const array_interface *found = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    int axes = found && found->strides ? found->axes : 0;
    if (axes > 0) {
        bool is_real = found->kind == 'f' && found->flags & NATIVE_BYTE_ORDER;
        *array = (nmst_array){.data = found->data,
                              .location = NMST_HOST,
                              .rows = found->shape[0],
                              .columns = axes > 1 ? found->shape[1] : 1,
                              .row_stride = found->strides[0],
                              .column_stride = axes > 1 ? found->strides[1] : 0};
        if (is_real && (found->item_bytes == sizeof(float) || found->item_bytes == sizeof(double))) {
            array->type = found->item_bytes == sizeof(float) ? NMST_FLOAT32 : NMST_FLOAT64;
        }
    } else {
        PyErr_Clear();
    }
    Py_XDECREF(capsule);
    return axes;
}

PyObject *decline(void) {
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static nmst_array packed_rows(void *data, nmst_type type, int32_t location, int64_t rows, int64_t columns) {
    int64_t bytes = type == NMST_FLOAT32 ? sizeof(float) : sizeof(double);
    return (nmst_array){data, type, location, rows, columns, columns * bytes, bytes};
}

bool read_rows(PyObject *value, plain_rows *found) {
    *found = (plain_rows){.tensor = NULL};
    if ((PyObject *)Py_TYPE(value) == bound.ndarray) {
        return describe(value, &found->rows) == 2 && found->rows.type && found->rows.rows > 0;
    }
    PyObject *fields = PyObject_CallFunctionObjArgs(bound.packed, value, NULL);
    PyObject *data = NULL;
    int location = 0;
    int is_wide = 0;
    long long shape[3] = {0, 0, -1};
    if (fields && fields != Py_None &&
        PyArg_ParseTuple(fields, "OipLL|L", &data, &location, &is_wide, shape, shape + 1, shape + 2)) {
        bool is_batch = shape[2] >= 0;
        found->tensor = value;
        found->clouds = is_batch ? shape[0] : 0;
        found->rows = packed_rows(PyLong_AsVoidPtr(data), is_wide ? NMST_FLOAT64 : NMST_FLOAT32, location,
                                  is_batch ? shape[0] * shape[1] : shape[0], shape[1 + is_batch]);
    }
    Py_XDECREF(fields);
    return found->rows.rows > 0 && found->rows.columns > 0;
}

bool read_other_rows(PyObject *value, const plain_rows *first, plain_rows *found) {
    *found = *first;
    return value == Py_None || (read_rows(value, found) && !found->tensor == !first->tensor &&
                                found->clouds == first->clouds && found->rows.location == first->rows.location);
}

bool read_queries(PyObject *value, nmst_array *array) {
    int axes = describe(value, array);
    if (axes == 1 && array->rows > 1) {
        *array = (nmst_array){array->data, array->type, NMST_HOST, 1, array->rows, 0, array->row_stride};
        axes = 2;
    }
    return axes == 2 && array->type && array->rows > 0;
}

bool read_integer(PyObject *value, int64_t *number) {
    int overflow = 1;
    *number = PyLong_CheckExact(value) ? PyLong_AsLongLongAndOverflow(value, &overflow) : 0;
    return !overflow;
}

bool read_number(PyObject *value, double *number) {
    if (PyFloat_CheckExact(value) || (PyObject *)Py_TYPE(value) == bound.float64_type) {
        *number = PyFloat_AsDouble(value);
        return true;
    }
    int64_t whole = 0;
    bool is_whole = read_integer(value, &whole);
    *number = (double)whole;
    return is_whole;
}

bool read_positive(PyObject *value, int64_t *number) {
    return read_integer(value, number) && *number > 0;
}

bool read_flag(PyObject *value, int64_t *flag) {
    *flag = value == Py_True;
    return *flag || value == Py_False;
}

bool read_text(PyObject *value, const char **text) {
    Py_ssize_t size = 0;
    *text = PyUnicode_CheckExact(value) ? PyUnicode_AsUTF8AndSize(value, &size) : NULL;
    if (!*text) {
        PyErr_Clear();
    }
    return *text && strlen(*text) == (size_t)size;
}

bool read_choice(PyObject *value, PyObject *choices, int *choice) {
    PyObject *found = PyUnicode_CheckExact(value) ? PyDict_GetItem(choices, value) : NULL;
    *choice = found ? (int)PyLong_AsLong(found) : 0;
    return found != NULL;
}

bool read_distance_type(PyObject *value, bool is_wide, nmst_type *type) {
    bool wants_wide = value == bound.float64 || value == bound.float64_type;
    *type = wants_wide || (value == Py_None && is_wide) ? NMST_FLOAT64 : NMST_FLOAT32;
    return wants_wide || value == Py_None || value == bound.float32 || value == bound.float32_type;
}

static bool read_limit(PyObject *settings, PyObject *name, int64_t *limit) {
    PyObject *value = PyDict_GetItem(settings, name);
    return !value || read_integer(value, limit);
}

static bool is_unset(PyObject *settings, PyObject *name) {
    PyObject *value = PyDict_GetItem(settings, name);
    return !value || value == Py_None || (PyTuple_CheckExact(value) && PyTuple_Size(value) == 0);
}

/* The thread's own dict holds only what it has set, and the rest are the library's defaults. */
bool read_limits(nmst_call_options *options) {
    PyObject *own = PyObject_GetAttr(bound.settings, names.dict);
    if (!own) {
        PyErr_Clear();
        return false;
    }
    bool is_plain = is_unset(own, names.callback) && is_unset(own, names.listeners) &&
                    read_limit(own, names.threads, &options->threads) &&
                    read_limit(own, names.memory, &options->memory);
    Py_DECREF(own);
    return is_plain;
}

bool read_stream(nmst_call_options *options) {
    PyObject *lender = PyObject_GetAttr(bound.streams, names.lender);
    PyObject *stream = lender ? PyObject_GetAttr(lender, names.stream) : NULL;
    PyObject *no_wait = stream ? PyObject_GetAttr(bound.streams, names.no_wait) : NULL;
    options->cuda_stream = stream ? PyLong_AsVoidPtr(stream) : NULL;
    options->no_wait = no_wait == Py_True;
    Py_XDECREF(lender);
    Py_XDECREF(stream);
    Py_XDECREF(no_wait);
    return !PyErr_Occurred();
}

/* Its shape is that of `like`, with `columns` in place of the last `replaced` axes. */
static PyObject *new_tensor(const plain_rows *like, int replaced, nmst_type type, int64_t columns, nmst_array *array) {
    const char *name = type == NMST_INT64 ? "int64" : type == NMST_FLOAT64 ? "float64" : "float32";
    PyObject *pair = PyErr_Occurred() ? NULL
                                      : PyObject_CallFunction(bound.empty_like, "OiLs", like->tensor, replaced,
                                                              (long long)columns, name);
    PyObject *made = pair && pair != Py_None ? Py_NewRef(PyTuple_GetItem(pair, 0)) : NULL;
    if (made) {
        int64_t rows = replaced == 1 ? like->rows.rows : like->clouds + !like->clouds;
        *array = packed_rows(PyLong_AsVoidPtr(PyTuple_GetItem(pair, 1)), type, like->rows.location, rows, columns);
    }
    Py_XDECREF(pair);
    return made;
}

PyObject *new_rows(const plain_rows *like, nmst_type type, int64_t columns, nmst_array *array) {
    return like->tensor ? new_tensor(like, 1, type, columns, array) : new_array(type, like->rows.rows, columns, array);
}

PyObject *new_samples(const plain_rows *like, int64_t count, nmst_array *array) {
    if (like->tensor) {
        return new_tensor(like, 2, NMST_INT64, count, array);
    }
    PyObject *made = new_array(NMST_INT64, count, 0, array);
    *array = packed_rows(made ? array->data : NULL, NMST_INT64, NMST_HOST, 1, count);
    return made;
}

static PyObject *new_shape(int64_t rows, int64_t columns) {
    PyObject *height = PyLong_FromLongLong(rows);
    if (!height || !columns) {
        return height;
    }
    PyObject *width = PyLong_FromLongLong(columns);
    PyObject *shape = width ? PyTuple_Pack(2, height, width) : NULL;
    Py_DECREF(height);
    Py_XDECREF(width);
    return shape;
}

PyObject *new_array(nmst_type type, int64_t rows, int64_t columns, nmst_array *array) {
    PyObject *dtype = type == NMST_INT64 ? bound.int64 : type == NMST_FLOAT64 ? bound.float64 : bound.float32;
    PyObject *shape = new_shape(rows, columns);
    PyObject *made = shape ? PyObject_CallFunctionObjArgs(bound.empty, shape, dtype, NULL) : NULL;
    Py_XDECREF(shape);
    if (!made || !describe(made, array)) {
        PyErr_Clear();
        Py_XDECREF(made);
        return NULL;
    }
    array->type = type;
    return made;
}
