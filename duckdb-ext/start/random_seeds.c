/* DuckDB seeds a generator whenever it prepares a filter, which some joins do for every vector. Each seed is a call of
   `syscall(SYS_getrandom, &seed, 8, 0)`, and under gramine-direct a host system call. The manifest preloads this in its
   place: a thread fetches 32 seeds in one call, and hands out each of them once.

   Every other call is passed on as it is. OpenSSL does not come here for its entropy, since it calls `getentropy`. A
   child process would repeat its parent's seeds, but the manifest allows none. */

#define _GNU_SOURCE

#include <dlfcn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef long Syscall(long number, ...);

/* 256 bytes are the most that `getrandom` always delivers whole. */
enum { kSeedsInBatch = 32, kMostArguments = 6 };

static _Thread_local struct {
  uint64_t seeds[kSeedsInBatch];
  int left;
} batch __attribute__((tls_model("initial-exec")));

static bool TakeSeed(void* out) {
  if (batch.left == 0) {
    if (getrandom(batch.seeds, sizeof batch.seeds, 0) != (ssize_t)sizeof batch.seeds) return false;
    batch.left = kSeedsInBatch;
  }
  uint64_t* const seed = &batch.seeds[--batch.left];
  memcpy(out, seed, sizeof *seed);
  *seed = 0;
  return true;
}

/* Found on first use, since an allocator makes system calls before any constructor has run. */
static Syscall* NextSyscall(void) {
  static Syscall* _Atomic next;
  if (next == NULL) next = (Syscall*)dlsym(RTLD_NEXT, "syscall");
  return next;
}

__attribute__((visibility("default"))) long syscall(long number, ...) {
  /* Like glibc's own, it takes all six arguments, however many were given. */
  long arguments[kMostArguments];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < kMostArguments; i++) arguments[i] = va_arg(list, long);
  va_end(list);

  const bool is_seed = number == SYS_getrandom && arguments[1] == sizeof(uint64_t) && (unsigned)arguments[2] == 0;
  if (is_seed && TakeSeed((void*)arguments[0])) return sizeof(uint64_t);
  return NextSyscall()(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}
