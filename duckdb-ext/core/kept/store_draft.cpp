#include "core/kept/store_draft.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/amounts.hpp"
#include "core/base/host_clock.hpp"
#include "core/crypto/encoding.hpp"
#include "core/kept/store_index.hpp"

namespace duckseal {
namespace {

struct Part {
  /// Of the blocks that the store still has, and up to the last of them.
  uint64_t used = 0;
  uint64_t size = 0;
};

std::map<ScratchSpace*, Part> PartsOf(const ScratchFile::Pieces& pieces) {
  std::map<ScratchSpace*, Part> parts;
  for (const auto& [offset, piece] : pieces) {
    Part& part = parts[piece->space.get()];
    part.used += piece->block.size;
    part.size = std::max(part.size, piece->block.host_offset + piece->block.size);
  }
  return parts;
}

/// By opening it, since Gramine remembers what it has seen.
bool IsOnDisk(const ScratchSpace& space) {
  const int descriptor = open(space.Path().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor >= 0) close(descriptor);
  return descriptor >= 0;
}

}  // namespace

NoRoomForStore::NoRoomForStore(uint64_t size, uint64_t others, uint64_t limit)
    : Error("its store needs " + InMib(size) + " or more, and there is room for " +
            std::to_string(Beyond(limit, others) >> 20U) +
            " MiB. Free some disk space, or have the operator raise store_limit"),
      lacking(Beyond(size + others, limit)) {}

StoreDraft::StoreDraft(StoreFolder& folder, StoreLabel label, const ScratchFile* earlier, uint64_t limit)
    : folder_(folder), label_(std::move(label)), limit_(limit), others_(folder.Size()) {
  label_.time = HostSeconds();
  const std::string path = folder_.Path() + "/" + Hex(RandomBytes(16)) + std::string(kBlocksSuffix);
  space_ = std::make_shared<ScratchSpace>(path, Bytes(label_.Serialize()));
  file_ = earlier != nullptr ? earlier->Copy(space_)
                             : std::make_shared<ScratchFile>(ScratchFile::Pieces(), 0, space_, nullptr);
}

void StoreDraft::RequireRoom(uint64_t size) {
  const auto fits = [&] { return size <= limit_ && others_ <= limit_ - size; };
  if (!fits() && size <= limit_) others_ = folder_.TrimTo(limit_ - size);
  if (!fits()) throw NoRoomForStore(size, others_, limit_);
}

void StoreDraft::Tend(double done) {
  // Before this, the part that is done says too little of the rest.
  constexpr double kEnoughToJudge = 0.1;
  const uint64_t written = space_->BytesWritten();
  RequireRoom(done < kEnoughToJudge ? written : static_cast<uint64_t>(static_cast<double>(written) / done));
  const int64_t now = HostSeconds();
  if (std::abs(now - label_.time) < kSecondsUntilAbandoned / 10) return;
  label_.time = now;
  space_->RewriteHead(label_.Serialize());
}

/// Takes over the blocks of each earlier file that is gone, mostly unused, or no larger than the new one. So a store
/// has few files, wastes at most half of them, and copies each block only a few times in its life.
void StoreDraft::Gather(ScratchFile::Pieces& pieces) {
  std::multimap<uint64_t, std::pair<ScratchSpace*, Part>> smallest_first;
  for (const auto& part : PartsOf(pieces)) {
    if (part.first != space_.get()) smallest_first.emplace(part.second.used, part);
  }
  for (const auto& [used, entry] : smallest_first) {
    const auto& [space, part] = entry;
    if (used > space_->BytesWritten() && used >= part.size / 2 && IsOnDisk(*space)) continue;
    for (auto& [offset, piece] : pieces) {
      if (piece->space.get() != space) continue;
      Secret plain(piece->block.size);
      file_->Read(plain.Data(), plain.Size(), offset);
      piece = std::make_shared<const ScratchFile::Piece>(ScratchFile::Piece{space_, space_->Write(plain.Reveal())});
      Tend(0);
    }
  }
}

KeptStore StoreDraft::Finish(const Secret& key, std::string note) {
  ScratchFile::Pieces pieces = file_->ItsPieces();
  Gather(pieces);
  Tend(0);
  StoreLabel finished = label_;
  for (const auto& [space, part] : PartsOf(pieces)) finished.parts[NameOf(*space)] = part.size;
  space_->Keep();
  finished.time = HostSeconds();
  KeptStore store;
  try {
    store = folder_.Add(finished, key, std::move(pieces), file_->Size(), std::move(note));
  } catch (const std::exception&) {
    unlink(space_->Path().c_str());
    throw;
  }
  label_.time = 0;
  space_->RewriteHead(label_.Serialize());
  folder_.Remove(
      [&](const StoreLabel& other) { return other.subject == label_.subject && other.revision < label_.revision; });
  return store;
}

}  // namespace duckseal
