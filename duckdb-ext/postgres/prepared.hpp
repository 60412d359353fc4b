#pragma once

#include <memory>

#include "postgres/parameter_types.hpp"
#include "postgres/values/input.hpp"

namespace duckseal::postgres {

/// The values of a Bind message.
struct Arguments {
  std::vector<std::optional<std::string>> values;
  Formats formats;
};

/// A statement, and what is known of its types.
class Prepared {
 public:
  /// A declared type of 0 leaves it to the statement.
  Prepared(Statement statement, std::vector<uint32_t> declared);

  const Statement& Source() const { return statement_; }

  /// Settles the types. Once a client has been told them, they hold.
  void Describe(cxx::Connection& connection);
  const std::vector<uint32_t>& ParameterIds() const { return ids_; }
  const std::optional<ResultColumns>& Described() const { return described_; }

  /// Each argument as text, without asking DuckDB anything.
  std::vector<std::string> ForAudit(const Arguments& arguments) const;
  std::vector<cxx::NamedParam> Bind(cxx::Connection& connection, const Arguments& arguments);

  /// Its row in `pg_prepared_statements`.
  std::shared_ptr<void> listing;

 private:
  std::optional<WireType> TypeTold(size_t index) const;
  const std::vector<ParameterType>& Inferred(cxx::Connection& connection);
  Parameter ParameterFor(cxx::Connection& connection, const Arguments& arguments, size_t index);

  Statement statement_;
  std::vector<uint32_t> ids_;
  std::optional<std::vector<ParameterType>> inferred_;
  std::optional<ResultColumns> described_;
};

}  // namespace duckseal::postgres
