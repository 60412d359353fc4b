#pragma once

// The stores that outlast a process. Each is an index, and some files of blocks that it may share with its successor.
//
// Several processes can use one folder, and take no lock, since none works under Gramine. No block changes once an
// index names it, and whoever has a store open reads on through its descriptors. So the worst that a race can do is to
// cost somebody a load.

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/kept/store_label.hpp"
#include "core/scratch/scratch_file.hpp"

namespace duckseal {

struct KeptStore {
  std::shared_ptr<ScratchFile> file;
  std::string note;
};

class StoreFolder {
 public:
  /// `on_damage`, which may be empty, is called by the first read of a store that fails.
  StoreFolder(std::string path, std::function<void()> on_damage)
      : path_(std::move(path)), on_damage_(std::move(on_damage)) {}

  const std::string& Path() const { return path_; }
  void Create() const;

  /// By subject: the revisions that there is a store of, the latest first.
  std::map<std::string, std::vector<uint64_t>> Revisions() const;
  /// Nothing, unless it is whole and was finished with that key.
  std::optional<KeptStore> Open(const std::string& subject, uint64_t revision, const Secret& key);
  /// For a draft, whose blocks are all in kept files. It takes the place of the subject's earlier stores.
  KeptStore Add(const StoreLabel& label, const Secret& key, ScratchFile::Pieces pieces, uint64_t size,
                std::string note);

  /// Also the files of blocks that no store has, unless their builder is at work.
  void Remove(const std::function<bool(const StoreLabel&)>& must_go);
  void RemovePurged(const std::string& dataset_id, const std::map<std::string, uint64_t>& purges);
  /// Removes stores that this process has not open, the oldest first, until the rest take at most `size`. Returns what
  /// the rest take.
  uint64_t TrimTo(uint64_t size);
  /// Of all its stores.
  uint64_t Size() const;

 private:
  /// By the names of the files. A file without a label has none, and one that cannot be read now is left out.
  using Labels = std::map<std::string, std::optional<StoreLabel>>;

  std::vector<std::string> NamesEndingIn(std::string_view suffix) const;
  Labels LabelsOf(std::string_view suffix) const;
  void Unlink(const std::string& name) const;
  KeptStore NoteOpen(const std::string& name, ScratchFile::Pieces pieces, uint64_t size, std::string note);
  bool IsOpen(const std::string& name) const;

  const std::string path_;
  const std::function<void()> on_damage_;
  mutable std::mutex mutex_;
  std::map<std::string, std::weak_ptr<ScratchFile>> open_;
};

constexpr std::string_view kBlocksSuffix = ".blocks";
/// A builder renews the time in its label several times as often.
constexpr int64_t kSecondsUntilAbandoned = 60;

}  // namespace duckseal
