// The NVIDIA instructions behind split.cl and wgmma.cl (compute capability 9.0 only).

// The OpenCL compiler's target is sm_90, and wgmma needs sm_90a. So those lines reach the PTX as
// comments, and the program's PTX step (see launch.py) changes the target and uncovers them.
#define SM_90A "//sm_90a "

// What the matrix units multiply.
#if NARROW == 10
#define SHORT_FLOAT "f16"
#else
#define SHORT_FLOAT "bf16"
#endif

// x and y rounded to that, in the low and the high half.
INLINE uint round_pair(float x, float y) {
  uint pair;
  asm("cvt.rn." SHORT_FLOAT "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(y), "f"(x));
  return pair;
}

// The shuffle shows the compiler that all lanes agree, which wgmma's operands must.
INLINE int own_warp(void) {
  int warp;
  asm volatile("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(warp) : "r"((int)get_local_id(0) / 32));
  return warp;
}

// The compiler cannot see through this, so it works out no addresses from it ahead of a loop.
INLINE long opaque(long x) {
  asm volatile("" : "+l"(x));
  return x;
}

INLINE void sync_warp(void) { asm volatile("bar.warp.sync -1;" ::: "memory"); }

#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))

// An mbarrier. A phase of it ends once all its arrivals, and all the bytes expected, are in.
typedef ulong Signal;

INLINE void init_signal(__local Signal *signal, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async.shared::cta;"
               :: "r"(LOCAL_ADDRESS(signal)), "r"(arrivals) : "memory");
}

INLINE void arrive(__local Signal *signal) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(LOCAL_ADDRESS(signal)) : "memory");
}

INLINE void arrive_expecting(__local Signal *signal, int units) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :: "r"(LOCAL_ADDRESS(signal)), "r"(16 * units) : "memory");
}

// Waits for the end of an even or an odd phase; a new signal counts as past an odd one. Each try
// sleeps for a while, so a wait that uses them all would never have ended: it fails the launch.
INLINE void await(__local Signal *signal, bool odd) {
  asm volatile("{ .reg .pred p; .reg .u32 tries; mov.u32 tries, 0;\n"
               "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @p bra DONE;\n"
               "add.u32 tries, tries, 1; setp.lt.u32 p, tries, 0x1000000; @p bra AGAIN; trap;\n"
               "DONE: }"
               :: "r"(LOCAL_ADDRESS(signal)), "r"((uint)odd) : "memory");
}

// Starts a copy by the copy engine, which counts its bytes in at the signal.
INLINE void start_bulk_copy(__local uint4 *to, __global const uint4 *from, int units,
                            __local Signal *signal) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               :: "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(16 * units), "r"(LOCAL_ADDRESS(signal)) : "memory");
}

