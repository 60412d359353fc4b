#include "guest/file_table.hpp"

#include <set>

#include "core/base/text.hpp"

namespace duckseal::guest {
namespace {

constexpr size_t kMostFiles = 100'000;
constexpr size_t kLongestName = 255;
constexpr uint64_t kLargestNumber = uint64_t{1} << 50U;

std::string Name(Bytes word) {
  const bool is_plain = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") == Bytes::npos;
  if (!is_plain || word.empty() || word.size() > kLongestName || word[0] == '.') throw Error("that is no name");
  return std::string(word);
}

uint64_t Number(Bytes word) {
  const std::optional<uint64_t> number = ParseUnsigned(word);
  if (!number || *number > kLargestNumber) throw Error("that is no number");
  return *number;
}

/// Removes it from `text`, with the character that ends it.
Bytes Next(Bytes& text, char ending) {
  const size_t end = text.find(ending);
  if (end == Bytes::npos) throw Error("the table is cut short");
  const Bytes first = text.substr(0, end);
  text.remove_prefix(end + 1);
  return first;
}

}  // namespace

std::string FileTable(const std::vector<ListedFile>& files) {
  std::string text;
  for (const ListedFile& file : files) {
    text += file.folder + " " + file.name + " " + std::to_string(file.size) + " ";
    for (const auto& [number, chunk] : file.chunks) text += std::to_string(number) + ":" + std::to_string(chunk) + " ";
    text += "\n";
  }
  return text;
}

std::vector<ListedFile> ParseFileTable(Bytes text, const std::function<bool(uint64_t chunk)>& is_on_disk) try {
  std::vector<ListedFile> files;
  std::set<std::string> paths;
  std::set<uint64_t> in_use;
  while (!text.empty()) {
    Bytes line = Next(text, '\n');
    ListedFile file{Name(Next(line, ' ')), Name(Next(line, ' ')), Number(Next(line, ' ')), {}};
    if (files.size() == kMostFiles || !paths.insert(file.folder + "/" + file.name).second) return {};
    while (!line.empty()) {
      const uint64_t number = Number(Next(line, ':'));
      const uint64_t chunk = Number(Next(line, ' '));
      if (!is_on_disk(chunk) || !in_use.insert(chunk).second || !file.chunks.emplace(number, chunk).second) return {};
    }
    files.push_back(std::move(file));
  }
  return files;
} catch (const Error&) {
  return {};
}

}  // namespace duckseal::guest
