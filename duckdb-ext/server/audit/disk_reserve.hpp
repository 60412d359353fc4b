#pragma once

#include <optional>
#include <string>

#include "core/base/host_file.hpp"

namespace duckseal::audit {

/// Disk space that is taken in advance and given back bit by bit, so that the log outlasts whatever else fills its
/// disk.
///
/// An enclave cannot ask how much is free, and Gramine has no `fallocate`, so the space is a file of filler. It has no
/// name, and so goes with the process.
class DiskReserve {
 public:
  /// Takes 32 MiB, or half of what a smaller disk has.
  explicit DiskReserve(const std::string& folder);

  /// Frees at least `size` bytes, or all that is left. Returns false if nothing was.
  bool GiveBack(uint64_t size);
  /// Takes back some of what was given, if the disk has room again.
  void Refill();

 private:
  bool Grow();
  void ShrinkTo(uint64_t size);

  std::optional<HostFile> file_;
  /// Random, since some file systems compress.
  std::string filler_;
  uint64_t size_ = 0;
  uint64_t wanted_ = 0;
};

}  // namespace duckseal::audit
