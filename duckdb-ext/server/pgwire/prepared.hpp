#pragma once

#include <memory>

#include "server/dialect/parameter_types.hpp"
#include "server/dialect/values/input.hpp"
#include "server/pgwire/row_encoder.hpp"

namespace duckseal::postgres {

/// The values of a Bind message.
struct Arguments {
  std::vector<std::optional<std::string>> values;
  Formats formats;
};

/// What a connection's names stand for: the digest of the role's snapshot, and a number that grows whenever the
/// connection may have redefined something. While it is the same, so are a statement's types.
using Definitions = std::pair<std::string, uint64_t>;

/// A statement, and what is known of its types.
class Prepared {
 public:
  /// A declared type of 0 leaves it to the statement.
  Prepared(Statement statement, std::vector<uint32_t> declared);

  const Statement& ItsStatement() const { return statement_; }

  /// Comes before each use. Throws PostgreSQL's 0A000 if the types that `Describe` gave are no longer the statement's.
  void Revalidate(cxx::Connection& connection, const Definitions& now);
  /// Settles the types. Once a client has been told them, they hold.
  void Describe(cxx::Connection& connection);
  const std::vector<uint32_t>& ParameterIds() const { return ids_; }
  const std::optional<ResultColumns>& Described() const { return described_; }

  /// The client has been sent these columns for one run of the statement.
  void NoteShown(const ResultColumns& columns) { shown_ = columns; }
  /// For a run that the client has not had described. It goes by the last one that it had, so that has to fit.
  void RequireAsShown(const ResultColumns& columns) const;

  /// Each argument as text, without asking DuckDB anything.
  std::vector<std::string> ForAudit(const Arguments& arguments) const;
  std::vector<cxx::NamedParam> Bind(cxx::Connection& connection, const cxx::SqlStatement& tree,
                                    const Arguments& arguments);
  /// SQL for the value that `Bind` would make of that argument, which is text.
  std::string AsConstant(cxx::Connection& connection, const Arguments& arguments, size_t index);

  /// The arguments of SQL's EXECUTE bring their own.
  bool allows_other_parameter_types = false;
  /// Its row in `pg_prepared_statements`.
  std::shared_ptr<void> listing;

 private:
  struct Description {
    std::vector<uint32_t> ids;
    std::vector<ParameterType> inferred;
    std::optional<ResultColumns> columns;
  };

  std::vector<ParameterType> Infer(cxx::Connection& connection) const;
  Description DescribeAfresh(cxx::Connection& connection) const;
  std::optional<WireType> TypeTold(size_t index) const;
  const std::vector<ParameterType>& Inferred(cxx::Connection& connection);
  DecodedValue ParameterFor(cxx::Connection& connection, const Arguments& arguments, size_t index);

  Statement statement_;
  std::vector<uint32_t> declared_;
  /// Those, and the ones that `Describe` has settled.
  std::vector<uint32_t> ids_;
  /// Under which the next three were found.
  Definitions definitions_;
  bool is_described_ = false;
  std::optional<std::vector<ParameterType>> inferred_;
  std::optional<ResultColumns> described_;
  std::optional<ResultColumns> shown_;
};

[[noreturn]] void ThrowChangedResult();

}  // namespace duckseal::postgres
