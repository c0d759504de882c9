#include "write_finding.h"

const char *severity_name(bool is_warning)
{
    return is_warning ? "warning" : "error";
}

void write_first_finding_cells(struct output *out, const bs_finding *finding)
{
    output_word(out, bs_problem_name(finding->problem));
    output_word(out, severity_name(finding->is_warning));
    output_integer_if(out, finding->has_id, finding->id);
    output_text(out, finding->path);
    output_text(out, finding->detail);
    output_text(out, finding->advice);
    output_integer_if(out, finding->has_offset, finding->offset);
}

void write_finding(struct output *out, const bs_finding *finding)
{
    if (out->format == FORMAT_TABLE) {
        output_line(out, "%s: %s: %s", severity_name(finding->is_warning), bs_problem_name(finding->problem),
                    finding->path);
        output_line(out, "    %s", finding->detail);
        if (finding->advice != NULL)
            output_line(out, "    %s", finding->advice);
        return;
    }
    write_first_finding_cells(out, finding);
    output_word(out, finding->name);
    output_integer_if(out, finding->genstamp != 0, finding->genstamp);
    output_text(out, finding->pool);
    output_text(out, finding->volume);
}
