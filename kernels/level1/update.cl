// out = alpha x + y, or without ADDS, alpha x. The output may be either input, so none is `restrict`.
//
// ALPHA_PARTS  how many reals of alpha are to be read from the device: 0, 1 or 2

// A real alpha scales each part by itself, so that an Inf in one does not make the other NaN.
INLINE vec scaled(vec v, scalar alpha) {
#if COMPLEX
  if (alpha.y == 0) return v * alpha.x;
#endif
  return vec_scale(v, alpha);
}

// As in the reference BLAS, a sum with alpha = 0 does not depend on x, and a plain product does.
INLINE vec updated(vec x, vec y, scalar alpha) {
  if (!ADDS) return scaled(x, alpha);
  return is_zero(alpha) ? y : scaled(x, alpha) + y;
}

__kernel void update_vector(const Vectors p, scalar alpha, const scalar beta, __global const scalar *x,
                            __global const scalar *y, __global scalar *out, __global const real *alphas) {
#if ALPHA_PARTS == 2
  alpha = (scalar)(alphas[p.alpha_offset], alphas[p.alpha_offset + 1]);
#elif ALPHA_PARTS && COMPLEX
  alpha = (scalar)(alphas[p.alpha_offset], (real)0);
#elif ALPHA_PARTS
  alpha = alphas[p.alpha_offset];
#endif
  x += p.x.offset, y += p.y.offset, out += p.out.offset;
  long begin = own_span(p) * p.span;
  const long end = min(begin + p.span, p.n);

  if (is_plain(x, p.x.ld) && is_plain(y, p.y.ld) && is_plain(out, p.out.ld)) {
    for (; begin + STEP <= end; begin += STEP) {
      vec xs[LOADS], ys[LOADS];
      EACH_LOAD xs[v] = vec_load(x + INDEX);
      EACH_LOAD ys[v] = ADDS ? vec_load(y + INDEX) : ZEROS;
      EACH_LOAD vec_store(out + INDEX, updated(xs[v], ys[v], alpha));
    }
  }
  // Neighbouring items take neighbouring elements here, and the same arithmetic gives the same bits.
  const int items = get_local_size(0);
  for (long i = begin + get_local_id(0); i < end; i += items * VECTOR) {
    const int count = ceil_div(end - i, items);
    const vec xs = vec_gather(x + i * p.x.ld, items * p.x.ld, count);
    Elements results;
    results.whole = updated(xs, ADDS ? vec_gather(y + i * p.y.ld, items * p.y.ld, count) : ZEROS, alpha);
    UNROLLED for (int e = 0; e < VECTOR; e++) if (e < count) out[(i + e * items) * p.out.ld] = results.at[e];
  }
}
