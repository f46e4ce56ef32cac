// The NVIDIA instructions behind mma.cl (compute capability 9.0 and later).

// Starts a copy from global to local memory that bypasses the registers.
INLINE void start_vec_copy(__local scalar *to, __global const scalar *from) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"((uint)(size_t)to), "l"(from)
               : "memory");
}

// Unless `stored`, these two read nothing and write zeros.
INLINE void start_vec_copy_if(__local scalar *to, __global const scalar *from, bool stored) {
  asm volatile("{ .reg .pred p; setp.eq.b32 p, %2, 0; cp.async.cg.shared.global.L2::128B [%0], [%1], 16, p; }"
               ::"r"((uint)(size_t)to), "l"(from), "r"((int)stored)
               : "memory");
}
INLINE void start_scalar_copy(__local scalar *to, __global const scalar *from, bool stored) {
#if RAGGED
  asm volatile("{ .reg .pred p; setp.eq.b32 p, %2, 0; cp.async.ca.shared.global.L2::128B [%0], [%1], %3, p; }"
               ::"r"((uint)(size_t)to), "l"(from), "r"((int)stored), "n"(8 * PARTS)
               : "memory");
#else
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"((uint)(size_t)to), "l"(from),
               "n"(8 * PARTS), "r"(stored ? 8 * PARTS : 0)
               : "memory");
#endif
}

// The compiler cannot see through this, so it keeps the value in place of working it out again.
INLINE int kept(int x) {
  asm("" : "+r"(x));
  return x;
}

INLINE void end_batch_of_copies(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }
#define AWAIT_ALL_BUT(batches) asm volatile("cp.async.wait_group %0;" ::"n"(batches) : "memory")

// A warp's 16 x 8 block d += a b, over MMA_K terms. Lane 4 g + q holds
//   a[i] = A(g + 8 (i % 2), q + 4 (i / 2)),  b[i] = B(q + 4 i, g),  d[i] = D(g + 8 (i / 2), 2 q + i % 2).
INLINE void warp_multiply(double *d, const double *a, const double *b) {
#if MMA_K == 4
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
               : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
               : "d"(a[0]), "d"(a[1]), "d"(b[0]));
#else
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
               "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
               : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#endif
}
