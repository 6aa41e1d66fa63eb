#include "formats/flight/pickle.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <endian.h>
#include <string.h>

/* X(name, byte, bytes of its operand): the opcodes that are read. PyTorch writes protocol 2, and a
 * dump that Python has pickled again may have the rest. */
/* clang-format off */
#define OPCODES(X) \
    X(PROTO, 0x80, 1) X(FRAME, 0x95, 8) X(STOP, '.', 0) X(MARK, '(', 0) \
    X(NONE, 'N', 0) X(NEWTRUE, 0x88, 0) X(NEWFALSE, 0x89, 0) X(BINFLOAT, 'G', 8) \
    X(BININT1, 'K', 1) X(BININT2, 'M', 2) X(BININT, 'J', 4) X(LONG1, 0x8a, 1) \
    X(BINUNICODE, 'X', 4) X(SHORT_BINUNICODE, 0x8c, 1) X(EMPTY_DICT, '}', 0) X(SETITEM, 's', 0) \
    X(SETITEMS, 'u', 0) X(EMPTY_LIST, ']', 0) X(APPEND, 'a', 0) X(APPENDS, 'e', 0) \
    X(EMPTY_TUPLE, ')', 0) X(TUPLE1, 0x85, 0) X(TUPLE2, 0x86, 0) X(TUPLE3, 0x87, 0) \
    X(TUPLE, 't', 0) X(BINPUT, 'q', 1) X(LONG_BINPUT, 'r', 4) X(MEMOIZE, 0x94, 0) \
    X(BINGET, 'h', 1) X(LONG_BINGET, 'j', 4)
/* clang-format on */

enum opcode {
#define X(name, byte, operand) OP_##name = (byte),
    OPCODES(X)
#undef X
};

static const uint8_t operand_bytes[UINT8_MAX + 1] = {
#define X(name, byte, operand) [byte] = (operand),
    OPCODES(X)
#undef X
};

static const char *const refused[UINT8_MAX + 1] = {
    ['c'] = "GLOBAL",
    [0x93] = "STACK_GLOBAL",
    ['R'] = "REDUCE",
    ['b'] = "BUILD",
    ['i'] = "INST",
    ['o'] = "OBJ",
    [0x81] = "NEWOBJ",
    [0x92] = "NEWOBJ_EX",
    ['P'] = "PERSID",
    ['Q'] = "BINPERSID",
    [0x82] = "EXT1",
    [0x83] = "EXT2",
    [0x84] = "EXT4",
    ['0'] = "POP",
    ['1'] = "POP_MARK",
    ['2'] = "DUP",
    ['F'] = "FLOAT",
    ['I'] = "INT",
    ['L'] = "LONG",
    [0x8b] = "LONG4",
    ['S'] = "STRING",
    ['T'] = "BINSTRING",
    ['U'] = "SHORT_BINSTRING",
    ['V'] = "UNICODE",
    [0x8d] = "BINUNICODE8",
    ['B'] = "BINBYTES",
    ['C'] = "SHORT_BINBYTES",
    [0x8e] = "BINBYTES8",
    [0x96] = "BYTEARRAY8",
    ['d'] = "DICT",
    ['l'] = "LIST",
    ['g'] = "GET",
    ['p'] = "PUT",
    [0x8f] = "EMPTY_SET",
    [0x90] = "ADDITEMS",
    [0x91] = "FROZENSET",
    [0x97] = "NEXT_BUFFER",
    [0x98] = "READONLY_BUFFER",
};

enum outcome { GOES_ON, STOPPED, CUT, MALFORMED, OVER_LIMIT, NOT_PLAIN };

struct machine {
    struct pickle *pickle;
    VECTOR(struct pickle_value) stack;
    VECTOR(struct pickle_value) memo;
    size_t marks[PICKLE_MOST_DEPTH + 1]; /* heights of the stack; the first is 0 */
    size_t depth;
};

static inline uint32_t add_block(struct pickle *pickle)
{
    /* Block 0 stands for none. */
    pickle->blocks.count += pickle->blocks.count == 0;
    const uint32_t index = (uint32_t)pickle->blocks.count;
    VECTOR_PUSH(&pickle->blocks, (struct pickle_block){.last = index});
    return index;
}

static inline void add_values(struct pickle *pickle, uint32_t container,
                              const struct pickle_value *values, size_t count)
{
    if (count == 0) {
        return;
    }
    uint32_t block = container;
    if (pickle->blocks.at[container].count > 0) {
        block = add_block(pickle);
        pickle->blocks.at[pickle->blocks.at[container].last].next = block;
        pickle->blocks.at[container].last = block;
    }
    pickle->blocks.at[block].first = (uint32_t)pickle->values.count;
    pickle->blocks.at[block].count = (uint32_t)count;
    VECTOR_RESERVE(&pickle->values, pickle->values.count + count);
    memcpy(pickle->values.at + pickle->values.count, values, count * sizeof *values);
    pickle->values.count += count;
}

