/* The host's side of build.cl and pairs.cl. */
#include "cells/engine.h"

#include "base/memory.h"
#include "cells/gpu/arguments.h"
#include "gpu/arrays.h"
#include "gpu/transfer.h"

#define USUAL_FILLING 0.87 /* of a group's entries, so that few groups need a second round */

enum {
    GROUPS_PER_UNIT = 4,
    FEWEST_LAUNCHED_PER_UNIT = 2048, /* queries */
    CANDIDATES_PER_NEIGHBOR = 5,
    SMALL_ALLOCATIONS = 8 << 10
};

typedef struct {
    gpu_block starts;
    gpu_block roughs;
    gpu_block exacts;
    gpu_block outside;
} sorted_points;

typedef struct {
    cell_list base;
    gpu_block frames;
    sorted_points points;
    sorted_points queries; /* if they are others */
} gpu_list;

typedef struct {
    gpu_queue work;
    const gpu_list *list;
    pair_arguments arguments;
    void *notes;
    void *offsets; /* or the counts */
    void *long_rows;
    gpu_view outputs[4];
} visit;

/* Returns a temporary that holds the most points of any slot. */
static void *sort_points(gpu_queue *work, gpu_list *self, const point_set *points, sorted_points *sorted) {
    i64 slots = self->base.job->slot_count;
    gpu_view source = transfer_input(work, &points->array);
    bin_arguments bins = {source.layout, points->clouds.layout,   (u32)points->count,
                          points->d,     sorted == &self->points, 0};
    void *cloud_starts = transfer_starts(work, &points->clouds);
    layout words = {sizeof(u32), 0, TYPE_INT32, true};
    gpu_view counts = {queue_allocate(work, slots * (i64)sizeof(u32)), words};
    gpu_view starts = {queue_allocate_lasting(work, (slots + 1) * (i64)sizeof(u32), &sorted->starts), words};
    void *arrivals = queue_allocate(work, points->count * (i64)sizeof(u32));
    void *fullest = queue_allocate(work, sizeof(u32));
    queue_fill(work, counts.buffer, 0, slots);
    queue_fill(work, fullest, 0, 1);
    LAUNCH(work, per_item("cells", "count_slots", points->count), bins, source.buffer, cloud_starts,
           self->frames.buffer, counts.buffer, arrivals, fullest);
    gpu_sum_counts(work, counts, starts, slots);
    queue_allocate_lasting(work, (points->count + SIFT_STEP) * (i64)sizeof(rough_point), &sorted->roughs);
    queue_allocate_lasting(work, points->count * (i64)sizeof(exact_point), &sorted->exacts);
    queue_allocate_lasting(work, points->count * (i64)sizeof(cell_shift), &sorted->outside);
    LAUNCH(work, per_item("cells", "store_points", points->count), bins, source.buffer, cloud_starts,
           self->frames.buffer, starts.buffer, arrivals, sorted->exacts.buffer, sorted->outside.buffer);
    LAUNCH(work, per_item("cells", "round_points", points->count + SIFT_STEP), bins, self->frames.buffer,
           sorted->exacts.buffer, sorted->roughs.buffer);
    return fullest;
}

static nmst_status gpu_build(device *on, call *owner, const cell_job *job, cell_list **built) {
    gpu_list *self = memory_allocate_zeroed(sizeof *self);
    *built = (cell_list *)self;
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    self->base = (cell_list){on, job, 0};
    gpu_queue work;
    queue_open(&work, on, owner);
    i64 frame_bytes = job->points.clouds.layout.count * (i64)sizeof(cell_frame);
    queue_write(&work, queue_allocate_lasting(&work, frame_bytes, &self->frames), job->frames, frame_bytes);
    void *counted = sort_points(&work, self, &job->points, &self->points);
    if (job->queries) {
        sort_points(&work, self, job->queries, &self->queries);
    }
    u32 fullest = 0;
    queue_read(&work, counted, &fullest, sizeof fullest);
    self->base.fullest = fullest;
    return queue_close(&work);
}

static void gpu_release(cell_list *list) {
    gpu_list *self = (gpu_list *)list;
    for (int i = 0; self && i < 2; i++) {
        gpu_device *target = (gpu_device *)list->device;
        const sorted_points *sorted = i ? &self->queries : &self->points;
        gpu_give_block(target, sorted->starts);
        gpu_give_block(target, sorted->roughs);
        gpu_give_block(target, sorted->exacts);
        gpu_give_block(target, sorted->outside);
        gpu_give_block(target, i ? (gpu_block){0} : self->frames);
    }
    memory_free(self);
}

