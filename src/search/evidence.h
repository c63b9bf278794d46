/* Learning what the data does to a search, where that could change the choice of method.
 *
 * A trial on a sample is cheap and rough. If it leaves the choice in doubt, a rehearsal builds the real tree and runs
 * the probes there. An index remembers the last that it learnt. */
#ifndef SEARCH_EVIDENCE_H
#define SEARCH_EVIDENCE_H

#include "search/plan.h"

/* Fills `size` and `doubt`, before the device is chosen. `serving` is NULL if that is open. */
void evidence_gather(search_question *asked, const device *serving);

/* Improves them once the device is known. Only being cancelled is a failure. */
nmst_status evidence_rehearse(search_question *asked, device *on);

/* Takes the total visits of a search whose walks counted them. */
void evidence_learn(const search_question *asked, double visits);

/* A lone query takes less time than its plan. So where the data cannot change the choice, an index remembers that such
 * a query went to the CPU's tree, and sends those with no more neighbours the same way. NULL if it knows no such way.
 */
void evidence_settle(nmst_index *index, const search_plan *plan, const point_set *queries);
const structure *evidence_settled(const nmst_index *index, const search_plan *plan, const point_set *queries);

#endif
