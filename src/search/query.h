/* A whole search, for the jobs above. */
#ifndef SEARCH_QUERY_H
#define SEARCH_QUERY_H

#include "base/call.h"

/* nmst_knn, within a call that has begun. */
nmst_status search_once(call *owner, const nmst_array *points, const nmst_array *queries,
                        const nmst_index_options *index_options, const nmst_query_options *options,
                        const nmst_array *distances, const nmst_array *indices);

#endif
