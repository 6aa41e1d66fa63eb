#include "view/canvas/palette.h"

#include <limits.h>
#include <math.h>

#define FIRST_CUBE_COLOUR 16
#define FIRST_GREY_COLOUR 232

static uint32_t cube_level(int step)
{
    return step == 0 ? 0 : (uint32_t)(55 + 40 * step);
}

uint32_t palette_rgb(int colour)
{
    static const uint32_t basic[FIRST_CUBE_COLOUR] = {
        0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5,
        0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff};
    if (colour < FIRST_CUBE_COLOUR) {
        return basic[colour < 0 ? 0 : colour];
    }
    if (colour >= FIRST_GREY_COLOUR) {
        return (uint32_t)(8 + 10 * (colour - FIRST_GREY_COLOUR)) * 0x010101;
    }
    const int cube = colour - FIRST_CUBE_COLOUR;
    return cube_level(cube / 36) << 16 | cube_level(cube / 6 % 6) << 8 | cube_level(cube % 6);
}

static int channel(uint32_t rgb, int index)
{
    return (int)(rgb >> (16 - 8 * index) & 0xff);
}

int16_t palette_nearest(uint32_t rgb)
{
    int nearest = FIRST_CUBE_COLOUR;
    int least = INT_MAX;
    for (int colour = FIRST_CUBE_COLOUR; colour < PALETTE_SIZE; colour++) {
        int distance = 0;
        for (int i = 0; i < 3; i++) {
            const int difference = channel(rgb, i) - channel(palette_rgb(colour), i);
            distance += difference * difference;
        }
        if (distance < least) {
            least = distance;
            nearest = colour;
        }
    }
    return (int16_t)nearest;
}

static double luminance(int colour)
{
    static const double weights[] = {0.2126, 0.7152, 0.0722};
    double sum = 0;
    for (int i = 0; i < 3; i++) {
        const double value = channel(palette_rgb(colour), i) / 255.0;
        sum += weights[i] * (value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4));
    }
    return sum;
}

double palette_contrast(int first, int second)
{
    const double a = luminance(first) + 0.05;
    const double b = luminance(second) + 0.05;
    return a > b ? a / b : b / a;
}
