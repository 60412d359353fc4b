#pragma once

#include <cstdint>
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

/// An owner's SQL keeps DuckDB's whole rows, which are structs, and DuckDB's scope of aliases. It also keeps a `*` as
/// it is where PostgreSQL's order would take a refusal or a further wildcard, since the owner's side follows each
/// wildcard.
enum class Author : uint8_t { kAnalyst, kOwner };

}  // namespace duckseal::postgres
