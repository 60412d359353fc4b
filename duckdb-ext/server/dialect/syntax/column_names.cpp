#include "server/dialect/syntax/column_names.hpp"

#include <map>

#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

constexpr const char* kMark = " (duplicate ";

}  // namespace

std::vector<std::string> WithDuplicatesMarked(std::vector<std::string> names) {
  std::map<std::string, size_t> seen;
  for (std::string& name : names) {
    if (const size_t earlier = seen[name]++; earlier > 0) name += kMark + std::to_string(earlier) + ")";
  }
  return names;
}

std::string WithoutDuplicateMark(std::string name) {
  if (const size_t mark = name.rfind(kMark); mark != std::string::npos && name.back() == ')') name.resize(mark);
  return name;
}

std::string AliasWithColumns(const std::string& alias, const std::vector<std::string>& columns) {
  std::string list;
  for (const std::string& column : columns) list += (list.empty() ? "" : ", ") + SqlName(column);
  return SqlName(alias) + "(" + list + ")";
}

}  // namespace duckseal::postgres
