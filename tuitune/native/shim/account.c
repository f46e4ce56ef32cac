#include "account.h"

#include <math.h>

#define MARGIN 0.85      /* of the host's time, that the device must be expected to stay under */
#define MOST_DEBT 0.4    /* more than is lost while a library's threads spin down after one call */
#define MOST_LOSS 0.15   /* that counts of one call, during which the program may have been stopped */
#define BAR_PER_LOSS 100 /* so that trying again costs about a hundredth of the time */

/* Small copies are far slower for each byte, so no one line fits. */
static double overhead_of(const Rates *rates, double bytes) {
  if (bytes <= rates->bytes[0]) return rates->overhead[0];
  for (int above = 1; above < rates->sizes; above++) {
    if (bytes > rates->bytes[above]) continue;
    double share = (bytes - rates->bytes[above - 1]) / (rates->bytes[above] - rates->bytes[above - 1]);
    return (1 - share) * rates->overhead[above - 1] + share * rates->overhead[above];
  }
  return rates->overhead[rates->sizes - 1] * bytes / rates->bytes[rates->sizes - 1];
}

bool pays(const Account *account, double flops, double bytes, double time, bool is_crowded) {
  const Rates *rates = &account->rates;
  if (flops <= account->barred_flops && time < account->barred_until) return false;
  double device = overhead_of(rates, bytes) + flops * rates->per_flop + (is_crowded ? rates->crowding : 0);
  return device < MARGIN * flops * rates->host_per_flop;
}

/* Rates are of a quiet moment. Others may have come to share the device or the cores since. */
void settle(Account *account, const Timing *call, double time) {
  /* Copies that waited for cores have held up the program's threads too, and its next call pays for that. */
  double harm = fmax(0, call->device - call->kernels - 2 * overhead_of(&account->rates, call->bytes));
  double loss = call->device + harm - call->flops * account->rates.host_per_flop;
  account->debt = fmax(0, account->debt + fmin(loss, MOST_LOSS));
  if (account->debt < MOST_DEBT) return;
  account->debt = 0;
  account->barred_flops = 2 * call->flops;
  account->barred_until = time + BAR_PER_LOSS * MOST_DEBT * fmax(1, loss / MOST_LOSS);
}
