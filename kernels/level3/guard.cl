// Stands before a plain core's kernel, and lets it run only if split.cl has refused the pieces.

#undef OPERANDS
#define OPERANDS                                                       \
  scalar alpha, const scalar beta, __global const operand *restrict a, \
      __global const operand *restrict b, __global result *restrict c, __global const uint *refused

// Every core's kernel asks for its output before it does any work.
#define output_of(p, c) output_of(p, c); if (!*refused) return
