#include "formats/chrome/allocation.h"

#include "base/quantity.h"
#include "model/memory_use.h"

#include <inttypes.h>

/* Of c10::DeviceType. */
enum { DEVICE_CPU = 0, DEVICE_CUDA = 1, DEVICE_HIP = 6 };

bool allocation_read(struct json arguments, struct buffer *counter, double *bytes)
{
    int64_t type = DEVICE_CPU;
    int64_t number = 0;
    bool has_total = false;
    bool has_change = false;
    struct json_cursor cursor = json_enter(arguments);
    struct json key;
    struct json value;
    while (json_next_member(&cursor, &key, &value)) {
        if (json_is(key, "Total Allocated")) {
            has_total = json_double(value, bytes);
        } else if (json_is(key, "Bytes") && !has_total) {
            has_change = json_double(value, bytes);
        } else if (json_is(key, "Device Type")) {
            json_integer(value, &type);
        } else if (json_is(key, "Device Id")) {
            json_integer(value, &number);
        }
    }
    buffer_cut(counter, 0);
    if (type == DEVICE_CPU) {
        buffer_add_text(counter, MEMORY_HOST);
    } else {
        buffer_format(counter, "%s %" PRId64,
                      type == DEVICE_CUDA || type == DEVICE_HIP ? "GPU" : "device", number);
    }
    /* The CPU's total begins at zero when profiling does. */
    buffer_add_text(counter, !has_total           ? MEMORY_CHANGE
                             : type == DEVICE_CPU ? MEMORY_RELATIVE_LEVEL
                                                  : MEMORY_LEVEL);
    return has_total || has_change;
}

int64_t allocation_read_capacity(struct json devices)
{
    int64_t least = INT64_MAX;
    int64_t most = 0;
    struct json_cursor cursor = json_enter(devices);
    for (struct json device; json_next_element(&cursor, &device);) {
        int64_t bytes = 0;
        json_integer(json_member(device, "totalGlobalMem"), &bytes);
        least = quantity_min(least, quantity_max(bytes, 0));
        most = quantity_max(most, bytes);
    }
    return most > 0 && most - least <= most / 100 ? least : 0;
}