static void visit_open(visit *self, const cell_list *list, call *owner) {
    const cell_job *job = list->job;
    self->list = (const gpu_list *)list;
    self->arguments = (pair_arguments){.limit = job->limit,
                                       .end_row = (u32)cell_queries(job)->count,
                                       .form = job->form,
                                       .d = job->points.d,
                                       .is_half = job->is_half,
                                       .is_own = !job->queries};
    owner->explanation.notes.arithmetic = "float32";
    queue_open(&self->work, list->device, owner);
    self->notes = queue_allocate(&self->work, NOTE_COUNT * sizeof(u32));
}

/* Takes positions [first, end). A count has the buffers up to `offsets`, and only long rows have the last. */
static void launch(visit *self, const char *kernel, i64 first, i64 end, void *scratch) {
    const sorted_points *points = &self->list->points;
    const sorted_points *queries = self->arguments.is_own ? points : &self->list->queries;
    const gpu_view *out = self->outputs;
    self->arguments.first_position = (u32)first;
    self->arguments.end_position = (u32)end;
    void *buffers[] = {self->list->frames.buffer,
                       points->starts.buffer,
                       points->roughs.buffer,
                       points->exacts.buffer,
                       points->outside.buffer,
                       queries->roughs.buffer,
                       queries->exacts.buffer,
                       self->notes,
                       self->offsets,
                       self->long_rows,
                       out[0].buffer,
                       out[1].buffer,
                       out[2].buffer,
                       out[3].buffer,
                       scratch};
    size_t unused = scratch ? 0 : self->long_rows ? 1 : 6;
    queue_launch(&self->work, per_group("cell_pairs", kernel, divide_up(end - first, self->arguments.group_queries)),
                 &self->arguments, sizeof self->arguments, buffers, sizeof buffers / sizeof buffers[0] - unused);
}

/* Goes over all the queries, in launches that are short enough even if each meets the fullest slots. */
static void launch_all(visit *self, const char *kernel, i64 group_queries) {
    const cell_list *list = &self->list->base;
    const device *on = list->device;
    i64 count = cell_queries(list->job)->count;
    i64 spread = divide_up(count, (i64)GROUPS_PER_UNIT * on->units);
    self->arguments.group_queries = (u32)MAX(1, MIN(MIN(group_queries, spread), MOST_GROUP_QUERIES));
    double each = cost_seconds(on, gpu_costs.cells.query) +
                  cell_most_candidates(list) / CANDIDATES_PER_NEIGHBOR * cost_seconds(on, gpu_costs.cells.neighbor);
    i64 step =
        (i64)fmin(MOST_POINTS, fmax(launch_seconds(on) / each,
                                    on->units * (on->has_watchdog ? GROUPS_PER_UNIT : FEWEST_LAUNCHED_PER_UNIT)));
    queue_fill(&self->work, self->notes, 0, NOTE_COUNT);
    for (i64 first = 0; first < count && self->work.status == NMST_OK; first += step) {
        if (first > 0) {
            self->work.owner->advanced += step * (self->arguments.end_row - self->arguments.first_row) / count;
            queue_pause(&self->work);
        }
        launch(self, kernel, first, MIN(first + step, count), NULL);
    }
}

static nmst_status gpu_count(const cell_list *list, call *owner, i64 most, const nmst_array *counts) {
    visit self = {0};
    visit_open(&self, list, owner);
    gpu_view view = transfer_output(&self.work, counts);
    self.offsets = view.buffer;
    self.arguments.offsets = view.layout;
    self.arguments.most_total = (u32)MIN(most >> TOTAL_SHIFT, UINT32_MAX);
    launch_all(&self, "count_pairs", MOST_GROUP_QUERIES);
    transfer_deliver(&self.work, view, counts);
    return queue_close(&self.work);
}

static void read_notes(visit *self, u32 *notes) {
    queue_read(&self->work, self->notes, notes, NOTE_COUNT * sizeof *notes);
    if (notes[NOTE_MISMATCHED]) {
        queue_fail(&self->work, refuse_offsets());
    }
}

static void list_long_rows(visit *self, u32 *notes, i64 room) {
    gpu_queue *work = &self->work;
    i64 row_bytes = notes[NOTE_LONGEST] * (i64)sizeof(long_entry);
    i64 step = MIN(MIN(notes[NOTE_LONG_ROWS], room / row_bytes), (i64)2 * GROUPS_PER_UNIT * work->device->base.units);
    if (step < 1) {
        queue_fail(work, batch_refuse(work->owner, work->owner->memory - room + row_bytes));
        return;
    }
    void *scratch = queue_allocate(work, step * row_bytes);
    self->arguments.group_queries = 1;
    self->arguments.longest = notes[NOTE_LONGEST];
    for (i64 first = 0; first < notes[NOTE_LONG_ROWS] && work->status == NMST_OK; first += step) {
        launch(self, "list_long_rows", first, MIN(first + step, notes[NOTE_LONG_ROWS]), scratch);
        queue_pause(work);
    }
    read_notes(self, notes);
}

