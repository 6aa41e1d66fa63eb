/* The baseline: parses each file whole with cJSON, on one thread, and does nothing with it. */
#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static cJSON *parse_file(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 ? fopen(path, "rb") : NULL;
    if (file == NULL) {
        return NULL;
    }
    char *text = malloc((size_t)status.st_size + 1);
    cJSON *document =
        text != NULL ? cJSON_ParseWithLength(text, fread(text, 1, (size_t)status.st_size, file))
                     : NULL;
    free(text);
    fclose(file);
    return document;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        cJSON *document = parse_file(argv[i]);
        if (document == NULL) {
            fprintf(stderr, "%s: cannot be parsed\n", argv[i]);
            return EXIT_FAILURE;
        }
        /* Freeing the last tree is no part of parsing it, and would flatter rankline. */
        if (i + 1 < argc) {
            cJSON_Delete(document);
        }
    }
    return EXIT_SUCCESS;
}
