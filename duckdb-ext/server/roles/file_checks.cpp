#include "server/roles/file_checks.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/dataset/stored_files.hpp"

namespace duckseal::roles {

std::string ProblemWith(const UnreadableFile& file) {
  return "the server cannot read the file " + Quoted(file.path) + " of table " + Quoted(file.table) + ": " +
         file.problem;
}

/// Spares each file the wait for a bucket.
void FileChecks::Announce(const std::vector<File>& files) const try {
  std::vector<std::string> places;
  places.reserve(files.size());
  for (const File& file : files) {
    places.push_back(Datasets::PathsOf(folder_, catalog_.tables.at(file.table), file.path)[0]);
  }
  ExpectListed(places);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): opening each file reports it
}

std::optional<UnreadableFile> FileChecks::Try(const std::string& table, const std::string& path, Span span) const {
  return TryReading(state_, Datasets::FileUrl(catalog_, edition_, table, path), span);
}

void FileChecks::Open(const std::vector<File>& files) const {
  Announce(files);
  for (const File& file : files) Try(file.table, file.path, {});
}

std::optional<UnreadableFile> FileChecks::FirstUnreadable(const std::vector<File>& files) const {
  Announce(files);
  for (const File& file : files) {
    if (auto unreadable = Try(file.table, file.path, {})) return unreadable;
  }
  return std::nullopt;
}

std::optional<UnreadableFile> FileChecks::Repeat(const std::string& table) const {
  while (const auto noted = state_.unreadable.FirstOf(catalog_, table)) {
    if (auto unreadable = Try(table, noted->path, noted->span)) return unreadable;
    state_.unreadable.Forget(state_.datasets.Locate(Datasets::FileUrl(catalog_, edition_, table, noted->path)));
  }
  return std::nullopt;
}

void FileChecks::RepeatAll() const {
  for (const auto& table : catalog_.tables) Repeat(table.first);
}

}  // namespace duckseal::roles
