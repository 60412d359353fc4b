#pragma once

// The spill folder's files. Their names and places are in the guest's memory, and their contents on the scratch disk.
// Those that were synced are also listed on the disk, so that stores outlast a restart. The host can forge that list,
// which gives it what it has with a spill folder of its own: any bytes under any name.

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "guest/scratch_disk.hpp"

namespace duckseal::guest {

/// A request fails with this `errno`.
struct FileError {
  int number;
};

/// Its chunks are free once it has no name and nobody has it open.
class DiskFile {
 public:
  /// The disk's chunks, by their numbers in the file.
  using Chunks = std::map<uint64_t, uint64_t>;

  explicit DiskFile(ScratchDisk& disk, uint64_t size = 0, Chunks chunks = {})
      : disk_(disk), size_(size), chunks_(std::move(chunks)) {}
  ~DiskFile();
  DiskFile(const DiskFile&) = delete;
  DiskFile& operator=(const DiskFile&) = delete;

  uint64_t Size();
  Chunks ItsChunks();
  std::string Read(uint64_t offset, uint64_t size);
  void Write(uint64_t offset, Bytes bytes);

 private:
  std::optional<uint64_t> ChunkAt(uint64_t offset, bool may_add);

  ScratchDisk& disk_;
  std::mutex mutex_;
  uint64_t size_;
  Chunks chunks_;
};

struct Node {
  /// It is never used again.
  uint64_t id = 0;
  /// Null for a folder.
  std::unique_ptr<DiskFile> file;
  /// Only ScratchFiles touches these two.
  std::map<std::string, std::shared_ptr<Node>> children;
  bool was_synced = false;
};

/// Any thread may use it.
class ScratchFiles {
 public:
  struct Entry {
    uint64_t id;
    std::string name;
    bool is_folder;
  };

  static constexpr uint64_t kRootId = 1;

  explicit ScratchFiles(Descriptor device);

  ScratchDisk& Disk() { return disk_; }
  std::shared_ptr<Node> Root() const { return root_; }
  std::shared_ptr<Node> Find(const Node& folder, const std::string& name);
  std::shared_ptr<Node> Add(Node& folder, const std::string& name, bool is_folder);
  void Remove(Node& folder, const std::string& name);
  void Rename(Node& folder, const std::string& name, Node& new_folder, const std::string& new_name);
  /// In the order of their ids.
  std::vector<Entry> List(const Node& folder);
  void Sync(Node& node);

 private:
  std::shared_ptr<Node> NewNode(std::unique_ptr<DiskFile> file);
  void LoadTable();
  void SaveTable();

  ScratchDisk disk_;
  std::mutex mutex_;
  std::atomic<uint64_t> next_id_{kRootId};
  const std::shared_ptr<Node> root_;
};

}  // namespace duckseal::guest
