#include "core/scratch/scratch_file.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace duckseal {
namespace {

/// The size of DuckDB's buffers. A read decrypts whole blocks, so larger ones would make small reads slow.
constexpr uint64_t kLargestBlock = uint64_t{256} << 10U;

/// The process has one space for each folder, for as long as some file has bytes in it.
std::shared_ptr<ScratchSpace> SpaceIn(const std::string& folder) {
  static std::mutex mutex;
  static auto& spaces = *new std::map<std::string, std::weak_ptr<ScratchSpace>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<ScratchSpace> space = spaces[folder].lock();
  if (!space) spaces[folder] = space = std::make_shared<ScratchSpace>(folder);
  return space;
}

}  // namespace

ScratchFile::ScratchFile(Pieces pieces, uint64_t size, std::shared_ptr<ScratchSpace> space,
                         std::function<void()> on_damage)
    : space_(std::move(space)), pieces_(std::move(pieces)), size_(size) {
  damage_->tell = std::move(on_damage);
}

uint64_t ScratchFile::Size() const {
  const std::lock_guard lock(mutex_);
  return size_;
}

void ScratchFile::Discard(uint64_t start, uint64_t end) {
  auto piece = pieces_.lower_bound(start);
  if (piece != pieces_.begin() && std::prev(piece)->first + std::prev(piece)->second->block.size > start) --piece;
  while (piece != pieces_.end() && piece->first < end) piece = pieces_.erase(piece);
}

std::shared_ptr<const ScratchFile::Piece> ScratchFile::Store(Bytes bytes) {
  const auto free = [](const Piece* piece) {
    piece->space->Free(piece->block);
    delete piece;
  };
  return {new Piece{space_, space_->Write(bytes)}, free};
}

void ScratchFile::WriteAt(Bytes bytes, uint64_t offset) {
  std::unique_lock lock(mutex_);
  if (!space_ && folder_.empty()) throw Error("it can only be read");
  if (!space_) space_ = SpaceIn(folder_);
  Discard(offset, offset + bytes.size());
  for (uint64_t done = 0; done < bytes.size(); done += kLargestBlock) {
    lock.unlock();
    const auto piece = Store(bytes.substr(done, kLargestBlock));
    lock.lock();
    pieces_[offset + done] = piece;
    size_ = std::max(size_, offset + done + piece->block.size);
  }
}

void ScratchFile::ReadPiece(const Piece& piece, char* out) try {
  piece.space->Read(piece.block, out);
} catch (const Error&) {
  if (!damage_->has_occurred.exchange(true) && damage_->tell) damage_->tell();
  throw;
}

void ScratchFile::Read(char* out, uint64_t size, uint64_t offset) {
  for (uint64_t done = 0; done < size;) {
    std::unique_lock lock(mutex_);
    if (is_released_) throw Error("it has been removed. Run the query again in a new transaction");
    auto found = pieces_.upper_bound(offset + done);
    if (found == pieces_.begin() || (--found, found->first + found->second->block.size <= offset + done)) {
      throw Error("a scratch file was read where nothing was written");
    }
    const std::shared_ptr<const Piece> piece = found->second;
    const uint64_t skip = offset + done - found->first;
    lock.unlock();
    const uint64_t take = std::min(piece->block.size - skip, size - done);
    if (take == piece->block.size) {
      ReadPiece(*piece, out + done);
    } else {
      std::string whole(piece->block.size, '\0');
      ReadPiece(*piece, whole.data());
      whole.copy(out + done, take, skip);
    }
    done += take;
  }
}

void ScratchFile::Truncate(uint64_t size) {
  const std::lock_guard lock(mutex_);
  Discard(size, UINT64_MAX);
  size_ = size;
}

void ScratchFile::Release() {
  const std::lock_guard lock(mutex_);
  pieces_.clear();
  space_.reset();
  is_released_ = true;
}

std::shared_ptr<ScratchFile> ScratchFile::Copy(std::shared_ptr<ScratchSpace> space) const {
  auto copy = std::make_shared<ScratchFile>(ItsPieces(), Size(), std::move(space), nullptr);
  copy->damage_ = damage_;
  return copy;
}

ScratchFile::Pieces ScratchFile::ItsPieces() const {
  const std::lock_guard lock(mutex_);
  return pieces_;
}

uint64_t ScratchFile::BytesNotIn(const ScratchFile& other) const {
  if (&other == this) return 0;
  const std::scoped_lock lock(mutex_, other.mutex_);
  uint64_t bytes = 0;
  auto theirs = other.pieces_.begin();
  for (const auto& [offset, piece] : pieces_) {
    while (theirs != other.pieces_.end() && theirs->first < offset) ++theirs;
    if (theirs == other.pieces_.end() || theirs->second->block.tag != piece->block.tag) bytes += piece->block.size;
  }
  return bytes;
}

std::shared_ptr<ScratchFile> SpillFiles::Find(const std::string& path) const {
  const std::lock_guard lock(mutex_);
  const auto found = files_.find(path);
  return found == files_.end() ? nullptr : found->second;
}

std::shared_ptr<ScratchFile> SpillFiles::FindOrCreate(const std::string& path, const std::string& host_folder) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<ScratchFile>& file = files_[path];
  if (!file) file = std::make_shared<ScratchFile>(host_folder);
  return file;
}

bool SpillFiles::Remove(const std::string& path) {
  const std::shared_ptr<ScratchFile> file = Find(path);  // Freed after the lock is released.
  const std::lock_guard lock(mutex_);
  return files_.erase(path) > 0;
}

std::vector<std::string> SpillFiles::NamesIn(std::string folder) const {
  if (!EndsWith(folder, "/")) folder += '/';
  std::vector<std::string> names;
  const std::lock_guard lock(mutex_);
  for (auto file = files_.lower_bound(folder); file != files_.end() && StartsWith(file->first, folder); ++file) {
    if (file->first.find('/', folder.size()) == std::string::npos) names.push_back(file->first.substr(folder.size()));
  }
  return names;
}

}  // namespace duckseal
