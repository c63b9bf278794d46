/* The one planner: it picks a job's device, settles its memory limit, and falls back when a GPU fails. */
#ifndef DEVICE_PLANNER_H
#define DEVICE_PLANNER_H

#include "device/costs.h"

typedef struct {
    const char *name;
    void *context;
    /* The whole job on this device, transfers included. The device may be an imagined one, with nothing but rates. NULL
     * for a job whose device is never open. */
    double (*seconds)(void *context, const device *on);
    /* Starts afresh each time that it is called. */
    nmst_status (*run)(void *context, device *on);
    bool is_start_repaid; /* earlier calls have already justified starting a driver */
} planned_job;

typedef struct {
    const device *device; /* a typical GPU stands for those of a driver that has not been started */
    double seconds;
    double start; /* of that driver, on top */
} forecast;

/* What planner_run would choose, as far as can be told without starting anything. */
forecast planner_forecast(const planned_job *job);

/* Runs the job on `serving`; or, if that is NULL, on the fastest device that does not fail. A GPU that runs out of
 * memory tries again under a lower limit. */
nmst_status planner_run(call *owner, const planned_job *job, device *serving);

/* Runs a later job on the device that the planner chose for an earlier one; or on the CPU, if that device now fails. */
nmst_status planner_resume(call *owner, const planned_job *job, device *chosen);

#endif
