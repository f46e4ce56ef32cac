// Stands before a plain core's kernel, and lets it run only if split.cl has refused the pieces.

#undef OPERANDS
#define OPERANDS                                                                                \
  const scalar alpha, const scalar beta, __global const scalar *restrict a,                     \
      __global const scalar *restrict b, __global scalar *restrict c, __global const uint *refused

// Every core's kernel asks for its output before it does any work.
#define output_of(p, c) output_of(p, c); if (!*refused) return
