/* Work items of a pipeline that has no labels. Backward is what the autograd engine runs, forward
 * is the rest outside the optimizer, and transfers part one item from the next. */
#ifndef RANKLINE_RECOGNISE_RANK_INFER_H
#define RANKLINE_RECOGNISE_RANK_INFER_H

#include "recognise/rank/call_list.h"
#include "recognise/rank/draft.h"

/* `activities` are kernels or operators, by host time. The drafts have no numbers; there are none
 * if the evidence shows no pipeline. The caller frees them with VECTOR_FREE. */
struct drafts infer_items(struct catalog *catalog, const struct activities *activities,
                          const struct call_list *calls);

/* Extends each labelled forward that sends nothing on over what is computed straight after it,
 * which is its loss. */
void infer_losses(struct catalog *catalog, const struct activities *activities,
                  const struct call_list *calls, struct drafts *drafts);

#endif
