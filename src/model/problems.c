#include "model/problems.h"

#include "base/buffer.h"
#include "base/memory.h"

const char *problem_kind_name(enum problem_kind kind)
{
    static const char *const names[] = {
#define X(constant, name, meaning) name,
        PROBLEM_KINDS(X)
#undef X
    };
    return names[kind];
}

static struct problem *ensure_problem(struct problems *problems, enum problem_kind kind,
                                      const char *file)
{
    const uint64_t key = map_key(names_intern_text(&problems->files, file), kind);
    const size_t row = map_number(&problems->rows, key);
    if (row == problems->list.count) {
        VECTOR_PUSH(&problems->list, (struct problem){kind, memory_copy_text(file), 0, 0, NULL});
    }
    return &problems->list.at[row];
}

void problems_add(struct problems *problems, enum problem_kind kind, const char *file,
                  int64_t offset, int64_t count, const char *format, ...)
{
    struct problem *problem = ensure_problem(problems, kind, file);
    problem->count += count;
    offset = offset >= 0 ? offset : PROBLEM_NO_OFFSET;
    /* Unsigned, so that any offset comes before none. */
    if (problem->message == NULL || (uint64_t)offset < (uint64_t)problem->offset) {
        struct buffer message = {0};
        va_list arguments;
        va_start(arguments, format);
        buffer_vformat(&message, format, arguments);
        va_end(arguments);
        free(problem->message);
        problem->message = buffer_take(&message);
        problem->offset = offset;
    }
}

void problems_note(struct problems *problems, const char *format, ...)
{
    struct buffer note = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&note, format, arguments);
    va_end(arguments);
    names_intern(&problems->notes, note.bytes, note.length);
    buffer_free(&note);
}

void problems_add_copy(struct problems *problems, const struct problem *problem)
{
    problems_add(problems, problem->kind, problem->file, problem->offset, problem->count, "%s",
                 problem->message);
}

void problems_merge(struct problems *into, const struct problems *from)
{
    for (size_t i = 0; i < from->list.count; i++) {
        problems_add_copy(into, &from->list.at[i]);
    }
    for (name_id note = 1; note < names_count(&from->notes); note++) {
        names_carry(&into->notes, &from->notes, note);
    }
}

void problems_free(struct problems *problems)
{
    for (size_t i = 0; i < problems->list.count; i++) {
        free(problems->list.at[i].file);
        free(problems->list.at[i].message);
    }
    VECTOR_FREE(&problems->list);
    names_free(&problems->files);
    map_free(&problems->rows);
    names_free(&problems->notes);
}
