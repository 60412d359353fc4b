#pragma once

// Reads each expression of a statement as PostgreSQL does, with DuckDB's additions, and writes it so that DuckDB gives
// it PostgreSQL's meaning. What depends on types becomes a typed call. All between the expressions is copied.

#include <optional>

#include "server/dialect/syntax/from_items.hpp"
#include "server/dialect/syntax/terms.hpp"
#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/syntax/type_names.hpp"
#include "server/dialect/syntax/vocabulary.hpp"

namespace duckseal::postgres {

/// From the loosest to the tightest.
enum class Precedence : uint8_t {
  kOr,
  kAnd,
  kNot,
  kIs,
  kComparison,
  /// BETWEEN, IN and LIKE.
  kPredicate,
  kOtherOperator,
  kSum,
  kProduct,
  kPower,
  kAtTimeZone,
  kCollate,
  kSign,
};

struct SortKey {
  Term value;
  /// `DESC NULLS LAST`, or the like.
  std::string order;
};
using SortKeys = std::vector<SortKey>;
/// Empty, or " ORDER BY ...".
std::string OrderBy(const SortKeys& keys);

struct FunctionCall {
  /// In lower case. It is empty if a schema or a value stands before it.
  std::string name;
  std::string written_name;
  Terms arguments;
  /// For each argument. Empty if it has none.
  std::vector<std::string> argument_names;
  bool is_distinct = false;
  /// The last argument follows VARIADIC.
  bool is_variadic = false;
  SortKeys order;
  /// `IGNORE NULLS`, or the like.
  std::string nulls;
  SortKeys within_group;
  std::optional<Term> filter;
  bool exports_state = false;
  /// What follows OVER.
  std::string window;

  bool HasNamedArguments() const;
  /// Whether only an aggregate or a window function could be called like this.
  bool HasAggregateClauses() const;
  /// As DuckDB reads it.
  Term AsWritten() const;
};

/// Where a query stands. `kJoins` is a bracket of joins in FROM, and `kRecursive` a query of WITH RECURSIVE.
enum class Place : uint8_t { kStatement, kTable, kLateral, kRecursive, kJoins, kExpression };

struct ClauseState;
struct RowSource;
struct SelectItem;

class Translator {
 public:
  Translator(const Tokens& tokens, const Vocabulary& vocabulary, Author author)
      : tokens_(tokens), vocabulary_(vocabulary), author_(author) {}

  std::string Statement();
  /// After that: the outer-joined items whose whole rows the statement may read.
  const std::set<std::string>& JoinedRows() const { return joined_rows_; }

 private:
  /// Counts one level of nesting while it lives.
  class Level {
   public:
    explicit Level(Translator& translator, size_t levels = 1);
    ~Level() { translator_.depth_ = depth_before_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    void Deepen();

   private:
    Translator& translator_;
    size_t depth_before_;
  };

  // translator.cpp

  bool Sees(std::string_view word, size_t ahead = 0) const { return tokens_.Is(at_ + ahead, word); }
  bool SeesAny(std::initializer_list<std::string_view> words, size_t ahead = 0) const {
    return tokens_.IsAny(at_ + ahead, words);
  }
  bool Take(std::string_view word) { return TakeAll({word}); }
  /// Takes these words if all of them follow in this order.
  bool TakeAll(std::initializer_list<std::string_view> phrase);
  void Expect(std::string_view word);
  /// The next tokens as they were written.
  std::string TakeText(size_t count = 1);
  /// The bracket that opens here, with all that is in it.
  std::string TakeBracketed();
  [[noreturn]] void Fail() const;
  bool StartsExpression(size_t at) const;
  /// Whether a query begins after the bracket at `open`.
  bool OpensQuery(size_t open) const;
  /// Some constructs repeat an operand, so nesting them would make the text grow exponentially.
  Term Bounded(Term term) const;
  void RequireInProportion(size_t size) const;

  // operators.cpp

  Term Expression(Precedence loosest = Precedence::kOr);
  /// Separated by commas.
  Terms Expressions();
  Term Prefixed();
  std::optional<Precedence> InfixPrecedence() const;
  Term Infix(Term left, Precedence precedence);
  Term Connected(const Term& first, const char* word, Precedence precedence);
  Term Operator(const std::string& symbol, const Terms& operands) const;

  // predicates.cpp

