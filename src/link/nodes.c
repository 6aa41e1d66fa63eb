#include "link/nodes.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "io/temporary.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

bool nodes_begin(struct nodes *nodes, const char *file, struct problems *problems,
                 struct error *error)
{
    *nodes = (struct nodes){.file = file, .problems = problems};
    const int descriptor = temporary_open();
    if (descriptor < 0) {
        return temporary_failed(nodes->file, error);
    }
    nodes->spool = fdopen(descriptor, "w");
    if (nodes->spool == NULL) {
        memory_exhausted();
    }
    return true;
}

static bool add_node(void *context, struct json record, uint64_t offset)
{
    struct nodes *nodes = context;
    struct node node;
    if (!node_parse(record, &node, nodes->file, offset, nodes->problems)) {
        return true;
    }
    if (nodes->list.count == NODES_MOST) {
        problems_add(nodes->problems, PROBLEM_OVER_LIMIT, nodes->file, (int64_t)offset, 1,
                     "more than %s nodes", quantity_count(NODES_MOST).text);
        return false;
    }
    const char *name = json_text(node.fields[NODE_NAME], &nodes->scratch);
    VECTOR_PUSH(&nodes->list, (struct table_node){.id = node.id,
                                                  .rf_id = node_number(&node, NODE_RF_ID),
                                                  .seq_id = node_number(&node, NODE_SEQ_ID),
                                                  .tid = node_number(&node, NODE_TID),
                                                  .offset = (int64_t)offset,
                                                  .spool_offset = nodes->spool_length,
                                                  .length = (uint32_t)record.length,
                                                  .name = names_intern_text(&nodes->names, name),
                                                  .on_device = node_is_on_device(&node)});
    nodes->has_times = nodes->has_times || node.fields[NODE_INCLUSIVE_DUR].length > 0;
    nodes->spool_length += record.length;
    return fwrite(record.bytes, 1, record.length, nodes->spool) == record.length;
}

static bool add_member(void *context, struct json key, struct json value, uint64_t offset)
{
    (void)offset;
    struct nodes *nodes = context;
    VECTOR_PUSH(&nodes->members,
                (struct trace_member){memory_copy_text(json_text(key, &nodes->scratch)),
                                      memory_copy_bytes(value.bytes, value.length)});
    return true;
}

struct json_visitor nodes_visitor(struct nodes *nodes)
{
    return (struct json_visitor){TRACE_NODES_KEY, add_node, add_member, nodes};
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(((const struct table_node *)left)->id, ((const struct table_node *)right)->id);
}

bool nodes_finish(struct nodes *nodes, struct error *error)
{
    if (ferror(nodes->spool) || fflush(nodes->spool) != 0) {
        return temporary_failed(nodes->file, error);
    }
    VECTOR_SORT(&nodes->list, compare_ids);
    size_t kept = 0;
    for (size_t i = 0; i < nodes->list.count; i++) {
        const struct table_node *node = &nodes->list.at[i];
        if (kept > 0 && nodes->list.at[kept - 1].id == node->id) {
            problems_add(nodes->problems, PROBLEM_BAD_RECORD, nodes->file, node->offset, 1,
                         "node %" PRId64 " comes twice; the first is kept", node->id);
        } else {
            nodes->list.at[kept++] = *node;
        }
    }
    nodes->list.count = kept;
    return kept > 0 || error_set(error, "%s: holds no node of an execution trace", nodes->file);
}

/* Reading a large file of another kind would only end in a problem for each of its records. */
static bool check_kind(struct source *source, struct error *error)
{
    struct file_head head = {.path = source_name(source)};
    if (!source_peek(source, &head.bytes, &head.length, error)) {
        return false;
    }
    if (trace_sniff(&head) != TRACE_NONE) {
        return true;
    }
    const struct format *format = format_sniff(&head);
    return error_set(error, "%s: not a PyTorch execution trace%s%s", head.path,
                     format != NULL ? "; its format is " : "",
                     format != NULL ? format->description : "");
}

bool nodes_load(struct nodes *nodes, const char *path, struct progress *progress,
                struct problems *problems, struct error *error)
{
    if (!nodes_begin(nodes, path, problems, error)) {
        return false;
    }
    struct source *source = source_open(path, NULL, progress, error);
    if (source == NULL) {
        return false;
    }
    const struct json_visitor visitor = nodes_visitor(nodes);
    const bool read =
        check_kind(source, error) && json_file_read(source, &visitor, problems, error);
    source_close(source);
    return read && nodes_finish(nodes, error);
}

void nodes_free(struct nodes *nodes)
{
    for (size_t i = 0; i < nodes->members.count; i++) {
        free(nodes->members.at[i].key);
        free(nodes->members.at[i].json);
    }
    if (nodes->spool != NULL) {
        fclose(nodes->spool);
    }
    names_free(&nodes->names);
    VECTOR_FREE(&nodes->list);
    VECTOR_FREE(&nodes->members);
    VECTOR_FREE(&nodes->record);
    buffer_free(&nodes->scratch);
    *nodes = (struct nodes){0};
}

uint32_t nodes_find(const struct nodes *nodes, int64_t id)
{
    const struct table_node wanted = {.id = id};
    const struct table_node *found =
        bsearch(&wanted, nodes->list.at, nodes->list.count, sizeof wanted, compare_ids);
    return found != NULL ? (uint32_t)(found - nodes->list.at) : NO_INDEX;
}

struct json nodes_member(const struct nodes *nodes, const char *key)
{
    for (size_t i = 0; i < nodes->members.count; i++) {
        const struct trace_member *member = &nodes->members.at[i];
        if (strcasecmp(member->key, key) == 0) {
            return (struct json){member->json, strlen(member->json)};
        }
    }
    return (struct json){0};
}

bool nodes_recall(struct nodes *nodes, size_t index, struct json *record, struct node *node,
                  struct error *error)
{
    const struct table_node *entry = &nodes->list.at[index];
    VECTOR_RESERVE(&nodes->record, entry->length);
    *record = (struct json){nodes->record.at, entry->length};
    errno = EIO; /* for a short read, which sets none */
    return (pread(fileno(nodes->spool), nodes->record.at, entry->length,
                  (off_t)entry->spool_offset) == (ssize_t)entry->length &&
            node_parse(*record, node, nodes->file, (uint64_t)entry->offset, nodes->problems)) ||
           temporary_failed(nodes->file, error);
}
