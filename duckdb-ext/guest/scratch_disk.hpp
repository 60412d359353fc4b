#pragma once

#include <mutex>
#include <set>
#include <string>

#include "guest/system.hpp"

namespace duckseal::guest {

/// A raw disk of the host's, in chunks. It gets only what the server would write to a spill folder, which is encrypted,
/// and the kernel mounts nothing from it. Any thread may use it.
class ScratchDisk {
 public:
  static constexpr uint64_t kChunkSize = uint64_t{4} << 20U;

  /// Waits a little for a disk that is blank or was a scratch disk before, and touches no other.
  static Descriptor Find();
  explicit ScratchDisk(Descriptor device);

  /// The text that `SaveTable` last stored, as the host has it now.
  std::string LoadTable() const;
  /// Returns false if the disk fails. One that is too large is stored as empty.
  bool SaveTable(Bytes table) const;
  /// Call it once, before `Take`. All chunks but these are free.
  void Reserve(const std::set<uint64_t>& chunks);

  bool Has(uint64_t chunk) const { return chunk >= kTableChunks && chunk < end_; }
  /// Nothing if the disk is full.
  std::optional<uint64_t> Take();
  void Free(uint64_t chunk);
  uint64_t Chunks() const { return end_ - kTableChunks; }
  uint64_t FreeChunks();

  bool Read(uint64_t chunk, uint64_t offset, char* out, size_t size) const;
  bool Write(uint64_t chunk, uint64_t offset, Bytes bytes) const;
  bool Sync() const;

 private:
  static constexpr uint64_t kTableChunks = 4;

  void Discard(uint64_t first_chunk, uint64_t count) const;

  const Descriptor device_;
  const uint64_t end_;
  std::mutex mutex_;
  /// All from this one on are free, and so are these below it.
  uint64_t unused_from_ = kTableChunks;
  std::set<uint64_t> freed_;
};

}  // namespace duckseal::guest
