/* Where operands lie. Separate blocks of one matrix do not overlap, so blocked algorithms are served. */
#include <stdlib.h>

#include "shim.h"

/* False if no memory could be that large. */
bool span_of(const Call *call, int which, Span *span) {
  const Operand *operand = &call->operands[which];
  int64_t last_line = (call->shape.lines[which] - 1) * operand->ld, last_matrix;
  if (__builtin_mul_overflow(call->shape.batch - 1, operand->stride, &last_matrix)) return false;
  if ((llabs(last_line) | last_matrix) >> 56) return false;
  span->start = operand->offset + (last_line < 0 ? last_line : 0);
  span->end = operand->offset + (last_line > 0 ? last_line : 0) + last_matrix + call->shape.length[which];
  return true;
}

/* Whether the output's lines, `distance` elements after the input's, all fall into the gaps between those. */
static bool is_interleaved(const Call *call, int input, int64_t distance) {
  int64_t period = 0;
  int64_t widths[2];
  for (int i = 0; i < 2; i++) {
    int which = i ? C : input;
    const Operand *operand = &call->operands[which];
    bool is_run = llabs(operand->ld) == 1; /* a column that is passed as a vector */
    widths[i] = (int64_t)call->shape.length[which] * (is_run ? call->shape.lines[which] : 1);
    if (is_run || call->shape.lines[which] == 1) continue;
    if (period && period != llabs(operand->ld)) return false;
    period = llabs(operand->ld);
  }
  if (!period || call->operands[input].stride % period || call->operands[C].stride % period) return false;
  int64_t place = (distance % period + period) % period;
  return place >= widths[0] && place + widths[1] <= period;
}

/* The products of a stack are made at the same time, so each needs an output of its own. */
static bool overlaps_itself(const Call *call) {
  const Operand *output = &call->operands[C];
  int64_t more = call->shape.batch - 1, length = call->shape.length[C];
  bool follow = output->stride >= (call->shape.lines[C] - 1) * output->ld + length;
  return more && !follow && !(output->stride >= length && more * output->stride + length <= output->ld);
}

/* Operands with the same root lie in one allocation, where their memory starts at these bytes.
 * It may be true of some that do not overlap. Their spans have been checked. */
bool output_overlaps(const Call *call, const void *roots[3], const int64_t byte_origins[3]) {
  int64_t size = element_bytes(call);
  Span output = {0, 0}, input = {0, 0};
  span_of(call, C, &output);
  for (int which = A; which <= (has(call, ARG_B) ? B : A); which++) {
    span_of(call, which, &input);
    int64_t gap = byte_origins[C] - byte_origins[which] + (output.start - input.start) * size;
    if (roots[which] != roots[C] || gap >= (input.end - input.start) * size ||
        -gap >= (output.end - output.start) * size)
      continue;
    if (gap % size || !is_interleaved(call, which, gap / size)) return true;
  }
  return overlaps_itself(call);
}
