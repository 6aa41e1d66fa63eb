#include "view/common/config.h"

#include "base/buffer.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/document.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

/* Each reader sets an error that names no file. */
typedef bool setting_reader(struct config *config, const cJSON *value, struct error *error);

static bool read_version(struct config *config, const cJSON *value, struct error *error)
{
    (void)config;
    if (!cJSON_IsNumber(value)) {
        return error_set(error, "must be a number");
    }
    return value->valuedouble == CONFIG_FORMAT_VERSION ||
           error_set(error, "is %g, but this rankline reads version %d", value->valuedouble,
                     CONFIG_FORMAT_VERSION);
}

static bool read_theme(struct config *config, const cJSON *value, struct error *error)
{
    if (!cJSON_IsString(value) || value->valuestring[0] == '\0') {
        return error_set(error, "must be the name or the path of a theme");
    }
    /* A relative path must mean the same in whatever folder rankline is started. */
    const char *theme = value->valuestring;
    const bool is_path = strchr(theme, '/') != NULL || text_ends_with(theme, ".json");
    const char *last_slash = strrchr(config->path, '/');
    struct buffer path = {0};
    if (is_path && theme[0] != '/' && last_slash != NULL) {
        buffer_add(&path, config->path, (size_t)(last_slash - config->path) + 1);
    }
    buffer_add_text(&path, theme);
    free(config->theme);
    config->theme = buffer_take(&path);
    return true;
}

static bool read_mouse(struct config *config, const cJSON *value, struct error *error)
{
    config->no_mouse = cJSON_IsFalse(value);
    return cJSON_IsBool(value) || error_set(error, "must be true or false");
}

static bool read_rules(struct config *config, const cJSON *value, struct error *error)
{
    if (!cJSON_IsArray(value)) {
        return error_set(error, "must be a list, such as [\"forward=^my_forward\"]");
    }
    for (const cJSON *rule = value->child; rule != NULL; rule = rule->next) {
        if (!cJSON_IsString(rule) || strchr(rule->valuestring, '=') == NULL) {
            return error_set(error, "entry %zu must be a text of the form CLASS=REGEX",
                             config->rules.count + 1);
        }
        VECTOR_PUSH(&config->rules, memory_copy_text(rule->valuestring));
    }
    return true;
}

/* Ctrl with these is a signal, flow control, or another key's own code. */
static bool is_taken_by_terminal(uint32_t key)
{
    for (const char *letter = "CHIJMQSZ"; *letter != '\0'; letter++) {
        if (key == INPUT_KEY_CONTROL(*letter)) {
            return true;
        }
    }
    return false;
}

static bool read_key(struct config *config, enum action action, const cJSON *name,
                     struct error *error)
{
    const char *action_name = action_at(action)->name;
    if (!cJSON_IsString(name)) {
        return error_set(error, "must give \"%s\" the name of a key, or a list of them",
                         action_name);
    }
    const uint32_t key = input_key_from_name(name->valuestring);
    if (key == INPUT_KEY_NONE) {
        return error_set(error,
                         "gives \"%s\" the unknown key \"%s\"; write one character, or a name "
                         "such as PgUp, F2 or Ctrl-F",
                         action_name, name->valuestring);
    }
    if (is_taken_by_terminal(key)) {
        return error_set(error, "gives \"%s\" %s, which the terminal keeps for itself", action_name,
                         input_key_name(key).text);
    }
    const enum action holder = keymap_action(&config->keys, key);
    if (holder == ACTION_COUNT) {
        VECTOR_PUSH(&config->keys, (struct binding){key, action});
    } else if (holder != action) {
        return error_set(error, "gives the key \"%s\" to both \"%s\" and \"%s\"", name->valuestring,
                         action_at(holder)->name, action_name);
    }
    return true;
}

