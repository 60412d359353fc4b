#pragma once

// The three formats of COPY.

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "server/dialect/values/arrays.hpp"

namespace duckseal::postgres {

struct CopyFormat {
  enum class Kind { kText, kCsv, kBinary };
  /// Names of columns, or "*" for all.
  using Columns = std::set<std::string>;

  Kind kind = Kind::kText;
  char delimiter = '\t';
  char quote = '"';
  char escape = '"';
  std::string null = "\\N";
  bool has_header = false;
  /// Whether an incoming header has to name the columns.
  bool matches_header = false;
  Columns force_quote;
  Columns force_null;
  Columns force_not_null;

  bool IsBinary() const { return kind == Kind::kBinary; }
  static bool Includes(const Columns& columns, const std::string& name) {
    return !columns.empty() && (columns.count("*") > 0 || columns.count(name) > 0);
  }
};

/// The signature, no flags, and no extension.
constexpr Bytes kBinaryCopyHeader{"PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19};

/// Appends a value that is not null, in the text or the CSV format.
void AppendCopyField(std::string& out, const CopyFormat& format, Bytes text, bool must_quote);

/// Turns a stream of COPY's data into rows, wherever its pieces are cut.
class CopyReader {
 public:
  CopyReader(CopyFormat format, std::vector<std::string> columns, std::function<void(const Elements&)> take_row)
      : format_(std::move(format)), columns_(std::move(columns)), take_row_(std::move(take_row)) {}

  void Feed(Bytes piece);
  void Finish();
  /// The line that is being read, from 1. In the binary format it is the row.
  uint64_t Line() const { return line_; }

 private:
  size_t TakeLines();
  size_t TakeBinaryRows();
  void TakeLine(Bytes line);
  Elements SplitText(Bytes line) const;
  Elements SplitCsv(Bytes line) const;
  void Deliver(const Elements& row);

  const CopyFormat format_;
  const std::vector<std::string> columns_;
  const std::function<void(const Elements&)> take_row_;

  /// What has come of the next row, and how much of that has been searched for its end.
  std::string pending_;
  size_t searched_ = 0;
  bool is_in_quotes_ = false;
  bool is_escaped_ = false;
  bool follows_return_ = false;

  uint64_t line_ = 1;
  bool has_begun_ = false;
  bool has_ended_ = false;
};

}  // namespace duckseal::postgres
