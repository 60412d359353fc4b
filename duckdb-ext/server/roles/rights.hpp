#pragma once

// What a policy says of one role. docs/reference/formats.md describes how it arrives.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/text.hpp"

namespace duckseal::roles {

struct Access {
  std::set<std::string> tables;
  /// The ids of column keys. Columns under a table's footer key need none.
  std::set<std::string> keys;
};

struct Column {
  std::string name;
  std::string type;

  bool operator==(const Column& other) const { return name == other.name && type == other.type; }
};

/// Of an approved query. Its values are text that casts to its type.
struct Parameter {
  std::string name;
  std::string type;
  /// Empty if there is no such limit.
  std::vector<std::string> choices;
  std::optional<std::string> min;
  std::optional<std::string> max;

  /// Whether a cast to its type rounds a number.
  bool IsExactNumber() const {
    return EndsWith(type, "INT") || EndsWith(type, "INTEGER") || StartsWith(type, "DECIMAL");
  }
};

/// A view or an approved query, as the owner has checked it against the catalog.
struct OwnerSql {
  /// One SELECT.
  std::string sql;
  /// The same before the owner's side fitted it to the tables' present columns and types.
  std::string written;
  /// For the role to read. It decides nothing.
  std::string description;
  Access reads;
  /// For a table of which `sql` must not see everything, the columns that it does see. A type may lack fields.
  std::map<std::string, std::vector<Column>> shown;
  /// Those of the result.
  std::vector<Column> columns;
  /// Whether it is a view that may read the clock.
  bool has_frozen_clock = false;
  /// Whether the result keeps the order that `sql` gives it.
  bool is_ordered = false;
  std::vector<Parameter> parameters;
  /// Whether each call needs a permit from the owner's service.
  bool is_counted = false;
};

struct Rights {
  Access own;
  std::map<std::string, OwnerSql> views;
  std::map<std::string, OwnerSql> queries;
};

}  // namespace duckseal::roles
