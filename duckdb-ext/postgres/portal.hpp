#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "postgres/channel.hpp"
#include "postgres/row_encoder.hpp"
#include "postgres/statement.hpp"

namespace duckseal::postgres {

struct Prepared {
  Statement statement;
  std::vector<uint32_t> parameter_types;
  /// Once a client has been told the result's types, it gets those.
  std::optional<ResultColumns> described;
};

/// A statement with its parameters, and how far its result has been sent.
class Portal {
 public:
  Portal(std::shared_ptr<Prepared> prepared, std::vector<Parameter> parameters, Formats formats)
      : prepared_(std::move(prepared)), parameters_(std::move(parameters)), formats_(std::move(formats)) {}

  const Statement& Source() const { return prepared_->statement; }
  const std::vector<Parameter>& Parameters() const { return parameters_; }
  bool IsStarted() const { return is_started_; }

  void Start(cxx::Connection& connection);
  /// RowDescription, or NoData if `or_no_data`.
  void Describe(std::string& out, bool or_no_data) const;
  /// Sends up to `limit` rows, or all for 0, and then CommandComplete or PortalSuspended.
  void Send(cxx::Connection& connection, Channel& channel, size_t limit);
  /// DuckDB streams one result at a time. This keeps the rest of this one in memory, within `budget`, which it lowers.
  void SetAside(cxx::Connection& connection, size_t& budget);

 private:
  bool AppendNextRow(cxx::Connection& connection, std::string& out);

  std::shared_ptr<Prepared> prepared_;
  std::vector<Parameter> parameters_;
  Formats formats_;
  bool is_started_ = false;
  std::optional<ResultColumns> columns_;
  std::optional<uint64_t> changed_rows_;

  std::optional<cxx::QueryResult> result_;
  std::optional<cxx::DataChunk> chunk_;
  std::optional<RowEncoder> encoder_;
  size_t next_row_ = 0;
  std::deque<std::string> set_aside_;
  size_t set_aside_bytes_ = 0;
  bool was_lost_ = false;
};

/// Whether a statement's result is sent as rows, judging by its tag and its result's columns.
bool ReturnsRows(const Statement& statement, const cxx::Schema& schema);

}  // namespace duckseal::postgres
