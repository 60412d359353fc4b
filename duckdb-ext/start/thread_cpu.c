/* DuckDB asks for the current CPU several times per vector, only to spread its counters. Gramine cannot know the CPU,
   so it draws a random one on each call, which under gramine-direct is a host system call. The manifest preloads this
   in its place: each thread keeps one number. */

#include <stdatomic.h>

static atomic_int threads_seen;
static _Thread_local int own_number __attribute__((tls_model("initial-exec"))) = -1;

__attribute__((visibility("default"))) int sched_getcpu(void) {
  enum { kMostCpus = 1024 };
  if (own_number < 0) own_number = (int)((unsigned)atomic_fetch_add(&threads_seen, 1) % kMostCpus);
  return own_number;
}
