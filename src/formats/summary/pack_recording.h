/* What a file gave, without its spans, as a summary file holds it. */
#ifndef RANKLINE_FORMATS_SUMMARY_PACK_RECORDING_H
#define RANKLINE_FORMATS_SUMMARY_PACK_RECORDING_H

#include "formats/summary/packer.h"
#include "model/member_lists.h"
#include "model/recording.h"

/* How to read one. Zeroed for writing. */
struct unpacking {
    struct member_lists *member_lists; /* which takes the ranks' groups */
    int64_t shift_ns;                  /* added to every time */
    bool without_trees;
};

/* Writes a recording whose ranks are summarised, or reads one into an empty recording, which the
 * caller frees either way. It uses all sections but the head. */
void pack_recording(struct packed_file *file, struct recording *recording, struct unpacking how);

void pack_place(struct packer *packer, struct place *place);

#endif
