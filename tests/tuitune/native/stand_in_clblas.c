/* A clBLAS that computes nothing. */
#include "stand_in_clblas.h"

#define DEFINE(name, ...) int clblas##name(__VA_ARGS__, QUEUES) { return STAND_IN; }
CLBLAS_ROUTINES(DEFINE)
int clblasSetup(void) { return CL_SUCCESS; }
void clblasTeardown(void) {}