struct pickle_value pickle_contain(struct pickle *pickle, enum pickle_type type,
                                   const struct pickle_value *values, size_t count)
{
    VECTOR_RESERVE(&pickle->values, 1);
    const struct pickle_value container = {type, .id = add_block(pickle)};
    add_values(pickle, container.id, values, count);
    return container;
}

/* Moves the top `count` values into the container beneath them. */
static inline enum outcome fill(struct machine *machine, enum pickle_type type, size_t count)
{
    const size_t height = machine->stack.count - machine->marks[machine->depth];
    if (count >= height || machine->stack.at[machine->stack.count - count - 1].type != type) {
        return MALFORMED;
    }
    machine->stack.count -= count;
    add_values(machine->pickle, VECTOR_LAST(&machine->stack).id,
               machine->stack.at + machine->stack.count, count);
    return GOES_ON;
}

static enum outcome make_tuple(struct machine *machine, size_t count)
{
    if (count > machine->stack.count - machine->marks[machine->depth]) {
        return MALFORMED;
    }
    machine->stack.count -= count;
    const struct pickle_value tuple = pickle_contain(
        machine->pickle, PICKLE_LIST, machine->stack.at + machine->stack.count, count);
    VECTOR_PUSH(&machine->stack, tuple);
    return GOES_ON;
}

static inline enum outcome close_mark(struct machine *machine, uint8_t opcode)
{
    if (machine->depth == 0) {
        return MALFORMED;
    }
    const size_t count = machine->stack.count - machine->marks[machine->depth--];
    return opcode == OP_TUPLE
               ? make_tuple(machine, count)
               : fill(machine, opcode == OP_APPENDS ? PICKLE_LIST : PICKLE_DICT, count);
}

/* Writers take the slots in order. */
static enum outcome memoise(struct machine *machine, uint64_t slot)
{
    if (machine->stack.count == 0 || slot > machine->memo.count + 1) {
        return MALFORMED;
    }
    while (machine->memo.count <= slot) {
        VECTOR_PUSH(&machine->memo, (struct pickle_value){0});
    }
    machine->memo.at[slot] = VECTOR_LAST(&machine->stack);
    return GOES_ON;
}

/* Reads on into the padding, and masks what is too much. */
static inline uint64_t little_endian(const uint8_t *bytes, size_t count)
{
    static const uint64_t masks[] = {0,          0xff,         0xffff,         0xffffff,
                                     0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
                                     UINT64_MAX};
    uint64_t number = 0;
    memcpy(&number, bytes, sizeof number);
    return le64toh(number) & masks[count];
}

/* An integer too large for 64 bits is None. */
static struct pickle_value read_long(const uint8_t *bytes, size_t count)
{
    if (count > sizeof(int64_t)) {
        return (struct pickle_value){0};
    }
    const uint64_t sign = count > 0 && count < sizeof sign && bytes[count - 1] > INT8_MAX
                              ? UINT64_MAX << 8 * count
                              : 0;
    return (struct pickle_value){PICKLE_INTEGER,
                                 .integer = (int64_t)(little_endian(bytes, count) | sign)};
}

static struct pickle_value read_text(struct pickle *pickle, const uint8_t *bytes, size_t count)
{
    return (struct pickle_value){PICKLE_TEXT,
                                 .id = names_intern(&pickle->names, (const char *)bytes, count)};
}

/* Runs an opcode that pushes no new value. */
static enum outcome rearrange(struct machine *machine, uint8_t opcode, uint64_t operand)
{
    switch (opcode) {
    case OP_APPENDS:
    case OP_SETITEMS:
    case OP_TUPLE:
        return close_mark(machine, opcode);
    case OP_APPEND:
    case OP_SETITEM:
        return opcode == OP_APPEND ? fill(machine, PICKLE_LIST, 1) : fill(machine, PICKLE_DICT, 2);
    case OP_TUPLE1:
    case OP_TUPLE2:
    case OP_TUPLE3:
        return make_tuple(machine, opcode - (size_t)OP_TUPLE1 + 1);
    case OP_BINPUT:
    case OP_LONG_BINPUT:
    case OP_MEMOIZE:
        return memoise(machine, opcode == OP_MEMOIZE ? machine->memo.count : operand);
    case OP_PROTO:
    case OP_FRAME:
        return GOES_ON;
    default:
        return opcode == OP_STOP ? STOPPED : refused[opcode] != NULL ? NOT_PLAIN : MALFORMED;
    }
}

