/* Writes who a rank is and its summary. exported.c and exported_summary.c read them back. */
#ifndef RANKLINE_FORMATS_EXPORT_EXPORT_SUMMARY_H
#define RANKLINE_FORMATS_EXPORT_EXPORT_SUMMARY_H

#include "formats/export/export_rows.h"

/* `offset_ns` is the clock correction that the file's times include. */
void export_summary_write(struct json_writer *writer, const struct job *job,
                          const struct export_rows *rows, int64_t offset_ns);

#endif
