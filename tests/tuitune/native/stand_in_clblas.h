/* The few functions of clBLAS that the tests use, with its types and numbers. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

enum { ROW_MAJOR, COLUMN_MAJOR };
enum { NO_TRANS, TRANS, CONJ_TRANS };
enum { UPPER, LOWER };
enum { UNIT, NON_UNIT };
enum { STAND_IN = -4242 }; /* the status of every call that reaches the stand-in */

#define MATRIX(name) cl_mem name, size_t name##_offset, size_t name##_ld
#define VECTOR(name) cl_mem name, size_t name##_offset, int name##_increment
#define QUEUES \
  cl_uint queue_count, cl_command_queue *queues, cl_uint wait_count, const cl_event *waits, cl_event *events

#define CLBLAS_ROUTINES(F) \
  F(Sgemm, int order, int trans_a, int trans_b, size_t m, size_t n, size_t k, float alpha, MATRIX(a), \
    MATRIX(b), float beta, MATRIX(c)) \
  F(Strmv, int order, int uplo, int trans, int diag, size_t n, MATRIX(a), VECTOR(x), cl_mem scratch) \
  F(Zher2k, int order, int uplo, int trans, size_t n, size_t k, cl_double2 alpha, MATRIX(a), MATRIX(b), \
    double beta, MATRIX(c)) \
  F(Sscal, size_t n, float alpha, VECTOR(x))

#define DECLARE(name, ...) int clblas##name(__VA_ARGS__, QUEUES);
CLBLAS_ROUTINES(DECLARE)
int clblasSetup(void);
void clblasTeardown(void);
