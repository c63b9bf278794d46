#include "draw.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "device/devices.h"
#include "gpu/device.h"

#define ANY_OF(list) ((list)[draw_below(sizeof(list) / sizeof((list)[0]))])

enum {
    MOST_BLOCKS = 256
};

typedef struct {
    u8 *data;
    u8 *before; /* NULL if nothing is to be checked */
    size_t bytes;
    nmst_array written;
} block;

static struct {
    u64 state;
    i64 folly_odds; /* 0 for none */
    bool is_foolish;
    bool may_run_out;
    bool may_be_on_cpu; /* options have been cut short of their device */
    bool was_stopped;
    i64 reports_left;
    i64 done;
    double scale;
    double shift;
    i64 levels;       /* of a coordinate */
    i64 device_share; /* of four arrays, how many are on the located device */
    int location;     /* of the arrays to come */
    i64 held;
    int block_count;
    block blocks[MOST_BLOCKS];
} now;

static i64 successes;

/* SplitMix64. */
static u64 draw_bits(void) {
    u64 bits = now.state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

i64 draw_below(i64 end) {
    return (i64)(draw_bits() % (u64)end);
}

bool draw_one_in(i64 odds) {
    return draw_below(odds) == 0;
}

double draw_unit(void) {
    return (double)(draw_bits() >> 11) * 0x1p-53;
}

i64 draw_size(i64 least, i64 most) {
    i64 size = (i64)pow((double)most + 2, draw_unit()) - 1;
    if (size > 0 && draw_one_in(3)) {
        size = ((i64)1 << ilogb((double)size)) + draw_below(3) - 1;
    }
    return MAX(least, MIN(size, most));
}

void case_begin(u64 seed) {
    static const i64 odds[] = {0, 0, 60, 15};
    static const i64 levels[] = {1, 2, 5, 100, 1 << 30, 1 << 30};
    static const double scales[] = {1, 1, 1, 1, 100, 1e-5, 1e-22, 1e-41, 1e19, 1e34, 1e-160, 1e145};
    memset(&now, 0, sizeof now);
    now.state = seed;
    now.folly_odds = ANY_OF(odds);
    now.levels = ANY_OF(levels);
    now.scale = ANY_OF(scales);
    now.shift = draw_one_in(4) ? 1000 : -0.5;
    now.device_share = located_is_installed() ? 2 + 2 * draw_below(2) : 0;
    now.location = ANYWHERE;
    now.held = memory_in_use();
}

void case_end(void) {
    for (block *own = now.blocks; own < now.blocks + now.block_count; own++) {
        for (i64 i = 0; i < array_size(&own->written); i++) {
            const u8 *at = host_at(&own->written, i / own->written.columns, i % own->written.columns);
            memcpy(own->before + (at - own->data), at, (size_t)element_size(own->written.type));
        }
        EXPECT(!own->before || memcmp(own->before, own->data, own->bytes) == 0);
        free(own->data);
        free(own->before);
    }
    EXPECT(memory_in_use() == now.held);
}

static block *new_block(size_t bytes) {
    EXPECT(now.block_count < MOST_BLOCKS);
    block *made = now.blocks + now.block_count++;
    *made = (block){.data = malloc(MAX(bytes, 1)), .bytes = bytes};
    EXPECT(made->data);
    return made;
}

static void remember_last_block(void) {
    block *last = now.blocks + now.block_count - 1;
    last->before = malloc(MAX(last->bytes, 1));
    EXPECT(last->before);
    memcpy(last->before, last->data, last->bytes);
}

bool draw_folly(void) {
    bool is_due = now.folly_odds && draw_one_in(now.folly_odds);
    now.is_foolish |= is_due;
    return is_due;
}

static double odd_real(void) {
    static const double reals[] = {NAN, INFINITY, -INFINITY, -1, 0, -0.0, 5e-324, 1e-200, 1e150, -1e150, 2e150, 1e308};
    return ANY_OF(reals);
}

double draw_real(double usual) {
    return draw_folly() ? odd_real() : usual;
}

i64 draw_integer(i64 usual) {
    static const i64 integers[] = {0, -1, -2, 3, INT32_MAX, 1LL << 32, INT64_MAX, INT64_MIN};
    return draw_folly() ? ANY_OF(integers) : usual;
}

const char *draw_device(const char *usual) {
    static const char *const names[] = {NULL, "auto", "", "cpu:1", "cuda:", "cuda:99999999999999999999999", "%s%n"};
    return draw_folly() ? ANY_OF(names) : usual;
}

nmst_type draw_real_type(void) {
    return draw_one_in(2) ? NMST_FLOAT32 : NMST_FLOAT64;
}

nmst_type draw_index_type(void) {
    return draw_one_in(2) ? NMST_INT32 : NMST_INT64;
}

nmst_type draw_type(void) {
    return draw_one_in(2) ? draw_real_type() : (nmst_type)(NMST_FLOAT32 + draw_below(NMST_UINT64));
}

void draw_at(int location) {
    now.location = location;
}

/* The block ends where the view does, so that the sanitizers see any step beyond. */
static nmst_array draw_view(nmst_type type, i64 rows, i64 columns) {
    nmst_array view = nmst_host_array(NULL, type, rows, columns);
    i64 size = element_size(type);
    i64 margin = 0;
    bool is_located =
        now.location == ANYWHERE ? now.device_share && draw_below(4) < now.device_share : now.location != NMST_HOST;
    i64 grain = is_located && !draw_folly() ? size : 1; /* a device's arrays must be aligned */
    if (draw_one_in(2)) {
        bool by_rows = draw_one_in(2);
        i64 inner = size + (draw_one_in(2) ? grain * draw_below(9) : 0);
        i64 outer = inner * (by_rows ? columns : rows) + (draw_one_in(2) ? grain * draw_below(17) : 0);
        view.row_stride = (by_rows ? outer : inner) * (draw_one_in(3) ? -1 : 1);
        view.column_stride = (by_rows ? inner : outer) * (draw_one_in(3) ? -1 : 1);
        margin = grain * draw_below(9);
    }
    bool is_empty = rows == 0 || columns == 0;
    i64 down = !is_empty ? (rows - 1) * view.row_stride : 0;
    i64 across = !is_empty ? (columns - 1) * view.column_stride : 0;
    block *own = new_block((size_t)(margin + llabs(down) + llabs(across) + (!is_empty ? size : 0)));
    memset(own->data, (int)draw_below(256), own->bytes);
    view.data = is_empty && draw_one_in(2) ? NULL : own->data + margin - MIN(down, 0) - MIN(across, 0);
    return is_located ? located(view) : view;
}

nmst_array draw_output(nmst_type type, i64 rows, i64 columns) {
    nmst_array view = draw_view(type, rows, columns);
    now.blocks[now.block_count - 1].written = view;
    remember_last_block();
    return view;
}

/* A type that cannot hold `value` gets something like 100 × `unit`. */
static void store(u8 *at, nmst_type type, double value, double unit) {
    u64 bits = (u64)(100 * unit);
    if (type == NMST_FLOAT64) {
        bits = bits_of_double(value);
    } else if (type == NMST_FLOAT32 || type == NMST_BFLOAT16) {
        float narrow = (float)(fabs(value) > 1e38 && fabs(value) < 1e150 ? 1e38 * unit : value);
        bits = bits_of_float(narrow) >> (type == NMST_BFLOAT16 ? 16 : 0);
    } else if (type == NMST_FLOAT16) {
        bits = isfinite(value) ? (u64)(0x5640 * unit) : 0x7C00U + !isinf(value);
    } else if (!isfinite(value)) {
        bits = draw_bits();
    } else if (type == NMST_BOOL) {
        bits = unit < 0.6 ? 0 : bits;
    }
    memcpy(at, &bits, (size_t)element_size(type));
}

nmst_array draw_between(nmst_type type, i64 rows, i64 columns, double low, double high) {
    nmst_array view = draw_view(type, rows, columns);
    for (i64 i = 0; i < rows * columns; i++) {
        double unit = (0.5 + (double)draw_below(now.levels)) / (double)now.levels;
        store(host_at(&view, i / columns, i % columns), type, low + unit * (high - low), unit);
    }
    for (int i = 0; i < 4 && rows * columns > 0; i++) {
        if (draw_folly()) {
            i64 row = draw_below(rows);
            store(host_at(&view, row, draw_below(columns)), type, odd_real(), 1);
        }
    }
    view.row_stride = draw_one_in(30) ? 0 : view.row_stride;
    view.column_stride = draw_one_in(30) ? 0 : view.column_stride;
    remember_last_block();
    return view;
}

nmst_array draw_points(nmst_type type, i64 rows, i64 columns) {
    return draw_between(type, rows, columns, now.scale * now.shift, now.scale * (now.shift + 1));
}

static void bend(nmst_array *view) {
    nmst_type other = (nmst_type)draw_below(NMST_UINT64 + 2);
    i64 *length = draw_one_in(2) ? &view->rows : &view->columns;
    i64 *stride = length == &view->rows ? &view->row_stride : &view->column_stride;
    switch (draw_below(7)) {
    case 0:
        view->type = element_size(other) <= element_size(view->type) ? other : view->type;
        break;
    case 1:
        view->data = NULL;
        break;
    case 2:
        view->location = draw_one_in(2) ? -2 : INT32_MAX;
        break;
    case 3:
        *length -= 1;
        break;
    case 4:
        *length = draw_one_in(2) ? 0 : INT64_MAX;
        break;
    case 5:
        *stride = 0;
        break;
    default:
        *stride = draw_one_in(2) ? INT64_MIN : INT64_MAX;
    }
}

const nmst_array *kept(nmst_array view) {
    return memcpy(new_block(sizeof view)->data, &view, sizeof view);
}

const nmst_array *bent(nmst_array view) {
    if (draw_folly()) {
        bend(&view);
    }
    return memcpy(new_block(sizeof view)->data, &view, sizeof view);
}

const nmst_array *bent_or_null(nmst_array view) {
    return draw_one_in(4) && draw_folly() ? NULL : bent(view);
}

void *draw_options(void *options, const void *defaults) {
    size_t whole = *(const size_t *)defaults;
    size_t size = draw_one_in(8) ? sizeof(size_t) * (size_t)draw_below((i64)(whole / sizeof(size_t))) : whole;
    memcpy((u8 *)options + size, (const u8 *)defaults + size, whole - size);
    now.may_be_on_cpu |= size <= sizeof(size_t);
    if (size == 0) {
        return NULL;
    }
    size_t *given = memcpy(new_block(size)->data, options, size);
    *given = size;
    if (draw_one_in(4) && draw_folly()) {
        const size_t wrong[] = {0, 1, size - 1, whole + sizeof(size_t), SIZE_MAX};
        *given = ANY_OF(wrong);
    }
    return given;
}

static int count_down(const nmst_progress *progress) {
    EXPECT(!now.was_stopped && progress->done >= now.done && progress->done <= progress->total);
    now.done = progress->done;
    now.was_stopped = now.reports_left-- == 0;
    return now.was_stopped;
}

/* A real card, or the located driver. */
static const gpu_device *first_card(void) {
    device *found = NULL;
    EXPECT_OK(device_at(0, &found));
    return (gpu_device *)found;
}

static int lend(nmst_block *asked) {
    EXPECT(asked->location == 0 && asked->bytes % 256 == 0);
    const gpu_device *card = first_card();
    return card->driver->allocate(card->facts.context, asked->bytes, &asked->memory) != NMST_OK;
}

static void take_back(void *memory, void *data) {
    EXPECT(!data);
    const gpu_device *card = first_card();
    card->driver->free(card->facts.context, memory);
}

const nmst_call_options *draw_call(void) {
    const nmst_call_options defaults = NMST_CALL_OPTIONS_INIT;
    nmst_call_options options = defaults;
    bool is_limited = draw_one_in(3);
    bool is_failing = draw_one_in(10);
    options.threads = draw_folly() ? -draw_below(3) : 1 + draw_below(4);
    options.memory = draw_integer(is_limited ? (i64)pow(2, 8 + 14 * draw_unit()) : NMST_DEFAULT);
    options.progress = count_down;
    options.allocate = draw_one_in(3) ? lend : NULL;
    options.release = options.allocate || draw_folly() ? take_back : NULL;
    options.no_wait = draw_below(2);
    now.reports_left = draw_one_in(10) ? draw_below(3) : INT64_MAX;
    now.done = 0;
    now.was_stopped = false;
    now.may_run_out = is_limited || is_failing;
    memory_fail_after(is_failing ? draw_size(0, 40) : -1);
    return options.allocate ? memcpy(new_block(sizeof options)->data, &options, sizeof options)
                            : draw_options(&options, &defaults);
}

/* Sound arrays on a device may still be refused, if the library has chosen the CPU or an index in parts. */
static bool is_out_of_reach(nmst_status status) {
    return (status == NMST_ERROR_DEVICE && now.may_be_on_cpu && strstr(nmst_message(), "which cpu cannot reach")) ||
           (status == NMST_ERROR_VALUE && strstr(nmst_message(), "must be packed when the points are too many"));
}

bool succeeded(nmst_status status) {
    memory_fail_after(-1);
    EXPECT(status <= NMST_CANCELLED && (status == NMST_CANCELLED) == now.was_stopped);
    EXPECT(status == NMST_OK || now.was_stopped || now.is_foolish || is_out_of_reach(status) ||
           (status == NMST_ERROR_MEMORY && now.may_run_out));
    EXPECT(status == NMST_OK || nmst_message()[0]);
    message_set("%s", "");
    successes += status == NMST_OK;
    return status == NMST_OK;
}

i64 success_count(void) {
    return successes;
}
