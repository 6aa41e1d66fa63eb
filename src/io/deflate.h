/* Raw deflate and CRC-32 of bytes that are all in memory, through ISA-L where that is faster. */
#ifndef RANKLINE_IO_DEFLATE_H
#define RANKLINE_IO_DEFLATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Gives how much of `out` it filled, or 0 if the result does not fit. */
uint32_t deflate_compress(const void *plain, uint32_t plain_bytes, void *out, uint32_t out_bytes);

/* False unless the bytes inflate to exactly `plain_bytes`. */
bool deflate_inflate(const void *deflated, uint32_t bytes, void *plain, uint32_t plain_bytes);

/* As in gzip. */
uint32_t deflate_checksum(const void *bytes, size_t length);

#endif
