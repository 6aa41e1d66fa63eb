/* --help, from the lists of commands and options. Write errors stay in the stream. */
#ifndef RANKLINE_CLI_HELP_H
#define RANKLINE_CLI_HELP_H

#include "cli/command.h"

#include <stdio.h>

void help_write_overview(FILE *stream);
void help_write_command(FILE *stream, const struct command *command);

#endif
