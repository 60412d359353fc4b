#pragma once

// The list of files on a scratch disk: a line for each, of words. docs/reference/formats.md describes it.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/base/bytes.hpp"

namespace duckseal::guest {

struct ListedFile {
  std::string folder;
  std::string name;
  uint64_t size = 0;
  /// The disk's chunks, by their numbers in the file.
  std::map<uint64_t, uint64_t> chunks;
};

std::string FileTable(const std::vector<ListedFile>& files);
/// The text is the host's. It gives no file at all unless every name is plain, and no name or chunk is there twice.
std::vector<ListedFile> ParseFileTable(Bytes text, const std::function<bool(uint64_t chunk)>& is_on_disk);

}  // namespace duckseal::guest
