#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace duckseal::postgres {

/// What the translator has to know of the functions of typing/meanings.hpp.
struct Vocabulary {
  /// The functions and operators whose meaning depends on the types of their arguments.
  std::set<std::string> typed;
  /// Those that give rows, and the names of their columns.
  std::map<std::string, std::vector<std::string>> giving_rows;
};

}  // namespace duckseal::postgres
