/* Tiles of 4 × 8 pixels become the leaves, in Morton order of their rows and columns. Blocks of 16 × 16 tiles are the
 * threads' tasks, and the unit in which the image is tested: a tree is good if few of its boxes overlap. */
#include "search/cpu/tree/image_order.h"

#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "math/box.h"
#include "math/curve.h"

/* The squared sides of a box's parts may sum to this many times its own. A smooth image has 1 or 2. Shuffled pixels
 * have as many as there are parts, and each part with a stray pixel adds about one. */
#define MOST_OVERLAP 16
/* The same for the tiles of one row or column of a block, which rules out rows that lie on top of each other. */
#define MOST_LINE_OVERLAP 4

enum {
    TILE_ROWS = 4,
    TILE_COLUMNS = 8,
    BLOCK_TILES = 16, /* along a side */
    BLOCK_ROWS = TILE_ROWS * BLOCK_TILES,
    BLOCK_COLUMNS = TILE_COLUMNS * BLOCK_TILES,
    TILE_DEPTH = 64, /* is deeper than any split between blocks */
    FEWEST_SIDE = 16
};

typedef struct {
    double place[3];
    u32 row;
    u32 unused;
} place_record;

typedef struct {
    vector_box box;
    double tile_squares;
    double line_squares[2]; /* of its rows of tiles, and of its columns */
    u32 valid;
    u32 start;
    u16 depth;
} block;

typedef struct {
    ordering *order;
    i64 rows;
    i64 columns;
    i64 blocks_down;
    i64 blocks_across;
    block *blocks;
    u32 placed;
    u16 next_depth;
} image;

/* Bits 0, 2, 4 and 6. */
static i64 even_bits(u32 number) {
    return (number & 1) | (number >> 1 & 2) | (number >> 2 & 4) | (number >> 3 & 8);
}

/* Copies out a tile's valid records, and returns their number. */
static int read_tile(const image *self, i64 number, u32 tile, place_record *out) {
    const place_record *records = (const place_record *)self->order->records;
    i64 top = number / self->blocks_across * BLOCK_ROWS + even_bits(tile) * TILE_ROWS;
    i64 left = number % self->blocks_across * BLOCK_COLUMNS + even_bits(tile >> 1) * TILE_COLUMNS;
    int count = 0;
    for (i64 row = top; row < MIN(top + TILE_ROWS, self->rows); row++) {
        for (i64 column = left; column < MIN(left + TILE_COLUMNS, self->columns); column++) {
            if (!(records[row * self->columns + column].row & INVALID_ROW)) {
                out[count++] = records[row * self->columns + column];
            }
        }
    }
    return count;
}

static double squared_side(vector_box box) {
    double side = box_longest_side(box);
    return side > 0 ? side * side : 0;
}

static void measure_task(void *context, i64 number, i64 end, int worker) {
    (void)end;
    (void)worker;
    const image *self = context;
    block own = {.box = box_empty()};
    vector_box lines[2][BLOCK_TILES];
    for (int line = 0; line < BLOCK_TILES; line++) {
        lines[0][line] = lines[1][line] = box_empty();
    }
    for (u32 tile = 0; tile < BLOCK_TILES * BLOCK_TILES; tile++) {
        place_record records[TILE_ROWS * TILE_COLUMNS];
        vector_box box = box_empty();
        int count = read_tile(self, number, tile, records);
        for (int i = 0; i < count; i++) {
            box_add(&box, records[i].place);
        }
        own.valid += (u32)count;
        own.tile_squares += squared_side(box);
        vector_box *row = lines[0] + even_bits(tile);
        vector_box *column = lines[1] + even_bits(tile >> 1);
        *row = box_round(*row, box);
        *column = box_round(*column, box);
        own.box = box_round(own.box, box);
    }
    for (int line = 0; line < BLOCK_TILES; line++) {
        own.line_squares[0] += squared_side(lines[0][line]);
        own.line_squares[1] += squared_side(lines[1][line]);
    }
    self->blocks[number] = own;
}

static bool is_coherent(const image *self) {
    vector_box whole = box_empty();
    double block_squares = 0;
    double tile_squares = 0;
    double line_squares = 0;
    for (const block *own = self->blocks; own < self->blocks + self->blocks_down * self->blocks_across; own++) {
        if (own->tile_squares > MOST_OVERLAP * squared_side(own->box)) {
            return false;
        }
        block_squares += squared_side(own->box);
        tile_squares += own->tile_squares;
        line_squares += MIN(own->line_squares[0], own->line_squares[1]);
        whole = box_round(whole, own->box);
    }
    return block_squares <= MOST_OVERLAP * squared_side(whole) && tile_squares <= MOST_LINE_OVERLAP * line_squares;
}

/* Gives each block of a rectangle its start and depth. The sides are powers of two, and the longer is halved. */
static void place_blocks(image *self, i64 top, i64 left, i64 height, i64 width, u16 depth) {
    if (top >= self->blocks_down || left >= self->blocks_across) {
        return;
    }
    if (width == 1 && height == 1) {
        block *own = self->blocks + top * self->blocks_across + left;
        own->start = self->placed;
        own->depth = self->next_depth;
        self->placed += own->valid;
        self->next_depth = own->valid ? DEPTH_TIED : self->next_depth;
        return;
    }
    i64 right = width >= height ? width / 2 : 0;
    i64 down = width >= height ? 0 : height / 2;
    place_blocks(self, top, left, height - down, width - right, depth + 1);
    self->next_depth = MIN(self->next_depth, depth);
    place_blocks(self, top + down, left + right, height - down, width - right, depth + 1);
}

static void copy_task(void *context, i64 number, i64 end, int worker) {
    (void)end;
    (void)worker;
    const image *self = context;
    const block *own = self->blocks + number;
    u16 *depths = self->order->depths;
    memset(depths + own->start, 0xFF, own->valid * sizeof *depths);
    for (u32 tile = 0, last = 0, position = own->start; position < own->start + own->valid; tile++) {
        u32 count = (u32)read_tile(self, number, tile, (place_record *)self->order->spare + position);
        if (count > 0) {
            depths[position] = position == own->start ? own->depth : (u16)(TILE_DEPTH + leading_zeros(tile ^ last));
            position += count;
            last = tile;
        }
    }
}

nmst_status image_order(call *owner, int workers, const point_set *places, ordering *order, bool *is_done) {
    image self = {.order = order, .rows = places->array.rows, .columns = places->array.columns};
    *is_done = false;
    if (!places->are_places || MIN(self.rows, self.columns) < FEWEST_SIDE || order->valid == 0) {
        return NMST_OK;
    }
    self.blocks_down = divide_up(self.rows, BLOCK_ROWS);
    self.blocks_across = divide_up(self.columns, BLOCK_COLUMNS);
    i64 count = self.blocks_down * self.blocks_across;
    self.blocks = memory_allocate(count * (i64)sizeof *self.blocks);
    nmst_status status = self.blocks ? pool_run(owner, workers, count, 1, measure_task, &self) : NMST_ERROR_MEMORY;
    if (status == NMST_OK && is_coherent(&self)) {
        i64 side = (i64)1 << bit_length((u32)MAX(self.blocks_down, self.blocks_across));
        place_blocks(&self, 0, 0, side, side, 1);
        status = pool_run(owner, workers, count, 1, copy_task, &self);
        *is_done = true;
    }
    memory_free(self.blocks);
    return status;
}
