// The NVIDIA instructions behind the splitting core (compute capability 9.0 only).

// The OpenCL compiler's target is sm_90, and wgmma needs sm_90a. So those lines reach the PTX as
// comments, and the program's PTX step (see launch.py) changes the target and uncovers them.
#define SM_90A "//sm_90a "

// x and y rounded to bfloat16, in the low and the high half.
INLINE uint round_pair(float x, float y) {
  uint pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(y), "f"(x));
  return pair;
}

// The shuffle shows the compiler that all lanes agree, which wgmma's operands must.
INLINE int own_warp(void) {
  int warp;
  asm volatile("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(warp) : "r"((int)get_local_id(0) / 32));
  return warp;
}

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

#ifdef TILE_N
#define SUMS (TILE_N * PARTS / 2)

#define SUMS_4(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS_16(d, i) SUMS_4(d, i), SUMS_4(d, i + 4), SUMS_4(d, i + 8), SUMS_4(d, i + 12)
#define FIRST_32 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
                 "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NEXT_32 "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47," \
                "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define WGMMA_OF(shape, d, a_and_b, add) \
  "{ .reg .pred p; setp.ne.b32 p, " add ", 0; " \
  "wgmma.mma_async.sync.aligned." shape ".f32.bf16.bf16 {" d "}, " a_and_b ", p, 1, 1, 0, 0; }"
#if SUMS == 32
#define ALL_SUMS(d) SUMS_16(d, 0), SUMS_16(d, 16)
#define WGMMA WGMMA_OF("m64n64k16", FIRST_32, "%32, %33", "%34")
#else
#define ALL_SUMS(d) SUMS_16(d, 0), SUMS_16(d, 16), SUMS_16(d, 32), SUMS_16(d, 48)
#define WGMMA WGMMA_OF("m64n128k16", FIRST_32 "," NEXT_32, "%64, %65", "%66")
#endif

// Where 16 terms of a block of rows lie in local memory.
// Term t of row r is bfloat16 number t % 8 of first[r / 8 * down + t / 8 * 8 + r % 8].
typedef ulong Block;
INLINE Block block_at(__local const uint4 *first, uint down) {
  return upsample(down, 8u << 16 | (LOCAL_ADDRESS(first) >> 4 & 0x3fff));
}
INLINE Block block_after(Block block, uint units) {
  return upsample((uint)(block >> 32), (uint)block + units);
}

INLINE void begin_products(void) { asm volatile(SM_90A "wgmma.fence.sync.aligned;" ::: "memory"); }

// Four warps start D = A B', or D += A B', for 64 rows of A and 2 SUMS rows of B. The unit truncates
// its sums. Lane 4 g + q of warp w holds d[i] = D(16 w + g + 8 (i / 2 % 2), 8 (i / 4) + 2 q + i % 2).
INLINE void start_product(float *d, Block a, Block b, bool add) {
  asm volatile(SM_90A WGMMA : ALL_SUMS(d) : "l"(a), "l"(b), "r"((uint)add));
}

INLINE void finish_products(float *d) {
  asm volatile(SM_90A "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
               : ALL_SUMS(d) :: "memory");
}
#endif
