/* A scan also asks each volume how full it is, and the catalog keeps the answer. A reader of the index thus
 * learns it without touching a disk, which might hang. */
#ifndef BS_SCAN_CAPACITY_H
#define BS_SCAN_CAPACITY_H

#include "scan/mapper.h"

/* Measures the volumes of the pass that the catalog has no figures for from the last `max_age_ms`. An entry's
 * measured_ms stays 0 if its disk fails or stalls. Free out->items, after a failure too. */
bs_status bs_measure_volumes(const bs_scan_pass *pass, int64_t max_age_ms, bs_capacities *out, bs_error *err);

#endif
