/* Not every send and receive is the pipeline's. Ring attention, multi-token prediction and expert
 * layers exchange data in the middle of a work item, and such an exchange counts as a collective.
 */
#ifndef RANKLINE_RECOGNISE_RANK_EXCHANGES_H
#define RANKLINE_RECOGNISE_RANK_EXCHANGES_H

#include "recognise/rank/call_list.h"

/* Makes collectives of the exchanges. */
void exchanges_find(struct catalog *catalog, struct call_list *calls);

/* Makes one transfer an exchange. It keeps its operation and its moves. */
void exchanges_mark(struct found_call *found);

#endif
