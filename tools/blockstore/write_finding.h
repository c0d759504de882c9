/* A finding as output. */
#ifndef WRITE_FINDING_H
#define WRITE_FINDING_H

#include "output/output.h"

#define FIRST_FINDING_COLUMNS "problem", "severity", "id", "path", "detail", "advice", "offset"
#define FINDING_COLUMNS FIRST_FINDING_COLUMNS, "name", "genstamp", "pool", "volume"

const char *severity_name(bool is_warning);

/* Lines of a table, which leave out advice that is NULL, or else the cells of FINDING_COLUMNS. */
void write_finding(struct output *out, const bs_finding *finding);
/* For rows that have other columns after FIRST_FINDING_COLUMNS. */
void write_first_finding_cells(struct output *out, const bs_finding *finding);

#endif
