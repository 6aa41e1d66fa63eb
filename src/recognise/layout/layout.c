#include "recognise/layout/layout.h"

#include "base/hash.h"
#include "base/quantity.h"

#include <string.h>
#include <strings.h>

static const char *const axis_names[AXIS_COUNT] = {
    [AXIS_TP] = "tp", [AXIS_CP] = "cp", [AXIS_DP] = "dp", [AXIS_PP] = "pp"};

static bool has_axis(const struct layout *layout, enum layout_axis axis)
{
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->axes[i] == axis) {
            return true;
        }
    }
    return false;
}

static bool parse_axis(const char *bytes, size_t length, struct layout *layout, struct error *error)
{
    enum layout_axis axis = 0;
    while (axis < AXIS_COUNT && strncasecmp(bytes, axis_names[axis], 2) != 0) {
        axis++;
    }
    if (axis == AXIS_COUNT || bytes[2] != '=') {
        return error_set(error, "\"%.*s\" is not tp=N, cp=N, dp=N or pp=N", (int)length, bytes);
    }
    if (has_axis(layout, axis)) {
        return error_set(error, "%s is given twice", axis_names[axis]);
    }
    int64_t size = 0;
    if (!quantity_parse_integer(bytes + 3, length - 3, &size) || size < 1) {
        return error_set(error, "the size in \"%.*s\" is not a whole number from 1 up", (int)length,
                         bytes);
    }
    if (size > LAYOUT_MOST_RANKS / layout_size(layout)) {
        return error_set(error, "the sizes multiply to more than %s ranks",
                         quantity_count(LAYOUT_MOST_RANKS).text);
    }
    layout->axes[layout->count] = axis;
    layout->sizes[layout->count++] = (int32_t)size;
    return true;
}

bool layout_parse(const char *text, struct layout *layout, struct error *error)
{
    *layout = (struct layout){0};
    do {
        text += strspn(text, " ");
        size_t length = strcspn(text, ",");
        if (!parse_axis(text, length, layout, error)) {
            return false;
        }
        text += length;
    } while (*text++ == ',');
    return true;
}

int32_t layout_size(const struct layout *layout)
{
    int32_t size = 1;
    for (size_t i = 0; i < layout->count; i++) {
        size *= layout->sizes[i];
    }
    return size;
}

int32_t layout_axis_size(const struct layout *layout, enum layout_axis axis)
{
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->axes[i] == axis) {
            return layout->sizes[i];
        }
    }
    return 1;
}

struct place layout_place(const struct layout *layout, int32_t rank)
{
    int32_t along[AXIS_COUNT] = {0};
    int32_t rest = rank;
    for (size_t i = 0; i < layout->count; i++) {
        along[layout->axes[i]] = rest % layout->sizes[i];
        rest /= layout->sizes[i];
    }
    return (struct place){.rank = rank,
                          .pp_rank = along[AXIS_PP],
                          .dp_rank = along[AXIS_DP],
                          .tp_rank = along[AXIS_TP],
                          .cp_rank = along[AXIS_CP]};
}

int32_t layout_rank(const struct layout *layout, const struct place *place)
{
    const int32_t along[AXIS_COUNT] = {[AXIS_TP] = place->tp_rank,
                                       [AXIS_CP] = place->cp_rank,
                                       [AXIS_DP] = place->dp_rank,
                                       [AXIS_PP] = place->pp_rank};
    for (enum layout_axis axis = 0; axis < AXIS_COUNT; axis++) {
        if (along[axis] >= layout_axis_size(layout, axis)) {
            return UNKNOWN;
        }
    }
    int32_t rank = 0;
    for (size_t i = layout->count; i-- > 0;) {
        rank = rank * layout->sizes[i] + (int32_t)quantity_max(along[layout->axes[i]], 0);
    }
    return rank;
}

uint64_t layout_place_key(const struct place *place)
{
    return hash_mix(hash_mix(0, map_key((uint32_t)place->pp_rank, (uint32_t)place->dp_rank)),
                    map_key((uint32_t)place->tp_rank, (uint32_t)place->cp_rank));
}
