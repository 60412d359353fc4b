#include "server/dialect/values/copy_format.hpp"

#include <algorithm>
#include <utility>

#include "core/base/text.hpp"
#include "server/dialect/values/backslashes.hpp"
#include "server/dialect/values/binary_reader.hpp"

namespace duckseal::postgres {
namespace {

using Kind = CopyFormat::Kind;

constexpr size_t kLongestRow = size_t{16} << 20U;
constexpr Bytes kEndMarker = "\\.";
constexpr Bytes kByteOrderMark = "\xef\xbb\xbf";

[[noreturn]] void BadData(const std::string& problem) { throw SqlError("22P04", problem); }

/// The size of the binary row at the start of `bytes`, or 0 if it is not all there yet.
size_t BinaryRowSize(Bytes bytes) {
  if (bytes.size() < sizeof(int16_t)) return 0;
  size_t size = sizeof(int16_t);
  for (auto fields = LoadBigEndian<int16_t>(bytes); fields > 0; fields--) {
    if (bytes.size() < size + sizeof(int32_t)) return 0;
    size += sizeof(int32_t) + std::max(LoadBigEndian<int32_t>(bytes.substr(size)), 0);
  }
  return size <= bytes.size() ? size : 0;
}

}  // namespace

void AppendCopyField(std::string& out, const CopyFormat& format, Bytes text, bool must_quote) {
  if (format.kind == Kind::kText) return AppendWithBackslashes(out, text, format.delimiter);
  const auto is_special = [&](char c) { return c == format.delimiter || c == format.quote || c == '\n' || c == '\r'; };
  if (!must_quote && text != format.null && text != kEndMarker && std::none_of(text.begin(), text.end(), is_special)) {
    out += text;
    return;
  }
  out += format.quote;
  for (const char c : text) {
    if (c == format.quote || c == format.escape) out += format.escape;
    out += c;
  }
  out += format.quote;
}

void CopyReader::Feed(Bytes piece) {
  if (has_ended_) return;
  pending_ += piece;
  pending_.erase(0, format_.IsBinary() ? TakeBinaryRows() : TakeLines());
  searched_ = pending_.size();
  if (pending_.size() > kLongestRow) {
    throw SqlError("54000", "a row is longer than the limit of 16 MiB. Check for a quote that is not closed");
  }
}

void CopyReader::Finish() {
  if (has_ended_ || pending_.empty()) return;
  if (format_.IsBinary()) BadData("the data end in the middle of a row");
  if (is_in_quotes_) BadData("a quoted field is not closed");
  TakeLine(pending_);
}

/// Returns how many bytes it took.
size_t CopyReader::TakeLines() {
  const bool is_csv = format_.kind == Kind::kCsv;
  size_t start = 0;
  for (size_t i = searched_; i < pending_.size() && !has_ended_; i++) {
    const char c = pending_[i];
    const bool ends_crlf = std::exchange(follows_return_, false) && c == '\n';
    if (std::exchange(is_escaped_, false)) continue;
    if (ends_crlf) {
      start = i + 1;
    } else if (is_csv && c == format_.quote) {
      is_in_quotes_ = !is_in_quotes_;
    } else if (is_csv ? is_in_quotes_ && c == format_.escape : c == '\\') {
      is_escaped_ = true;
    } else if (!is_in_quotes_ && (c == '\n' || c == '\r')) {
      TakeLine(Bytes(pending_).substr(start, i - start));
      line_++;
      start = i + 1;
      follows_return_ = c == '\r';
    }
  }
  return has_ended_ ? pending_.size() : start;
}

void CopyReader::TakeLine(Bytes line) {
  const bool is_first = !std::exchange(has_begun_, true);
  if (is_first && StartsWith(line, kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  has_ended_ = line == kEndMarker;
  // With one column, an empty line is a value.
  if (has_ended_ || (line.empty() && columns_.size() > 1)) return;
  const Elements row = format_.kind == Kind::kCsv ? SplitCsv(line) : SplitText(line);
  if (!is_first || !format_.has_header) return Deliver(row);
  if (format_.matches_header && !std::equal(row.begin(), row.end(), columns_.begin(), columns_.end())) {
    BadData("the header does not name the columns " + Join(columns_, ", "));
  }
}

Elements CopyReader::SplitText(Bytes line) const {
  Elements row;
  for (size_t start = 0, end = 0; start <= line.size() && row.size() <= columns_.size(); start = ++end) {
    while (end < line.size() && line[end] != format_.delimiter) end += line[end] == '\\' ? 2 : 1;
    const Bytes field = line.substr(start, end - start);
    row.push_back(field == format_.null ? std::nullopt : std::optional(WithoutBackslashes(field)));
  }
  return row;
}

Elements CopyReader::SplitCsv(Bytes line) const {
  Elements row;
  for (size_t i = 0; i <= line.size() && row.size() <= columns_.size(); i++) {
    std::string text;
    bool had_quotes = false;
    for (bool is_quoted = false; i < line.size() && (is_quoted || line[i] != format_.delimiter); i++) {
      const bool precedes_special =
          i + 1 < line.size() && (line[i + 1] == format_.quote || line[i + 1] == format_.escape);
      if (is_quoted && line[i] == format_.escape && precedes_special) {
        text += line[++i];
      } else if (line[i] == format_.quote) {
        is_quoted = !is_quoted;
        had_quotes = true;
      } else {
        text += line[i];
      }
    }
    const std::string& column = columns_[std::min(row.size(), columns_.size() - 1)];
    const bool may_be_null = had_quotes ? CopyFormat::Includes(format_.force_null, column)
                                        : !CopyFormat::Includes(format_.force_not_null, column);
    row.push_back(may_be_null && text == format_.null ? std::nullopt : std::optional(std::move(text)));
  }
  return row;
}

size_t CopyReader::TakeBinaryRows() {
  Bytes rest = pending_;
  if (!has_begun_) {
    if (rest.size() < kBinaryCopyHeader.size()) return 0;
    if (!StartsWith(rest, kBinaryCopyHeader)) BadData("the data do not begin as COPY's binary format does");
    rest.remove_prefix(kBinaryCopyHeader.size());
    has_begun_ = true;
  }
  for (size_t size = 0; (size = BinaryRowSize(rest)) > 0; rest.remove_prefix(size), line_++) {
    BinaryReader reader(rest.substr(0, size));
    const auto fields = reader.Take<int16_t>();
    has_ended_ = fields == -1;
    if (has_ended_) return pending_.size();
    Elements row(std::max<int>(fields, 0));
    for (auto& field : row) {
      if (const auto length = reader.Take<int32_t>(); length >= 0) field = reader.TakeBytes(length);
    }
    Deliver(row);
  }
  return pending_.size() - rest.size();
}

void CopyReader::Deliver(const Elements& row) {
  if (row.size() > columns_.size()) BadData("extra data after the last column. Check the format and the delimiter");
  if (row.size() < columns_.size()) {
    BadData("missing data for column " + Quoted(columns_[row.size()]) + ". Check the format and the delimiter");
  }
  take_row_(row);
}

}  // namespace duckseal::postgres
