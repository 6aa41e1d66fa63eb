#include "formats/element_size.h"

#include "base/memory.h"
#include "model/work.h"

#include <string.h>
#include <strings.h>

static const struct {
    int64_t bytes;
    const char *names[10];
} sizes[] = {
    {4, {"float", "float32", "int", "int32", "uint32", "complexhalf"}},
    {2, {"bfloat16", "half", "float16", "short", "short int", "int16", "uint16"}},
    {8, {"double", "float64", "long", "long int", "int64", "uint64", "complexfloat", "complex64"}},
    {1, {"byte", "char", "bool", "int8", "uint8", "signed char", "unsigned char"}},
    {16, {"complexdouble", "complex128"}},
};

static const char *without_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

static int64_t element_bytes(const char *type)
{
    type = without_prefix(without_prefix(type, "c10::"), "torch.");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (const char *const *name = sizes[i].names; *name != NULL; name++) {
            if (strcasecmp(type, *name) == 0) {
                return sizes[i].bytes;
            }
        }
    }
    return without_prefix(type, "float8_") != type ? 1 : UNKNOWN;
}

int64_t element_size_total(const char *type, int64_t count)
{
    int64_t each = element_bytes(type);
    int64_t total = 0;
    bool known = each != UNKNOWN && count >= 0 && !__builtin_mul_overflow(each, count, &total);
    return known ? total : UNKNOWN;
}
