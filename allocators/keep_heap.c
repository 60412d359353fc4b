/* DuckDB calls malloc_trim whenever a thread goes idle, and the next query faults all that memory in again. No setting
   of glibc's turns the call off, so the glibc profile preloads this in its place. */

#include <stddef.h>

__attribute__((visibility("default"))) int malloc_trim(size_t pad) {
  (void)pad;
  return 0;
}
