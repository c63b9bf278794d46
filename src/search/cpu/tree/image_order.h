/* Orders the pixels of an image by their rows and columns, which spares a tree's sort. */
#ifndef SEARCH_CPU_TREE_IMAGE_ORDER_H
#define SEARCH_CPU_TREE_IMAGE_ORDER_H

#include "search/cpu/tree/order.h"

/* `order` holds all the places' records as they were read, and knows how many are valid. If neighbouring pixels lie
 * close together, leaves the valid records in `spare`, with their split depths, and sets `is_done`. */
nmst_status image_order(call *owner, int workers, const point_set *places, ordering *order, bool *is_done);

#endif
