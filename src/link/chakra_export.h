/* A linked trace as Chakra's protobuf: the job of chakra_converter. */
#ifndef RANKLINE_LINK_CHAKRA_EXPORT_H
#define RANKLINE_LINK_CHAKRA_EXPORT_H

#include "link/link.h"
#include "link/nodes.h"

/* Sets the task's counts of nodes and collectives, or its error. Write errors stay in the stream.
 */
bool chakra_export(struct nodes *linked, const struct rules *rules, FILE *stream,
                   struct link_task *task);

#endif