  Term IsTest(const Term& value);
  Term Predicate(const Term& value);
  Term Between(const Term& value);
  Term In(const Term& value);
  Term PatternMatch(const Term& value, bool is_negated);
  Term Quantified(const Term& value, const std::string& symbol);
  /// Compares `value` with each row of a subquery, whose one column is then `_pg_test`.
  std::string TestsOfRows(const std::string& symbol, const Term& value, const Term& query) const;
  Term Comparison(const std::string& symbol, const Term& left, const Term& right) const;

  // operands.cpp

  Term Operand();
  Term Primary();
  Term Suffixed(Term value);
  Term Subscript(const Term& value);
  Term Bracketed();
  Term Subquery();
  Term Case();
  Term List();
  Term Struct(bool is_map);

  // columns.cpp

  Term Column();
  Term BareColumn(const Term& column);
  /// For a bare name that has just been read, and that a table has too. `sql` is what stands for it so far.
  Term ColumnOrRow(const Term& column, std::string sql);
  Term Star(std::string sql);
  /// A table's name stands for its whole row, which DuckDB would write as a struct.
  Term AsRecord(const Term& value);
  Term Cast(const Term& value, const TypeName& type);

  // json_constructors.cpp

  std::optional<Term> JsonConstructor();

  // constants.cpp

  Term Number(bool is_negative);
  Term String();
  std::optional<Term> TypedConstant();

  // function_calls.cpp

  /// A call with a syntax of its own, such as `extract(year FROM day)`.
  std::optional<Term> SpecialCall();
  Term Substring();
  Term Trimmed();
  FunctionCall ReadCall(bool is_of_table = false);
  void ReadArguments(FunctionCall& call, bool is_of_table);
  Term Call(FunctionCall call);
  SortKeys ReadSortKeys();
  std::string Window();

  // aggregates.cpp

  /// Nothing, unless PostgreSQL has an aggregate or a window function of that name.
  std::optional<Term> Aggregate(FunctionCall& call) const;
  /// In a query that may read the columns of another.
  bool BeginsAggregateOfSubquery() const;
  /// Reads such a call, and refuses it unless it certainly belongs to this query.
  Term OwnAggregate();

  // clauses.cpp

  /// Up to the position `end`.
  std::string Clauses(size_t end, Place place);
  std::string BracketedClauses(Place place);
  /// The next word, and the expressions that belong to it.
  std::string Clause(ClauseState& state);
  std::string QueryClause(ClauseState& state);
  std::string ChangeClause(ClauseState& state);
  bool SkipRowLocks();
  std::string GroupBy(const ClauseState& state);
  std::string Assignments();

  // select_lists.cpp

  std::string SelectList(ClauseState& state);
  SelectItem ReadSelectItem(const ClauseState& state);
  std::string AllColumns(const ClauseState& state) const;
  /// A column's value, as a UNION needs it to find PostgreSQL's type.
  Term InBranch(Term value, const ClauseState& state) const;
  std::string NamedItems(ClauseState& state, bool may_withhold) const;
  void RequireDistinctInAnyCase(const std::vector<SelectItem>& items) const;
  bool HasOtherSpelling(const std::string& name) const;
  /// A key of ORDER BY, DISTINCT ON or GROUP BY, which may name a column of the query.
  Term OutputReference(const Term& key, const ClauseState& state, bool is_group = false) const;
  std::string OrderClause(const ClauseState& state);
  std::string Values(ClauseState& state);

  // table_functions.cpp

  /// The beginning of an item of FROM.
  std::string FromItem();
  bool IsPostgresFunction() const;
  void ReadRowSources(std::vector<RowSource>& sources);
  std::string TableFunction();
  std::string Records();
  std::optional<std::string> TakeAlias();
  std::string TakeName();

  const Tokens& tokens_;
  const Vocabulary& vocabulary_;
  Author author_;
  size_t at_ = 0;
  size_t depth_ = 0;
  /// Of the expressions that have been read, and are not yet part of a larger one.
  size_t size_so_far_ = 0;
  /// Of the query that is being read. A subquery's column has that name too.
  std::optional<std::string> first_column_name_;
  /// How the columns that have been read so far were spelled, by their names in lower case.
  std::map<std::string, std::set<std::string>> column_spellings_;
  std::set<std::string> aliases_of_one_column_;
  ItemNames tables_;
  std::set<std::string> joined_rows_;
  /// The innermost pair of brackets with clauses in it, or the whole statement.
  ClauseState* query_ = nullptr;
  bool unites_by_name_ = false;
  /// Those in subqueries do not count once the subquery has ended.
  size_t columns_read_ = 0;
  /// Of functions that give rows. The same holds for these.
  size_t row_calls_read_ = 0;
};

}  // namespace duckseal::postgres
