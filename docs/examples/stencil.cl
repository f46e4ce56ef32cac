// One step of heat diffusion on a grid of w by h points, inside a border one point wide.
// A work-item walks down ROWS rows, so it loads each point of its column only once.
__kernel void stencil(int w, int h, __global const float *restrict in, __global float *restrict out) {
  const int pitch = w + 2;
  for (int c = 0; c < COLUMNS; c++) {
    const int x = (get_group_id(0) * COLUMNS + c) * GROUP_X + get_local_id(0), y = get_global_id(1) * ROWS;
    if (x >= w || y >= h) return;
    int at = (y + 1) * pitch + x + 1;
    float above = in[at - pitch], here = in[at];
#pragma unroll
    for (int r = 0; r < ROWS; r++, at += pitch) {
      if (y + r < h) {
        const float below = in[at + pitch];
        out[(y + r) * w + x] = 0.5f * here + 0.125f * (above + below + in[at - 1] + in[at + 1]);
        above = here;
        here = below;
      }
    }
  }
}
