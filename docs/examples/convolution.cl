// A w by h image, filtered with TAPS by TAPS weights. The input has TAPS - 1 more rows and columns.
// A work-item makes COLUMNS by ROWS points. With STAGED, its group first copies their inputs to local memory.
#define TILE_W (GROUP_X * COLUMNS)
#define TILE_H (GROUP_Y * ROWS)

__kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1)))
void convolution(int w, int h, __global const float *restrict image, __constant float *weights,
                 __global float *restrict out) {
  const int left = get_group_id(0) * TILE_W, top = get_group_id(1) * TILE_H;
  const int x = get_local_id(0), y = get_local_id(1) * ROWS, pitch = w + TAPS - 1;
#define PIXEL(row, column) image[min(top + (row), h + TAPS - 2) * pitch + min(left + (column), pitch - 1)]
#if STAGED
  __local float tile[TILE_H + TAPS - 1][TILE_W + TAPS - 1];
  for (int row = get_local_id(1); row < TILE_H + TAPS - 1; row += GROUP_Y)
    for (int column = x; column < TILE_W + TAPS - 1; column += GROUP_X) tile[row][column] = PIXEL(row, column);
  barrier(CLK_LOCAL_MEM_FENCE);
#define INPUT(row, column) tile[row][column]
#else
#define INPUT PIXEL
#endif

  float sums[ROWS][COLUMNS] = {{0}};
  for (int j = 0; j < TAPS; j++) {
#pragma unroll
    for (int i = 0; i < TAPS; i++)
#pragma unroll
      for (int r = 0; r < ROWS; r++)
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
          sums[r][c] += weights[i * TAPS + j] * INPUT(y + r + i, x + c * GROUP_X + j);
  }
#pragma unroll
  for (int r = 0; r < ROWS; r++)
#pragma unroll
    for (int c = 0; c < COLUMNS; c++)
      if (top + y + r < h && left + x + c * GROUP_X < w) out[(top + y + r) * w + left + x + c * GROUP_X] = sums[r][c];
}
