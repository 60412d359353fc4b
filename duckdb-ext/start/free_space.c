/* Gramine answers statfs with the same figures for every disk, and DuckDB would limit its spilling to 90% of those. The
   manifest preloads this in its place. It answers from the note that the launcher keeps in the spill folder, which
   duckseal/deploy/free_space.py describes. Without a recent note it fails, and the only limit is then the disk's own.

   The note is the host's word. It can make spilling fail sooner or later, as the host can by filling the disk. */

#define _GNU_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

/* With 18 digits, no sum or multiple that a caller forms can overflow. */
enum { kDigits = 18, kFieldSize = kDigits + 1, kNoteSize = 2 * kFieldSize, kSecondsOfValidity = 60 };

static bool ParseField(const char* field, int64_t* number) {
  *number = 0;
  for (int i = 0; i < kDigits; i++) {
    if (field[i] < '0' || field[i] > '9') return false;
    *number = *number * 10 + (field[i] - '0');
  }
  return field[kDigits] == '\n';
}

static bool ReadNote(const char* folder, int64_t* free_bytes) {
  char path[PATH_MAX];
  const int length = snprintf(path, sizeof path, "%s/.duckseal-free-space", folder);
  if (length < 0 || (size_t)length >= sizeof path) return false;
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  char note[kNoteSize + 1];
  const ssize_t size = read(descriptor, note, sizeof note);
  close(descriptor);

  int64_t written_at = 0;
  if (size != kNoteSize || !ParseField(note, &written_at) || !ParseField(note + kFieldSize, free_bytes)) return false;
  const int64_t age = time(NULL) - written_at;
  return age >= -kSecondsOfValidity && age <= kSecondsOfValidity;
}

__attribute__((visibility("default"))) int statvfs(const char* path, struct statvfs* answer) {
  int64_t free_bytes = 0;
  if (!ReadNote(path, &free_bytes)) {
    errno = ENOSYS;
    return -1;
  }
  const fsblkcnt_t blocks = (fsblkcnt_t)free_bytes;
  *answer = (struct statvfs){.f_bsize = 1, .f_frsize = 1, .f_blocks = blocks, .f_bfree = blocks, .f_bavail = blocks};
  return 0;
}
