#include "guest/scratch_files.hpp"

#include <algorithm>
#include <cerrno>

#include "guest/file_table.hpp"

namespace duckseal::guest {
namespace {

constexpr uint64_t kChunkSize = ScratchDisk::kChunkSize;

}  // namespace

DiskFile::~DiskFile() {
  for (const auto& [number, chunk] : chunks_) disk_.Free(chunk);
}

uint64_t DiskFile::Size() {
  const std::lock_guard lock(mutex_);
  return size_;
}

DiskFile::Chunks DiskFile::ItsChunks() {
  const std::lock_guard lock(mutex_);
  return chunks_;
}

std::optional<uint64_t> DiskFile::ChunkAt(uint64_t offset, bool may_add) {
  const std::lock_guard lock(mutex_);
  if (const auto found = chunks_.find(offset / kChunkSize); found != chunks_.end()) return found->second;
  const std::optional<uint64_t> added = may_add ? disk_.Take() : std::nullopt;
  if (added) chunks_[offset / kChunkSize] = *added;
  return added;
}

std::string DiskFile::Read(uint64_t offset, uint64_t size) {
  const uint64_t end = Size();
  std::string bytes(std::min(size, end - std::min(offset, end)), '\0');
  for (size_t done = 0; done < bytes.size();) {
    const uint64_t within = (offset + done) % kChunkSize;
    const size_t part = std::min(bytes.size() - done, kChunkSize - within);
    const std::optional<uint64_t> chunk = ChunkAt(offset + done, false);
    if (chunk && !disk_.Read(*chunk, within, bytes.data() + done, part)) throw FileError{EIO};
    done += part;
  }
  return bytes;
}

void DiskFile::Write(uint64_t offset, Bytes bytes) {
  while (!bytes.empty()) {
    const Bytes part = bytes.substr(0, kChunkSize - offset % kChunkSize);
    const std::optional<uint64_t> chunk = ChunkAt(offset, true);
    if (!chunk) throw FileError{ENOSPC};
    if (!disk_.Write(*chunk, offset % kChunkSize, part)) throw FileError{EIO};
    offset += part.size();
    bytes.remove_prefix(part.size());
  }
  const std::lock_guard lock(mutex_);
  size_ = std::max(size_, offset);
}

ScratchFiles::ScratchFiles(Descriptor device) : disk_(std::move(device)), root_(NewNode(nullptr)) {
  LoadTable();
  SaveTable();  // It labels a blank disk.
}

std::shared_ptr<Node> ScratchFiles::NewNode(std::unique_ptr<DiskFile> file) {
  auto node = std::make_shared<Node>();
  node->id = next_id_++;
  node->file = std::move(file);
  return node;
}

void ScratchFiles::LoadTable() {
  std::set<uint64_t> in_use;
  for (ListedFile& listed : ParseFileTable(disk_.LoadTable(), [&](uint64_t chunk) { return disk_.Has(chunk); })) {
    for (const auto& [number, chunk] : listed.chunks) in_use.insert(chunk);
    std::shared_ptr<Node>& folder = root_->children[listed.folder];
    if (!folder) folder = NewNode(nullptr);
    const auto node = NewNode(std::make_unique<DiskFile>(disk_, listed.size, std::move(listed.chunks)));
    node->was_synced = true;
    folder->children[listed.name] = node;
  }
  disk_.Reserve(in_use);
}

/// Stores are in folders just below the root.
void ScratchFiles::SaveTable() {
  std::vector<ListedFile> files;
  for (const auto& [folder_name, folder] : root_->children) {
    for (const auto& [name, node] : folder->children) {
      if (node->was_synced) files.push_back({folder_name, name, node->file->Size(), node->file->ItsChunks()});
    }
  }
  disk_.SaveTable(FileTable(files));  // If that fails, a later start finds blocks that fail their tags.
}

std::shared_ptr<Node> ScratchFiles::Find(const Node& folder, const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = folder.children.find(name);
  if (found == folder.children.end()) throw FileError{ENOENT};
  return found->second;
}

std::shared_ptr<Node> ScratchFiles::Add(Node& folder, const std::string& name, bool is_folder) {
  auto node = NewNode(is_folder ? nullptr : std::make_unique<DiskFile>(disk_));
  const std::lock_guard lock(mutex_);
  if (!folder.children.emplace(name, node).second) throw FileError{EEXIST};
  return node;
}

void ScratchFiles::Remove(Node& folder, const std::string& name) {
  const std::shared_ptr<Node> node = Find(folder, name);  // Its chunks stay taken until the table is without them.
  const std::lock_guard lock(mutex_);
  if (!node->children.empty()) throw FileError{ENOTEMPTY};
  folder.children.erase(name);
  if (node->was_synced) SaveTable();
}

void ScratchFiles::Rename(Node& folder, const std::string& name, Node& new_folder, const std::string& new_name) {
  const std::shared_ptr<Node> node = Find(folder, name);
  if (!node->file) throw FileError{EPERM};
  const std::lock_guard lock(mutex_);
  folder.children.erase(name);
  const std::shared_ptr<Node> replaced = std::exchange(new_folder.children[new_name], node);
  SaveTable();
}

std::vector<ScratchFiles::Entry> ScratchFiles::List(const Node& folder) {
  const std::lock_guard lock(mutex_);
  std::vector<Entry> entries;
  entries.reserve(folder.children.size());
  for (const auto& [name, node] : folder.children) entries.push_back({node->id, name, !node->file});
  std::sort(entries.begin(), entries.end(), [](const Entry& left, const Entry& right) { return left.id < right.id; });
  return entries;
}

void ScratchFiles::Sync(Node& node) {
  if (!disk_.Sync()) throw FileError{EIO};
  const std::lock_guard lock(mutex_);
  node.was_synced = true;
  SaveTable();
}

}  // namespace duckseal::guest
