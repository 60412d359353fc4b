#pragma once

#include <string>
#include <vector>

namespace duckseal::postgres {

/// An expression that has been translated.
struct Term {  // NOLINT(misc-no-recursion): rows nest no deeper than the translator goes
  enum class Kind : uint8_t {
    kOther,
    kColumn,
    kString,
    kNumber,
    kNull,
    /// `(a, b)` or `ROW(a, b)`.
    kRow,
    kSubquery,
    /// `*` or `t.*`.
    kStar,
    /// A call of a function that gives rows.
    kRows,
  };

  Term(std::string text = "", Kind its_kind = Kind::kOther) : sql(std::move(text)), kind(its_kind) {}

  /// It needs no brackets as the operand of an operator.
  std::string sql;
  Kind kind;
  /// What PostgreSQL calls a column of it, if anything.
  std::string name;
  /// The name is only that of a type or of CASE, and gives way to another.
  bool has_weak_name = false;
  /// DuckDB makes several columns of it, and names those itself.
  bool expands = false;
  /// The fields of a row, the list whose elements a `kRows` gives, or the bare name that a column stands for.
  std::vector<Term> parts;
  /// A column of USING, which GROUP BY prefers to an alias.
  bool is_of_using = false;
  /// For a bare name that a table has too: that name, before a missing row is made null.
  std::string whole_row;
  /// In WHERE, the column whose year it extracts.
  std::string year_of;

  Term Named(std::string its_name, bool is_weak = false) &&;
  /// DuckDB's own functions take `generate_series(1, 3)` as the list that it is there.
  const std::string& AsList() const { return name == "generate_series" ? AllRows() : sql; }
  /// The list of the rows that it gives, if it does.
  const std::string& AllRows() const { return kind == Kind::kRows ? parts.at(0).sql : sql; }
};

using Terms = std::vector<Term>;

/// With commas between them.
std::string SqlOf(const Terms& terms);
/// A term with that text, which has the others in it.
Term MadeOf(std::string sql, const Terms& terms);

/// A call whose meaning typing/meanings.hpp chooses by the types of its arguments.
Term Typed(const std::string& name, const Terms& arguments);
/// What stands before its first argument's comma, and after its last argument.
std::string TypedCallOpening(const std::string& name);
std::string TypedCallClosing();

/// The list that `unnest` takes apart.
Term ElementsOf(const Term& array);

/// DuckDB makes text of a quoted constant in a UNION. So it is cast to an ENUM whose first value begins with this, and
/// that type gives way to any other.
constexpr const char* kUntypedMark = "_pg_untyped_";

bool IsOperator(const std::string& name);

}  // namespace duckseal::postgres
