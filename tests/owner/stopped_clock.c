// Once the file $STOP_CLOCK exists, every clock of the process stands still, as a host can make an enclave's.
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct timespec last[CLOCK_TAI + 1];

int clock_gettime(clockid_t clock, struct timespec* now) {
  const int is_kept = clock >= 0 && clock <= CLOCK_TAI;
  if (is_kept && last[clock].tv_sec != 0 && access(getenv("STOP_CLOCK"), F_OK) == 0) {
    *now = last[clock];
    return 0;
  }
  const int result = (int)syscall(SYS_clock_gettime, clock, now);
  if (is_kept && result == 0) last[clock] = *now;
  return result;
}
