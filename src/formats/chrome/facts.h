/* The facts that an event's arguments, or Monarch's tags, give. */
#ifndef RANKLINE_FORMATS_CHROME_FACTS_H
#define RANKLINE_FORMATS_CHROME_FACTS_H

#include "formats/chrome/event.h"

/* Stores them in the batch and points the event at them, if there are any. */
void chrome_add_facts(struct event_batch *batch, const struct json_fields *fields,
                      struct event *event);

/* An array of tags as one name, with spaces between, in place of what `name` held. */
void chrome_join_tags(struct json tags, struct buffer *name);

/* A number from 0 to INT32_MAX, or UNKNOWN. */
static inline int32_t chrome_small_number(struct json value)
{
    int64_t number = 0;
    bool fits =
        value.length > 0 && json_integer(value, &number) && number >= 0 && number <= INT32_MAX;
    return fits ? (int32_t)number : UNKNOWN;
}

#endif
