/* One threaded pass over a host array, for invalid rows. */
#ifndef CPU_SURVEY_H
#define CPU_SURVEY_H

#include "engine.h"

nmst_status cpu_survey(device *self, call *owner, const nmst_array *array, survey *found);

#endif
