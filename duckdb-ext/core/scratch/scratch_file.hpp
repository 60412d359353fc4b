#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/scratch/scratch_space.hpp"

namespace duckseal {

/// A file whose name and layout are in memory and whose bytes are in ScratchSpaces. Safe for several threads.
class ScratchFile final : public ByteSource {
 public:
  struct Piece {
    std::shared_ptr<ScratchSpace> space;
    ScratchSpace::Block block;
  };
  /// By their offsets in the file. A place on the host is freed when no file has it, and nobody is reading it.
  using Pieces = std::map<uint64_t, std::shared_ptr<const Piece>>;

  /// It writes to the folder's common space.
  explicit ScratchFile(std::string folder) : folder_(std::move(folder)) {}
  /// It writes to `space`, which is null for a file that is only read. `on_damage` may be empty.
  ScratchFile(Pieces pieces, uint64_t size, std::shared_ptr<ScratchSpace> space, std::function<void()> on_damage);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  uint64_t Size() const override;
  /// Reading what was never written is an error.
  void Read(char* out, uint64_t size, uint64_t offset) override;
  /// Discards the whole of each earlier block that it overlaps. DuckDB overwrites slots, and never patches one.
  void WriteAt(Bytes bytes, uint64_t offset);
  void Truncate(uint64_t size);
  /// Gives up all its bytes, and its share in the host's file, even while it is open. Nobody may write to it any more.
  void Release();
  /// The two share their blocks. The copy writes to `space`, and can be released by itself.
  std::shared_ptr<ScratchFile> Copy(std::shared_ptr<ScratchSpace> space = nullptr) const;
  Pieces ItsPieces() const;
  /// How much of the host's disk it takes besides the blocks that it shares with `other`.
  uint64_t BytesNotIn(const ScratchFile& other) const;
  /// Whether a read has failed, of it or of a copy.
  bool IsDamaged() const { return damage_->has_occurred; }

 private:
  struct Damage {
    std::atomic<bool> has_occurred{false};
    std::function<void()> tell;
  };

  std::shared_ptr<const Piece> Store(Bytes bytes);
  void Discard(uint64_t start, uint64_t end);
  void ReadPiece(const Piece& piece, char* out);

  std::string folder_;
  std::shared_ptr<Damage> damage_ = std::make_shared<Damage>();
  mutable std::mutex mutex_;
  std::shared_ptr<ScratchSpace> space_;
  Pieces pieces_;
  uint64_t size_ = 0;
  bool is_released_ = false;
};

/// DuckDB's spill files, by path. The host sees neither their names nor their sizes.
class SpillFiles {
 public:
  std::shared_ptr<ScratchFile> Find(const std::string& path) const;
  std::shared_ptr<ScratchFile> FindOrCreate(const std::string& path, const std::string& host_folder);
  bool Remove(const std::string& path);
  std::vector<std::string> NamesIn(std::string folder) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<ScratchFile>> files_;
};

}  // namespace duckseal
