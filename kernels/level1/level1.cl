// What the level-1 kernels share. A work-group takes `span` elements, and each of its items takes
// LOADS vectors at a time. The kernels work in groups of any size up to GROUP.

typedef struct {
  long n, span;
  long backward;      // whether the first work-group takes the last span
  Place x, y, out;
  long alpha_offset;  // in reals, where alpha is on the device
  long partials;      // how many partial sums there are to add, in place of x and y
} Vectors;

#define EACH_LOAD UNROLLED for (int v = 0; v < LOADS; v++)
#define STEP (LOADS * VECTOR * (int)get_local_size(0))
#define INDEX (begin + (v * (int)get_local_size(0) + (int)get_local_id(0)) * VECTOR)

INLINE int own_span(Vectors p) { return p.backward ? get_num_groups(0) - 1 - get_group_id(0) : get_group_id(0); }

INLINE bool is_plain(__global const scalar *first, long step) { return step == 1 && is_aligned(first, 0); }