/* Fills the rows and the entries that the arguments name, with so many bytes for long rows. */
static void fill_batch(visit *self, const pair_arrays *out, i64 room) {
    gpu_queue *work = &self->work;
    pair_arguments *arguments = &self->arguments;
    int kept = work->block_count;
    i64 entries = arguments->end_entry - arguments->first_entry;
    nmst_array parts[] = {out->first, out->second, out->distances, out->shifts};
    layout *layouts[] = {&arguments->first, &arguments->second, &arguments->distances, &arguments->shifts};
    for (int i = 0; i < 4; i++) {
        parts[i] = parts[i].rows ? array_rows(parts + i, arguments->first_entry, entries) : parts[i];
        self->outputs[i] = transfer_output(work, parts + i);
        *layouts[i] = self->outputs[i].layout;
    }
    double usual_length = (double)MAX(entries, 1) / (double)cell_queries(self->list->base.job)->count;
    launch_all(self, "list_pairs", (i64)(USUAL_FILLING * GROUP_ENTRIES / usual_length));
    u32 notes[NOTE_COUNT];
    read_notes(self, notes);
    if (notes[NOTE_LONG_ROWS] && work->status == NMST_OK) {
        list_long_rows(self, notes, room);
    }
    for (int i = 0; i < 4; i++) {
        transfer_deliver(work, self->outputs[i], parts + i);
    }
    queue_rewind(work, kept);
    work->owner->explanation.notes.batches++;
}

/* Host outputs pass through the device in batches of whole rows, which take at most half of the room. */
static void fill_in_batches(visit *self, const nmst_array *offsets, const pair_arrays *out, i64 room) {
    pair_arguments *arguments = &self->arguments;
    i64 entry_bytes = MAX(1, transfer_row_bytes(&out->first) + transfer_row_bytes(&out->second) +
                                 transfer_row_bytes(&out->distances) + transfer_row_bytes(&out->shifts));
    for (i64 first = 0; first < offsets->rows - 1 && self->work.status == NMST_OK; first = arguments->end_row) {
        arguments->first_row = (u32)first;
        arguments->first_entry = array_index(offsets, first);
        i64 end = first + 1;
        while (end < offsets->rows - 1 &&
               array_index(offsets, end + 1) - arguments->first_entry <= room / 2 / entry_bytes) {
            end++;
        }
        arguments->end_row = (u32)end;
        arguments->end_entry = array_index(offsets, end);
        i64 left = room - (arguments->end_entry - arguments->first_entry) * entry_bytes;
        if (left < 0) {
            queue_fail(&self->work, batch_refuse(self->work.owner, self->work.owner->memory - left));
        }
        fill_batch(self, out, left);
        queue_pause(&self->work);
    }
}

static nmst_status gpu_fill(const cell_list *list, call *owner, const nmst_array *offsets, i64 entries,
                            const pair_arrays *out) {
    bool is_on_host = offsets->location == NMST_HOST;
    TRY(is_on_host ? cell_longest_row(offsets, entries, &(i64){0}) : NMST_OK);
    i64 fixed_bytes = offsets->rows * (i64)sizeof(u32) + (i64)array_host_bytes(offsets) + SMALL_ALLOCATIONS;
    i64 room = owner->memory / 17 * 16 - fixed_bytes; /* blocks are rounded up by as much as a sixteenth */
    if (room < 0) {
        return batch_refuse(owner, owner->memory - room);
    }
    visit self = {0};
    visit_open(&self, list, owner);
    gpu_view view = transfer_input(&self.work, offsets);
    self.offsets = view.buffer;
    self.arguments.offsets = view.layout;
    self.arguments.end_entry = entries;
    self.long_rows = queue_allocate(&self.work, offsets->rows * (i64)sizeof(u32));
    if (is_on_host) {
        fill_in_batches(&self, offsets, out, room);
    } else {
        fill_batch(&self, out, room);
    }
    return queue_close(&self.work);
}

static double gpu_seconds(const device *on, int threads, const cell_job *job, double neighbors) {
    (void)threads;
    double query = cost_seconds(on, gpu_costs.cells.query) + neighbors * cost_seconds(on, gpu_costs.cells.neighbor);
    return cost_seconds(on, gpu_costs.call) + (double)job->points.count * cost_seconds(on, gpu_costs.cells.point) +
           (double)cell_queries(job)->count * query;
}

static i64 gpu_bytes(const point_set *points, i64 slots) {
    i64 row = sizeof(rough_point) + sizeof(exact_point) + sizeof(cell_shift) + sizeof(u32);
    return (points->count * (row + transfer_point_bytes(points)) + 2 * slots * (i64)sizeof(u32)) * 17 / 16 +
           4 * (i64)SMALL_ALLOCATIONS;
}

const cell_engine gpu_cell_engine = {.seconds = gpu_seconds,
                                     .bytes = gpu_bytes,
                                     .build = gpu_build,
                                     .release = gpu_release,
                                     .count = gpu_count,
                                     .fill = gpu_fill};
