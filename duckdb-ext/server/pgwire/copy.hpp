#pragma once

// COPY between a client and a query or a temporary table.

#include "server/dialect/statement.hpp"
#include "server/pgwire/channel.hpp"
#include "server/pgwire/row_encoder.hpp"

namespace duckseal::postgres {

/// The CopyData messages of a result, one for each row.
class CopyWriter {
 public:
  /// Appends CopyOutResponse, and any header line.
  CopyWriter(std::string& out, const CopyFormat& format, const ResultColumns& columns);

  void AppendRow(const RowEncoder& encoder, size_t row);
  void Finish();

 private:
  void AppendBinaryHeaderOnce();

  std::string& out_;
  const CopyFormat& format_;
  std::vector<bool> must_quote_;
  std::string value_;
  bool has_begun_ = false;
};

/// Carries out a command::CopyIn, in the connection's open transaction. Returns the number of rows.
uint64_t CopyFromClient(cxx::Connection& connection, Channel& channel, const Statement& statement,
                        const ResultColumns& columns);

}  // namespace duckseal::postgres
