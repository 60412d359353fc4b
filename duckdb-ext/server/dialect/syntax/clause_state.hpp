#pragma once

#include "server/dialect/syntax/translator.hpp"

namespace duckseal::postgres {

struct SelectItem {
  Term value;
  std::string name;
  bool has_label = false;
  bool gives_rows = false;
};

/// Of one pair of brackets, or of the whole statement.
struct ClauseState {
  Place place = Place::kStatement;
  /// The position after its last token.
  size_t end = 0;
  /// It may refer to the columns of a query around it.
  bool has_outer_columns = false;
  /// Besides, it follows other items of FROM without LATERAL. DuckDB would look among their columns first.
  bool has_neighbours = false;
  bool is_in_from = false;
  bool is_in_where = false;
  /// Within an aggregate that has a subquery: the columns so far that are outside of that.
  std::optional<Terms> aggregated_columns;
  /// Of a query without GROUP BY.
  bool is_in_plain_select_list = false;
  /// DuckDB names the columns of a PIVOT after its expressions, so those stay as they are.
  bool is_in_pivot = false;
  bool has_insert = false;
  bool has_update = false;
  /// DELETE and MERGE list tables after USING.
  bool awaits_using = false;
  bool has_recursive = false;
  bool has_earlier_branch = false;

  // These are about the latest SELECT.

  std::vector<SelectItem> items;
  /// Those in its FROM.
  std::set<std::string> item_names;
  std::set<std::string> plain_names;
  JoinColumns join_columns;
  /// What follows the name of each in WINDOW.
  std::map<std::string, std::string> windows;
  bool is_distinct = false;
  /// Of a UNION, an INTERSECT or an EXCEPT.
  bool is_branch = false;
  /// Its columns have no names yet, and get these from a query around it.
  std::vector<std::string> withheld_names;
};

}  // namespace duckseal::postgres
