/* Whether one routine's host calls are worth their copies: by its rates, and by how its calls have fared. */
#pragma once
#include <stdbool.h>

#include "wire.h"

/* Times are in seconds, on the caller's clock. */
typedef struct {
  Rates rates;
  double debt;                               /* what served calls have lost, and not yet made up for */
  _Atomic double barred_flops, barred_until; /* calls up to that size stay on the host until then */
} Account;

bool pays(const Account *account, double flops, double bytes, double time, bool is_crowded);
/* After a served call, by one thread at a time. */
void settle(Account *account, const Timing *call, double time);
