#include "core/kept/store_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <set>

#include "core/base/host_clock.hpp"
#include "core/base/lasting_name.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/kept/store_index.hpp"

namespace duckseal {
namespace {

constexpr std::string_view kIndexSuffix = ".store";
/// Enough for a store of 4 TiB.
constexpr uint64_t kLargestIndex = uint64_t{1} << 30U;

std::string IndexName(const std::string& subject, uint64_t revision) {
  return subject + "-" + std::to_string(revision) + std::string(kIndexSuffix);
}

template <class Labels>
std::map<std::string, uint64_t> PartsOf(const Labels& indexes) {
  std::map<std::string, uint64_t> parts;
  for (const auto& [name, label] : indexes) {
    if (label) parts.insert(label->parts.begin(), label->parts.end());
  }
  return parts;
}

template <class Labels>
uint64_t SizeOf(const Labels& indexes) {
  uint64_t size = 0;
  for (const auto& part : PartsOf(indexes)) size += part.second;
  return size;
}

bool IsBeingWritten(const StoreLabel& blocks) {
  const int64_t now = HostSeconds();
  return blocks.time > now - kSecondsUntilAbandoned && blocks.time < now + kSecondsUntilAbandoned;
}

}  // namespace

void StoreFolder::Create() const {
  std::error_code ignored;  // Opening a file there reports what matters.
  std::filesystem::create_directories(path_, ignored);
}

std::vector<std::string> StoreFolder::NamesEndingIn(std::string_view suffix) const {
  std::vector<std::string> names;
  std::error_code ignored;  // A folder that cannot be listed has nothing to offer.
  for (std::filesystem::directory_iterator entry(path_, ignored), end; entry != end; entry.increment(ignored)) {
    std::string name = entry->path().filename();
    if (EndsWith(name, suffix)) names.push_back(std::move(name));
  }
  return names;
}

StoreFolder::Labels StoreFolder::LabelsOf(std::string_view suffix) const {
  Labels labels;
  for (const std::string& name : NamesEndingIn(suffix)) {
    try {
      labels.emplace(name, StoreLabel::Read(path_ + "/" + name));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it may be sound, and be readable the next time
    }
  }
  return labels;
}

void StoreFolder::Unlink(const std::string& name) const { unlink((path_ + "/" + name).c_str()); }

std::map<std::string, std::vector<uint64_t>> StoreFolder::Revisions() const {
  std::map<std::string, std::vector<uint64_t>> revisions;
  for (const std::string& name : NamesEndingIn(kIndexSuffix)) {
    const auto fields = Split(std::string_view(name).substr(0, name.size() - kIndexSuffix.size()), '-');
    const auto revision = fields.size() == 2 ? ParseUnsigned(fields[1]) : std::nullopt;
    if (revision) revisions[std::string(fields[0])].push_back(*revision);
  }
  for (auto& subject : revisions) std::sort(subject.second.rbegin(), subject.second.rend());
  return revisions;
}

KeptStore StoreFolder::NoteOpen(const std::string& name, ScratchFile::Pieces pieces, uint64_t size, std::string note) {
  KeptStore store{std::make_shared<ScratchFile>(std::move(pieces), size, nullptr, on_damage_), std::move(note)};
  const std::lock_guard lock(mutex_);
  for (auto entry = open_.begin(); entry != open_.end();) {
    entry = entry->second.expired() ? open_.erase(entry) : std::next(entry);
  }
  open_[name] = store.file;
  return store;
}

bool StoreFolder::IsOpen(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(name);
  return found != open_.end() && !found->second.expired();
}

std::optional<KeptStore> StoreFolder::Open(const std::string& subject, uint64_t revision, const Secret& key) try {
  const std::string name = IndexName(subject, revision);
  const std::optional<StoreLabel> label = StoreLabel::Read(path_ + "/" + name);
  if (!label) return std::nullopt;
  const std::string head = label->Serialize();
  const std::string whole = HostFile(path_ + "/" + name, O_RDONLY).ReadWhole(kLargestIndex);
  if (!StartsWith(whole, head)) return std::nullopt;
  StoreIndex index = StoreIndex::Open(Bytes(whole).substr(head.size()), key, head, path_);
  return NoteOpen(name, std::move(index.pieces), index.size, std::move(index.note));
} catch (const Error&) {
  return std::nullopt;
}

KeptStore StoreFolder::Add(const StoreLabel& label, const Secret& key, ScratchFile::Pieces pieces, uint64_t size,
                           std::string note) {
  StoreIndex index{std::move(pieces), size, std::move(note)};
  const std::string head = label.Serialize();
  const std::string name = IndexName(label.subject, label.revision);
  // Until it is renamed it passes for blocks that are being written, and so goes if it is abandoned.
  const std::string unfinished = path_ + "/" + Hex(RandomBytes(16)) + std::string(kBlocksSuffix);
  try {
    HostFile file(unfinished, O_WRONLY | O_CREAT | O_EXCL, 0600, HostFile::Shown::kNameOnly);
    file.Write(head + index.Seal(key, head));
    file.Sync();
  } catch (const Error&) {
    unlink(unfinished.c_str());
    throw;
  }
  // If this fails, the store still serves for as long as it is open.
  if (std::rename(unfinished.c_str(), (path_ + "/" + name).c_str()) != 0) unlink(unfinished.c_str());
  SyncFolder(path_);
  return NoteOpen(name, std::move(index.pieces), size, std::move(index.note));
}

void StoreFolder::Remove(const std::function<bool(const StoreLabel&)>& must_go) {
  // In this order, since a builder writes its index before it says that it is done.
  const Labels blocks = LabelsOf(kBlocksSuffix);
  Labels indexes = LabelsOf(kIndexSuffix);
  for (auto& [name, label] : indexes) {
    if (label && !must_go(*label)) continue;
    Unlink(name);
    label.reset();
  }
  const std::map<std::string, uint64_t> needed = PartsOf(indexes);
  for (const auto& [name, label] : blocks) {
    if (needed.count(name) == 0 && (!label || !IsBeingWritten(*label) || must_go(*label))) Unlink(name);
  }
}

void StoreFolder::RemovePurged(const std::string& dataset_id, const std::map<std::string, uint64_t>& purges) {
  const PurgesByTag latest = ByTag(dataset_id, purges);
  Remove([&](const StoreLabel& label) { return label.IsFromBefore(latest); });
}

uint64_t StoreFolder::Size() const { return SizeOf(LabelsOf(kIndexSuffix)); }

uint64_t StoreFolder::TrimTo(uint64_t size) {
  Labels indexes = LabelsOf(kIndexSuffix);
  std::multimap<int64_t, std::string> unused;
  for (const auto& [name, label] : indexes) {
    if (label && !IsOpen(name)) unused.emplace(label->time, name);
  }
  bool has_removed = false;
  for (auto oldest = unused.begin(); oldest != unused.end() && SizeOf(indexes) > size; ++oldest) {
    Unlink(oldest->second);
    indexes.erase(oldest->second);
    has_removed = true;
  }
  if (has_removed) Remove([](const StoreLabel&) { return false; });
  return SizeOf(indexes);
}

}  // namespace duckseal
