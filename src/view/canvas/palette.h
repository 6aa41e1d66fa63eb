/* The 256 colours of xterm, which other terminals copy. The first 16 differ between terminals, and
 * are taken here at xterm's values. */
#ifndef RANKLINE_VIEW_CANVAS_PALETTE_H
#define RANKLINE_VIEW_CANVAS_PALETTE_H

#include <stdint.h>

#define PALETTE_SIZE 256

/* 0xRRGGBB. */
uint32_t palette_rgb(int colour);

/* The closest colour past the first 16. */
int16_t palette_nearest(uint32_t rgb);

/* The contrast ratio of WCAG 2, from 1 to 21. */
double palette_contrast(int first, int second);

#endif