/* Runs the opcodes that begin before `pause`, and leaves `*cursor` at the first that it did not
 * finish. The stack has room for a value from each. */
static enum outcome run(struct machine *machine, const uint8_t **cursor, const uint8_t *pause,
                        const uint8_t *end)
{
    struct pickle_value *top = machine->stack.at + machine->stack.count;
    enum outcome outcome = GOES_ON;
    const uint8_t *at = *cursor;
    for (const uint8_t *next = at; outcome == GOES_ON && (at = next) < pause;) {
        const uint8_t opcode = *at;
        /* Half of a dump is keys and texts that it has had before. */
        if (opcode == OP_BINGET && at[1] < machine->memo.count && at + 1 < end) {
            *top++ = machine->memo.at[at[1]];
            next += 2;
            continue;
        }
        const uint64_t operand = little_endian(at + 1, operand_bytes[opcode]);
        next += 1 + operand_bytes[opcode];
        if (next > end) {
            outcome = CUT;
            break;
        }
        switch (opcode) {
        case OP_BINGET:
        case OP_LONG_BINGET:
            if (operand >= machine->memo.count) {
                outcome = MALFORMED;
                break;
            }
            *top++ = machine->memo.at[operand];
            break;
        case OP_BININT1:
        case OP_BININT2:
        case OP_BININT:
            *top++ = (struct pickle_value){PICKLE_INTEGER, .integer = (int32_t)operand};
            break;
        case OP_NONE:
        case OP_NEWTRUE:
        case OP_NEWFALSE:
            *top++ = (struct pickle_value){opcode == OP_NONE ? PICKLE_NONE : PICKLE_FLAG,
                                           .integer = opcode == OP_NEWTRUE};
            break;
        case OP_BINFLOAT:
            *top++ =
                (struct pickle_value){PICKLE_REAL, .integer = (int64_t)__builtin_bswap64(operand)};
            break;
        case OP_LONG1:
        case OP_BINUNICODE:
        case OP_SHORT_BINUNICODE:
            if ((size_t)(end - next) < operand) {
                outcome = CUT;
                break;
            }
            *top++ = opcode == OP_LONG1 ? read_long(next, operand)
                                        : read_text(machine->pickle, next, operand);
            next += operand;
            break;
        case OP_EMPTY_DICT:
        case OP_EMPTY_LIST:
        case OP_EMPTY_TUPLE:
            *top++ = (struct pickle_value){opcode == OP_EMPTY_DICT ? PICKLE_DICT : PICKLE_LIST,
                                           .id = add_block(machine->pickle)};
            break;
        case OP_MARK:
            if (machine->depth == PICKLE_MOST_DEPTH) {
                outcome = OVER_LIMIT;
                break;
            }
            machine->marks[++machine->depth] = (size_t)(top - machine->stack.at);
            break;
        default:
            machine->stack.count = (size_t)(top - machine->stack.at);
            outcome = rearrange(machine, opcode, operand);
            top = machine->stack.at + machine->stack.count;
        }
    }
    machine->stack.count = (size_t)(top - machine->stack.at);
    *cursor = at;
    return outcome;
}

/* Closes what is open, as the opcodes that are missing would have. */
static void unwind(struct machine *machine, size_t whole_depth)
{
    if (machine->depth > whole_depth) {
        const size_t mark = machine->marks[whole_depth + 1];
        machine->depth = whole_depth;
        machine->stack.count = mark > machine->marks[whole_depth] ? mark - 1 : mark;
    }
    while (machine->depth > 0) {
        const size_t mark = machine->marks[machine->depth];
        close_mark(machine, mark > 0 && machine->stack.at[mark - 1].type == PICKLE_DICT
                                ? OP_SETITEMS
                                : OP_APPENDS);
        machine->stack.count = mark;
    }
}

