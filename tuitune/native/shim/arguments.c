/* From any interface's arguments to a Call. Whatever a real library would refuse is INVALID here too. */
#include <math.h>
#include <string.h>

#include "shim.h"

int64_t word_of(const Call *call, Role role) {
  return *(int64_t *)call->arguments[call->signature->place[role]];
}

static inline int64_t integer_of(const Call *call, int role, int64_t otherwise, bool is_increment) {
  if (!has(call, role)) return otherwise;
  Api api = call->signature->api;
  int64_t word = word_of(call, role);
  bool is_long = call->real->has_long_integers || api == CLBLAST || (api == CLBLAS && !is_increment);
  if (api == FORTRAN) return is_long ? *(int64_t *)word : *(int32_t *)word;
  return is_long ? word : (int32_t)word;
}

/* The option as BLAS's letter, or 0. One that the routine lacks has its first letter. */
static inline char letter_of(const Call *call, Role role, const char letters[4]) {
  static const int first_in_cblas[] = {[ARG_LAYOUT] = 101, [ARG_TRANS_A] = 111, [ARG_TRANS_B] = 111,
                                       [ARG_UPLO] = 121,   [ARG_DIAG] = 131,    [ARG_SIDE] = 141};
  if (!has(call, role)) return letters[0];
  int64_t word = word_of(call, role);
  Api api = call->signature->api;
  if (api == FORTRAN) {
    char capital = (char)(*(char *)word & ~0x20);
    return capital == letters[0] || capital == letters[1] || capital == letters[2] ? capital : 0;
  }
  uint32_t choice = (uint32_t)word - (api == CLBLAS ? 0 : (uint32_t)first_in_cblas[role]);
  if (api == CLBLAS && role == ARG_DIAG) choice ^= 1; /* it has the unit diagonal first */
  return choice < 3 ? letters[choice] : 0;
}

static bool read_options(Call *call) {
  const Signature *signature = call->signature;
  Shape *shape = &call->shape;
  shape->routine = signature->routine->index;
  shape->precision = signature->precision;
  shape->layout = signature->api == FORTRAN ? 'C' : letter_of(call, ARG_LAYOUT, "RC\0");
  shape->side = letter_of(call, ARG_SIDE, "LR\0");
  shape->uplo = letter_of(call, ARG_UPLO, "UL\0");
  shape->diag = letter_of(call, ARG_DIAG, "NU\0");
  shape->trans_a = letter_of(call, ARG_TRANS_A, "NTC");
  shape->trans_b = signature->routine->is_rank_update ? shape->trans_a : letter_of(call, ARG_TRANS_B, "NTC");
  shape->zero = 0;
  return shape->layout && shape->side && shape->uplo && shape->diag && shape->trans_a && shape->trans_b &&
         (signature->parts == 1 || strchr(signature->routine->complex_transposes, shape->trans_a));
}

static double from_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                : exponent     ? ldexp(fraction + 1024, exponent - 25)
                               : ldexp(fraction, -24);
  return bits >> 15 ? -size : size;
}

static inline void read_scalar(const Call *call, Role role, double otherwise, double value[2]) {
  const Signature *signature = call->signature;
  value[0] = otherwise, value[1] = 0;
  if (!has(call, role)) return;
  const void *at = call->arguments[signature->place[role]];
  if (!signature->scalar_is_by_value[role - ARG_ALPHA]) at = (const void *)word_of(call, role);
  for (int part = 0; part < signature->scalar_parts[role - ARG_ALPHA]; part++)
    value[part] = signature->real_bytes == 8   ? ((const double *)at)[part]
                  : signature->real_bytes == 4 ? ((const float *)at)[part]
                                               : from_half((uint16_t)word_of(call, role));
}