static bool read_action(struct config *config, const cJSON *entry, struct error *error)
{
    const enum action action = action_named(entry->string);
    if (action == ACTION_COUNT) {
        return error_set(error, "has the unknown action \"%s\"; man rankline-viewer lists them",
                         entry->string);
    }
    if (!cJSON_IsArray(entry)) {
        return read_key(config, action, entry, error);
    }
    if (entry->child == NULL && keymap_key(&config->keys, action, 0) == INPUT_KEY_NONE) {
        VECTOR_PUSH(&config->keys, (struct binding){INPUT_KEY_NONE, action});
    }
    for (const cJSON *name = entry->child; name != NULL; name = name->next) {
        if (!read_key(config, action, name, error)) {
            return false;
        }
    }
    return true;
}

static bool read_keys(struct config *config, const cJSON *value, struct error *error)
{
    if (!cJSON_IsObject(value)) {
        return error_set(error, "must be an object, such as {\"zoom_in\": [\"i\", \"+\"]}");
    }
    for (const cJSON *entry = value->child; entry != NULL; entry = entry->next) {
        if (!read_action(config, entry, error)) {
            return false;
        }
    }
    struct bindings keymap = keymap_build(&config->keys);
    const bool can_quit = keymap_key(&keymap, ACTION_QUIT, 0) != INPUT_KEY_NONE;
    VECTOR_FREE(&keymap);
    return can_quit || error_set(error, "leaves \"quit\" without a key");
}

/* The version comes first, since a newer file may have settings that are unknown here. */
static const struct setting {
    const char *name;
    setting_reader *read;
} settings[] = {
    {"format_version", read_version},
    {"theme", read_theme},
    {"mouse", read_mouse},
    {"rules", read_rules},
    {"keys", read_keys},
};

static bool refuse_setting(const char *name, struct error *error)
{
    struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        buffer_format(&known, "%s%s", i > 0 ? ", " : "", settings[i].name);
    }
    error_format(error, "unknown setting \"%s\"; the settings are %s", name, buffer_text(&known));
    buffer_free(&known);
    return false;
}

static bool check_names(const cJSON *document, struct error *error)
{
    bool seen[COUNT_OF(settings)] = {false};
    for (const cJSON *value = document->child; value != NULL; value = value->next) {
        size_t i = 0;
        while (i < COUNT_OF(settings) && strcmp(settings[i].name, value->string) != 0) {
            i++;
        }
        if (i == COUNT_OF(settings)) {
            return refuse_setting(value->string, error);
        }
        if (seen[i]) {
            return error_set(error, "\"%s\" is set twice", value->string);
        }
        seen[i] = true;
    }
    return true;
}

static bool read_document(struct config *config, const cJSON *document, struct error *error)
{
    if (!cJSON_IsObject(document)) {
        return error_set(error, "must hold one JSON object");
    }
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const cJSON *value = cJSON_GetObjectItemCaseSensitive(document, settings[i].name);
        if (value != NULL && !settings[i].read(config, value, error)) {
            return error_set(error, "\"%s\" %s", settings[i].name, error->message);
        }
    }
    return check_names(document, error);
}

bool config_load_file(struct config *config, const char *path, struct error *error)
{
    config->path = memory_copy_text(path);
    cJSON *document = document_load(path, error);
    if (document == NULL) {
        return false;
    }
    const bool good = read_document(config, document, error);
    cJSON_Delete(document);
    return good || error_set(error, "%s: %s", path, error->message);
}

bool config_load(struct config *config, struct error *error)
{
    struct buffer path = {0};
    if (!machine_add_config_folder(&path)) {
        return true;
    }
    buffer_add_text(&path, "/config.json");
    /* A folder that cannot be entered is common under sudo and in containers, and holds nothing
     * that this user wrote. */
    struct stat status;
    const bool absent =
        stat(path.bytes, &status) != 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES);
    const bool good = absent || config_load_file(config, path.bytes, error);
    buffer_free(&path);
    return good;
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < config->rules.count; i++) {
        free(config->rules.at[i]);
    }
    VECTOR_FREE(&config->rules);
    VECTOR_FREE(&config->keys);
    free(config->path);
    free(config->theme);
    *config = (struct config){0};
}