bool pickle_read(struct pickle *pickle, const uint8_t *bytes, size_t length, size_t whole_depth,
                 struct pickle_value *root, struct pickle_fault *fault, struct error *error)
{
    /* No opcode adds more than one value, so the limit is looked at only this often. */
    enum { BYTES_BETWEEN_CHECKS = 1 << 12, MOST_RESERVED = 1 << 20 };
    struct machine machine = {.pickle = pickle};
    VECTOR_RESERVE(&pickle->values, (size_t)quantity_min((int64_t)length + 1, MOST_RESERVED));
    const uint8_t *const end = bytes + length;
    const uint8_t *at = bytes;
    enum outcome outcome = GOES_ON;
    while (outcome == GOES_ON) {
        VECTOR_RESERVE(&machine.stack, machine.stack.count + BYTES_BETWEEN_CHECKS);
        outcome = run(&machine, &at, at + quantity_min(end - at, BYTES_BETWEEN_CHECKS), end);
        if (outcome == GOES_ON &&
            pickle->values.count + machine.stack.count + machine.memo.count > PICKLE_MOST_VALUES) {
            outcome = OVER_LIMIT;
        }
        outcome = outcome == GOES_ON && at == end ? CUT : outcome;
    }
    static const char *const messages[NOT_PLAIN + 1] = {
        [CUT] = "the file ends inside its pickle",
        [MALFORMED] = "the pickle is malformed, so the rest cannot be read",
        [OVER_LIMIT] = "the pickle is over 64 levels deep, or has over 32,000,000 values"};
    *fault = (struct pickle_fault){messages[outcome], (size_t)(at - bytes), outcome == CUT,
                                   outcome == OVER_LIMIT};
    unwind(&machine, whole_depth);
    *root = machine.stack.count > 0 ? machine.stack.at[0] : (struct pickle_value){0};
    VECTOR_FREE(&machine.stack);
    VECTOR_FREE(&machine.memo);
    return outcome != NOT_PLAIN ||
           error_set(error, "its pickle has the opcode %s at byte %zu, and only plain data is read",
                     refused[*at], fault->offset);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by `depth` */
struct pickle_value pickle_from_json(struct pickle *pickle, struct json json, size_t depth)
{
    struct pickle_value value = {0};
    const enum json_type type = json_type(json);
    if (type == JSON_STRING) {
        value = (struct pickle_value){PICKLE_TEXT, .id = json_name(json, &pickle->names)};
    } else if (type == JSON_BOOLEAN) {
        value = (struct pickle_value){PICKLE_FLAG, .integer = json_is_true(json)};
    } else if (type == JSON_NUMBER) {
        value.type = json_integer(json, &value.integer) ? PICKLE_INTEGER
                     : json_double(json, &value.real)   ? PICKLE_REAL
                                                        : PICKLE_NONE;
    } else if (type >= JSON_ARRAY && depth > 0) {
        VECTOR(struct pickle_value) inner = {0};
        struct json_cursor cursor = json_enter(json);
        for (struct json key, member; type == JSON_ARRAY
                                          ? json_next_element(&cursor, &member)
                                          : json_next_member(&cursor, &key, &member);) {
            if (type == JSON_OBJECT) {
                VECTOR_PUSH(&inner, pickle_from_json(pickle, key, 0));
            }
            VECTOR_PUSH(&inner, pickle_from_json(pickle, member, depth - 1));
        }
        value = pickle_contain(pickle, type == JSON_ARRAY ? PICKLE_LIST : PICKLE_DICT, inner.at,
                               inner.count);
        VECTOR_FREE(&inner);
    }
    return value;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by the writer's depth */
void pickle_write(const struct pickle *pickle, struct json_writer *writer, const char *key,
                  struct pickle_value value, size_t *budget)
{
    struct pickle_cursor cursor = pickle_enter(pickle, value, value.type);
    *budget -= *budget > 0;
    if (value.type == PICKLE_TEXT) {
        json_write_text(writer, key, pickle_text(pickle, value));
    } else if (value.type == PICKLE_INTEGER) {
        json_write_integer(writer, key, value.integer);
    } else if (value.type == PICKLE_FLAG) {
        json_write_flag(writer, key, value.integer != 0);
    } else if (value.type == PICKLE_REAL) {
        json_write_real(writer, key, value.real);
    } else if (value.type == PICKLE_NONE || writer->depth == PICKLE_MOST_DEPTH) {
        json_write_null(writer, key);
    } else {
        const bool is_dict = value.type == PICKLE_DICT;
        (is_dict ? json_begin_object : json_begin_array)(writer, key);
        for (const struct pickle_value *next;
             *budget > 0 && (next = pickle_next(&cursor)) != NULL;) {
            const struct pickle_value *member = is_dict ? pickle_next(&cursor) : next;
            if (member != NULL) {
                pickle_write(pickle, writer, is_dict ? pickle_text(pickle, *next) : NULL, *member,
                             budget);
            }
        }
        (is_dict ? json_end_object : json_end_array)(writer);
    }
}

void pickle_free(struct pickle *pickle)
{
    names_free(&pickle->names);
    VECTOR_FREE(&pickle->values);
    VECTOR_FREE(&pickle->blocks);
}
