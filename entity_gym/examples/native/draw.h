/* Shapes for the examples' pictures. Coordinates run from 0 to 1, with y up. */
#ifndef DRAW_H
#define DRAW_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

enum { BOARD = 0x282C36, GRID = 0x3A3F4C, INK = 0xF0F0F0 };

typedef struct {
    uint8_t *rgb;
    int size;
} Canvas;

static inline uint32_t palette(int number) {
    static const uint32_t colors[] = {0xE66154, 0x56B4E9, 0xF0C850, 0x5CC88C,
                                      0xBE8CE6, 0xF09646, 0xEB8CBE, 0xA0AAB9};
    return colors[number % 8];
}

/* A box or an ellipse, by its centre and half its width and height. */
static inline void draw_shape(Canvas canvas, double x, double y, double half_width,
                              double half_height, bool round, uint32_t color) {
    double size = canvas.size, across = x * size, down = (1 - y) * size;
    double wide = fmax(half_width * size, 0.71), high = fmax(half_height * size, 0.71);
    int left = (int)fmax(across - wide, 0);
    for (int row = (int)fmax(down - high, 0); row < fmin(down + high, size); row++) {
        for (int column = left; column < fmin(across + wide, size); column++) {
            double dx = (column + 0.5 - across) / wide, dy = (row + 0.5 - down) / high;
            if ((round ? dx * dx + dy * dy : fmax(dx * dx, dy * dy)) > 1) continue;
            uint8_t *pixel = canvas.rgb + 3 * ((int64_t)row * canvas.size + column);
            for (int part = 0; part < 3; part++) pixel[part] = (uint8_t)(color >> (16 - 8 * part));
        }
    }
}

/* Fills a share of one cell of a grid with `cells` on a side. */
static inline void draw_cell(Canvas canvas, int cells, int x, int y, double share, bool round,
                             uint32_t color) {
    double half = share / 2 / cells;
    draw_shape(canvas, (x + 0.5) / cells, (y + 0.5) / cells, half, half, round, color);
}

static inline void draw_grid(Canvas canvas, int cells, int width, int height) {
    double right = (double)width / cells, top = (double)height / cells;
    draw_shape(canvas, right / 2, top / 2, right / 2, top / 2, false, BOARD);
    if (canvas.size / cells < 4) return;
    for (int x = 1; x < width; x++)
        draw_shape(canvas, (double)x / cells, top / 2, 0, top / 2, false, GRID);
    for (int y = 1; y < height; y++)
        draw_shape(canvas, right / 2, (double)y / cells, right / 2, 0, false, GRID);
}

#endif
