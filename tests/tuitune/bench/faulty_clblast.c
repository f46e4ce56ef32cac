// Stands for a CLBlast that crashes in SGEMV, and does nothing at all in SSYMV.

int CLBlastOverrideParameters(void) { return 0; }
int CLBlastSgemv(void) { return *(volatile int *)0; }
int CLBlastSsymv(void) { return 0; }