/* `rows` and `columns` are those of the operand as it is stored. */
static inline bool read_operand(Call *call, int which, int64_t rows, int64_t columns) {
  bool is_vector = which != A && call->signature->routine->has_vectors;
  bool is_by_rows = is_vector || call->shape.layout == 'R';
  int64_t lines = is_by_rows ? rows : columns, length = is_by_rows ? columns : rows;
  int64_t ld = integer_of(call, ARG_LD_A + which, 0, is_vector);
  int64_t offset = integer_of(call, ARG_OFFSET_A + which, 0, false);
  int64_t stride = integer_of(call, ARG_STRIDE_A + which, 0, false);
  bool may_reverse = is_vector && call->signature->api != CLBLAST;
  if (ld == 0 || ld > MAX_SIZE || ld < (may_reverse ? -MAX_SIZE : length)) return false;
  if ((uint64_t)offset >> 56 || (uint64_t)stride >> 56) return false;
  if (ld < 0) offset -= (lines - 1) * ld; /* the first element lies last */
  call->operands[which] = (Operand){(void *)word_of(call, ARG_A + which), offset, lines > 1 ? ld : length,
                                    call->shape.batch > 1 ? stride : 0};
  call->shape.lines[which] = (int32_t)lines, call->shape.length[which] = (int32_t)length;
  return true;
}

static bool read_operands(Call *call, int64_t rows, int64_t columns, int64_t depth) {
  const Routine *routine = call->signature->routine;
  Shape *shape = &call->shape;
  bool from_right = shape->side == 'R', turns_a = shape->trans_a != 'N', turns_b = shape->trans_b != 'N';
  int64_t a_rows = from_right ? depth : rows, b_rows = from_right ? rows : depth;
  if (!read_operand(call, A, turns_a ? depth : a_rows, turns_a ? a_rows : depth)) return false;
  if (!read_operand(call, C, rows, columns)) return false;
  if (!has(call, ARG_B)) {
    int same = routine->is_rank_update ? A : C;
    call->operands[B] = call->operands[same];
    shape->lines[B] = shape->lines[same], shape->length[B] = shape->length[same];
    return true;
  }
  if (routine->is_rank_update) turns_b = !turns_b; /* the product is with its transpose */
  return read_operand(call, B, turns_b ? columns : b_rows, turns_b ? b_rows : columns);
}

static int flops_per_term(const Signature *signature) {
  return signature->routine->flops_per_term * signature->parts * signature->parts;
}

/* From the sizes alone, so that a small call loses few nanoseconds. It may well be invalid. */
double most_flops(const Call *call) {
  const Signature *signature = call->signature;
  double sizes[] = {(double)integer_of(call, ARG_M, 1, false), (double)integer_of(call, ARG_N, 1, false),
                    (double)integer_of(call, ARG_K, 1, false), 1};
  double most = 0;
  for (int is_turned = 0; is_turned < 2; is_turned++) {
    const int8_t *extents = signature->routine->extents[is_turned];
    double terms = sizes[extents[0]] * sizes[extents[1]] * sizes[extents[2]];
    if (terms > most) most = terms;
  }
  return most * flops_per_term(signature);
}

/* Returns SERVED for a call that may be. One that multiplies nothing is left to the quick returns. */
Reason read_arguments(Call *call) {
  const Routine *routine = call->signature->routine;
  if (!read_options(call)) return INVALID;
  int64_t sizes[] = {integer_of(call, ARG_M, 1, false), integer_of(call, ARG_N, 1, false),
                     integer_of(call, ARG_K, 1, false), 1, integer_of(call, ARG_BATCH, 1, false)};
  for (size_t i = 0; i < COUNT(sizes); i++)
    if (sizes[i] < 0 || sizes[i] > MAX_SIZE) return INVALID;
  bool is_turned = routine->has_vectors ? call->shape.trans_a != 'N' : call->shape.side == 'R';
  const int8_t *extents = routine->extents[is_turned];
  int64_t rows = sizes[extents[0]], columns = sizes[extents[1]], depth = sizes[extents[2]];
  call->shape.batch = (int32_t)sizes[4];
  if (!read_operands(call, rows, columns, depth)) return INVALID;

  call->flops = (double)(rows * columns) * (double)(depth * sizes[4]) * flops_per_term(call->signature);
  if (call->flops == 0) return EMPTY;
  read_scalar(call, ARG_ALPHA, 1, call->alpha);
  read_scalar(call, ARG_BETA, 0, call->beta);
  if (call->alpha[0] == 0 && call->alpha[1] == 0) return EMPTY;
  return call->operands[A].memory && call->operands[B].memory && call->operands[C].memory ? SERVED : INVALID;
}