// Starts this item's copy of one unit, of which the first `bytes` are read and the rest become zeros.
INLINE void start_unit_copy(__local uint4 *to, __global const void *from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :: "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(bytes) : "memory");
}
INLINE void start_unit_copy_if(bool wanted, __local uint4 *to, __global const void *from) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }"
               :: "r"(LOCAL_ADDRESS(to)), "l"(from), "r"((uint)wanted) : "memory");
}
INLINE void arrive_after_copies(__local Signal *signal) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" :: "r"(LOCAL_ADDRESS(signal)) : "memory");
}
INLINE void finish_copies(void) { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Stands between the items' writes to local memory and the matrix units' reads of it.
INLINE void show_to_matrix_units(void) { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

#ifdef TILE_N
#define SUMS (TILE_N * PARTS / 2)

// The instruction names each of its registers.
#define SUMS_4(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS_16(d, i) SUMS_4(d, i), SUMS_4(d, i + 4), SUMS_4(d, i + 8), SUMS_4(d, i + 12)
#define SUMS_32(d, i) SUMS_16(d, i), SUMS_16(d, i + 16)
#define TEN(t) "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define FIRST_30 TEN() TEN(1) TEN(2)
#define FIRST_60 FIRST_30 TEN(3) TEN(4) TEN(5)
#define FIRST_90 FIRST_60 TEN(6) TEN(7) TEN(8)
#define FIRST_120 FIRST_90 TEN(9) TEN(10) TEN(11)
#define WGMMA_OF(n, d, a_and_b, add, turned) \
  "{ .reg .pred p; setp.ne.b32 p, " add ", 0; " \
  "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." SHORT_FLOAT "." SHORT_FLOAT \
  " {" d "}, " a_and_b ", p, 1, 1, " turned "; }"
#if SUMS == 32
#define ALL_SUMS(d) SUMS_32(d, 0)
#define WGMMA WGMMA_OF(64, FIRST_30 "%30,%31", "%32, %33", "%34", "%35, %36")
#elif SUMS == 64
#define ALL_SUMS(d) SUMS_32(d, 0), SUMS_32(d, 32)
#define WGMMA WGMMA_OF(128, FIRST_60 "%60,%61,%62,%63", "%64, %65", "%66", "%67, %68")
#elif SUMS == 96
#define ALL_SUMS(d) SUMS_32(d, 0), SUMS_32(d, 32), SUMS_32(d, 64)
#define WGMMA WGMMA_OF(192, FIRST_90 "%90,%91,%92,%93,%94,%95", "%96, %97", "%98", "%99, %100")
#else
#define ALL_SUMS(d) SUMS_32(d, 0), SUMS_32(d, 32), SUMS_32(d, 64), SUMS_32(d, 96)
#define WGMMA \
  WGMMA_OF(256, FIRST_120 "%120,%121,%122,%123,%124,%125,%126,%127", "%128, %129", "%130", "%131, %132")
#endif

// Whether a factor's rows, not its terms, lie side by side. Pieces are packed so that they never do.
#define A_TURNED ((FIXED_MODE & A_TRANSPOSED) != 0)
#define B_TURNED ((FIXED_BITS & ~FIXED_MODE & B_TRANSPOSED) != 0)

// Where 16 terms of a block of rows lie in local memory.
// Term t of row r is bfloat16 number t % 8 of first[r / 8 * down + t / 8 * 8 + r % 8].
typedef ulong Block;
INLINE Block block_at(__local const uint4 *first, uint down) {
  return upsample(down, 8u << 16 | (LOCAL_ADDRESS(first) >> 4 & 0x3fff));
}
// Or in panels of 64 lines of 8 units, on a boundary of 1 KiB, where unit u of line l is first[8 l + (u ^ l % 8)].
// A line is 64 terms of one row or, if the factor is turned, one term of 64 rows.
INLINE Block block_of_panels(__local const uint4 *first) {
  return upsample(1u << 30 | 64u, 512u << 16 | (LOCAL_ADDRESS(first) >> 4 & 0x3fff));
}
INLINE Block block_after(Block block, uint units) {
  return upsample((uint)(block >> 32), (uint)block + units);
}

// Products run in order while the warps go on. Those that were committed together are waited for together.
INLINE void begin_products(void) { asm volatile(SM_90A "wgmma.fence.sync.aligned;" ::: "memory"); }

// Four warps start D = A B', or D += A B', for 64 rows of A and 2 SUMS rows of B. The unit truncates
// its sums. Lane 4 g + q of warp w holds d[i] = D(16 w + g + 8 (i / 2 % 2), 8 (i / 4) + 2 q + i % 2).
INLINE void start_product(float *d, Block a, Block b, bool add) {
  asm volatile(SM_90A WGMMA : ALL_SUMS(d) : "l"(a), "l"(b), "r"((uint)add), "n"(A_TURNED), "n"(B_TURNED));
}

INLINE void commit_products(void) { asm volatile(SM_90A "wgmma.commit_group.sync.aligned;" ::: "memory"); }
INLINE void finish_earlier_products(void) {
  asm volatile(SM_90A "wgmma.wait_group.sync.aligned 1;" ::: "memory");
}
INLINE void finish_products(float *d) {
  asm volatile(SM_90A "wgmma.wait_group.sync.aligned 0;" : ALL_SUMS(d) :: "memory");
}
#endif
