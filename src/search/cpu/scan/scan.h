/* The scan's part of the CPU's search engine. */
#ifndef SEARCH_CPU_SCAN_SCAN_H
#define SEARCH_CPU_SCAN_SCAN_H

#include "search/cpu/search.h"

bool cpu_can_scan(const device *on, const search_request *request, bool *is_forced);
search_cost cpu_scan_cost(const device *on, const workload *work);
nmst_status cpu_scan_open(cpu_search *self, const search_batch *like);
nmst_status cpu_scan_run(cpu_search *self, const search_batch *batch);

#endif
