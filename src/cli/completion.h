/* Completion scripts, from the lists of commands and options. Write errors stay in the stream. */
#ifndef RANKLINE_CLI_COMPLETION_H
#define RANKLINE_CLI_COMPLETION_H

#include <stdio.h>

void completion_write_bash(FILE *stream);
void completion_write_zsh(FILE *stream);

#endif
