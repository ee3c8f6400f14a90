/* Private: sum the games' reports on the device.
 *
 * Atomic additions to one address run one after another. So the games spread theirs over
 * EG__TALLIES copies of the metrics, and a second kernel adds those up. A copy has the metrics of
 * the batch, then those of `final`.
 */
#ifndef ENTITY_GYM_GPU_METRICS_H
#define ENTITY_GYM_GPU_METRICS_H

#include "launch.h"

EG__API void eg__tally(eg__summary *tally, eg__summary report) {
    if (!report.count) return;
    eg__add_at_once(&tally->count, report.count);
    eg__add_at_once(&tally->sum, report.sum);
#define EG__REPLACE(bound, seen, value) \
    __atomic_compare_exchange(bound, seen, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)
    double min = tally->min, max = tally->max;
    while (report.min < min && !EG__REPLACE(&tally->min, &min, &report.min)) continue;
    while (report.max > max && !EG__REPLACE(&tally->max, &max, &report.max)) continue;
}

EG__HOT eg__summary *eg__tallies_of(const eg__launch *launch, int64_t game) {
    return launch->tallies + game % EG__TALLIES * 2 * EG__NUM_METRICS;
}

/* One thread per metric of a copy. It leaves the copies empty, for the next step. */
EG__API void eg__total_metric(const eg__launch *launch, int64_t metric) {
    const eg__summary empty = {0, 0, INFINITY, -INFINITY};
    eg__summary total = empty;
    for (int copy = 0; copy < EG__TALLIES; copy++) {
        eg__summary tally = eg__tallies_of(launch, copy)[metric];
        /* Unlike eg__merge this has no branch, so a load need not wait for the one before it. */
        total.count += tally.count;
        total.sum += tally.sum;
        total.min = tally.min < total.min ? tally.min : total.min;
        total.max = tally.max > total.max ? tally.max : total.max;
    }
    for (int copy = 0; copy < EG__TALLIES; copy++) eg__tallies_of(launch, copy)[metric] = empty;
    launch->metrics[metric] = total;
}

#endif
