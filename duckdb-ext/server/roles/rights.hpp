#pragma once

// What a policy says of one role. docs/reference/formats.md describes how it arrives.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/crypto/secret.hpp"
#include "engine/plan_reads.hpp"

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
  /// Only for a list: a table that the caller brings, with at least so many different rows.
  std::vector<Column> columns;
  uint64_t min_rows = 0;

  bool IsList() const { return !columns.empty(); }
};

/// Whether a cast to that type rounds a number.
inline bool IsExactNumber(const std::string& type) {
  return EndsWith(type, "INT") || EndsWith(type, "INTEGER") || StartsWith(type, "DECIMAL");
}

/// The rows that an agreement holds a party's table to.
struct Pin {
  /// That party's, so that nobody else can test a guess of the rows against the digest.
  SharedSecret salt;
  std::string digest;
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
  /// For the audit log. That service does the counting.
  uint64_t max_calls = 0;
  /// Unless it is 0, `sql` has one more column than the result: the size of each row's group. Smaller ones are dropped.
  uint64_t min_group = 0;
  /// For the audit log.
  ColumnsByTable columns_read;
  /// By table.
  std::map<std::string, Pin> pins;

  bool TakesList() const {
    return std::any_of(parameters.begin(), parameters.end(), [](const Parameter& each) { return each.IsList(); });
  }
};

struct Rights {
  Access own;
  std::map<std::string, OwnerSql> views;
  std::map<std::string, OwnerSql> queries;
  /// Whether the owner has written a query for it that takes a list, even if that is not among `queries` now.
  bool expects_lists = false;
};

}  // namespace duckseal::roles
