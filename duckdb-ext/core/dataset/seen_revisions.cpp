#include "core/dataset/seen_revisions.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/base/error.hpp"
#include "core/base/host_file.hpp"
#include "core/base/lasting_name.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"

namespace duckseal {
namespace {

namespace fs = std::filesystem;

std::string ShortHash(Bytes text) { return Hex(Sha256(text)).substr(0, 32); }

/// A host may turn a folder into a link, and a user may reach one folder by several paths. So both names count.
std::set<std::string> NamesOf(const std::string& location, const std::string& endpoints) {
  const size_t scheme_end = location.find("://");
  if (scheme_end != std::string::npos) {
    std::string name = location;
    for (const std::string_view line : Split(endpoints, '\n')) {
      if (StartsWith(line, location.substr(0, scheme_end) + "=")) name += "\n" + std::string(line);
    }
    return {name};
  }
  const fs::path path = fs::absolute(location) / "";
  std::error_code failure;
  const fs::path real = fs::weakly_canonical(path, failure);
  return {path.lexically_normal(), ((failure ? path : real) / "").lexically_normal()};
}

constexpr const char* kWhatToDo =
    ". Put the latest copy in its place. To accept this one, pin it with --digest, or run `duckseal forget` on it";

}  // namespace

SeenRevisions::SeenRevisions(const Store& store, const std::string& location) {
  if (store.folder.empty()) return;
  for (const std::string& name : NamesOf(location, store.endpoints)) {
    const std::string& folder = folders_.emplace_back(store.folder + "/" + ShortHash(name));
    std::error_code never_seen;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, never_seen)) {
      const std::string file = entry.path().filename();
      const auto parts = Split(file, '-');
      const auto revision = parts.size() == 3 ? ParseUnsigned(parts[1]) : std::nullopt;
      if (revision) marks_.push_back({entry.path(), {std::string(parts[0]), *revision, std::string(parts[2])}});
    }
  }
}

uint64_t SeenRevisions::Highest(const std::string& dataset_id) const {
  uint64_t highest = 0;
  for (const Stored& stored : marks_) {
    if (stored.mark.dataset_id == ShortHash(dataset_id)) highest = std::max(highest, stored.mark.revision);
  }
  return highest;
}

void SeenRevisions::Check(const Mark& found) const {
  const std::string id = ShortHash(found.dataset_id);
  const std::string is_at = "revision " + std::to_string(found.revision) + ", with the digest " + found.digest;
  const auto any = [&](const auto& holds) {
    return std::any_of(marks_.begin(), marks_.end(), [&](const Stored& stored) { return holds(stored.mark); });
  };
  if (IsKnown() && !any([&](const Mark& seen) { return seen.dataset_id == id; })) {
    throw Error("it is of another dataset than the one that was seen here before. It is at " + is_at + kWhatToDo);
  }
  if (const uint64_t highest = Highest(found.dataset_id); found.revision < highest) {
    throw Error("the dataset was rolled back. Revision " + std::to_string(highest) +
                " was seen here before, and this is " + is_at + kWhatToDo);
  }
  const auto is_twin = [&](const Mark& seen) {
    return seen.dataset_id == id && seen.revision == found.revision && seen.digest != found.digest;
  };
  if (found.revision > 0 && any(is_twin)) {
    throw Error("it is " + is_at + ", and another revision of that number was seen here before" + kWhatToDo);
  }
}

bool SeenRevisions::Remember(const Mark& found) const try {
  if (found.revision < Highest(found.dataset_id)) return true;
  // The name says it all, so that no lock is needed: each process removes only the marks that it has outdated.
  const std::string name = ShortHash(found.dataset_id) + "-" + std::to_string(found.revision) + "-" + found.digest;
  for (const std::string& folder : folders_) {
    if (fs::exists(folder + "/" + name)) continue;
    fs::create_directories(folder);
    const HostFile mark(folder + "/" + name, O_WRONLY | O_CREAT, 0600);
    SyncName(mark.Path());
  }
  for (const Stored& stored : marks_) {
    if (!EndsWith(stored.path, "/" + name)) fs::remove(stored.path);
  }
  return true;
} catch (const fs::filesystem_error&) {
  return false;
} catch (const Error&) {
  return false;
}

void SeenRevisions::Forget() const {
  for (const Stored& stored : marks_) fs::remove(stored.path);
}

}  // namespace duckseal
