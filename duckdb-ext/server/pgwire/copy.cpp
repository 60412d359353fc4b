#include "server/pgwire/copy.hpp"

#include "core/base/text.hpp"
#include "server/dialect/pg_catalog/sql_files.hpp"
#include "server/dialect/values/input.hpp"
#include "server/roles/allowed_statements.hpp"

namespace duckseal::postgres {
namespace {

constexpr size_t kChunkRows = 2048;
/// Rows are inserted once this much has gathered.
constexpr size_t kBatchBytes = size_t{4} << 20U;
constexpr const char* kBatchName = "_copied_rows";

void AppendCopyResponse(std::string& out, char type, const CopyFormat& format, size_t columns) {
  Message response(out, type);
  const uint8_t code = format.IsBinary() ? 1 : 0;
  response.Add(code).Add<uint16_t>(columns);
  for (size_t i = 0; i < columns; i++) response.Add<uint16_t>(code);
}

void RequireKnownColumns(const CopyFormat& format, const ResultColumns& columns) {
  for (const auto* named : {&format.force_quote, &format.force_null, &format.force_not_null}) {
    for (const std::string& name : *named) {
      const auto has_name = [&](const ResultColumn& column) { return column.name == name; };
      if (name == "*" || std::any_of(columns.begin(), columns.end(), has_name)) continue;
      throw SqlError("42703", "COPY's options name the column " + Quoted(name) + ", which is not copied");
    }
  }
}

std::vector<std::string> NamesOf(const ResultColumns& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const ResultColumn& column : columns) names.push_back(column.name);
  return names;
}

/// Gathers rows as text, and has DuckDB cast them as it inserts them.
class Inserter {
 public:
  Inserter(cxx::Connection& connection, const Statement& statement, const ResultColumns& columns)
      : connection_(connection),
        columns_(columns),
        is_binary_(statement.As<command::CopyIn>()->format.IsBinary()),
        types_(TextTypes()),
        batch_(connection.GetFactory(), types_),
        insert_(ParseAllowed(statement)) {
    insert_.AddCollection(kBatchName, batch_, NamesOf(columns));
  }

  void Add(const Elements& row) {
    Elements& decoded = rows_.emplace_back();
    for (const std::optional<std::string>& field : row) {
      decoded.push_back(Decode(columns_[decoded.size()].type, is_binary_, field).text);
      if (decoded.back()) cxx::ValidateUTF8(*decoded.back());
      bytes_ += sizeof field + (field ? field->size() : 0);
    }
    if (rows_.size() == kChunkRows) MoveRowsToBatch();
  }

  bool IsFull() const { return bytes_ >= kBatchBytes; }

  /// Returns the number of rows.
  uint64_t Insert() try {
    MoveRowsToBatch();
    const uint64_t count = connection_.Execute(insert_).Drain();
    batch_.Reset();
    bytes_ = 0;
    return count;
  } catch (const cxx::Exception& error) {  // The rest of the message quotes our own statement.
    const std::string message = error.what();
    throw cxx::Exception(error.GetCode(), message.substr(0, message.find("\n\nLINE ")));
  }

 private:
  std::vector<cxx::LogicalType> TextTypes() const {
    std::vector<cxx::LogicalType> types;
    while (types.size() < columns_.size())
      types.push_back(connection_.GetFactory().CreateType(cxx::LogicalTypeId::VARCHAR));
    return types;
  }

  cxx::SqlStatement ParseAllowed(const Statement& statement) const {
    std::vector<std::string> names;
    std::vector<std::string> values;
    for (const ResultColumn& column : columns_) {
      names.push_back(SqlName(column.name));
      const bool is_json = column.type.element->oid == Oid::kJson;
      values.push_back(names.back() + (is_json ? "::" + column.type.Holder() : ""));
    }
    const std::string table = Rewrite(Tokens(statement.As<command::CopyIn>()->table), NamesInPgCatalog(), {}).sql;
    const std::string sql = "INSERT INTO " + table + " (" + Join(names, ", ") + ") SELECT " + Join(values, ", ");
    return roles::ParseAllowed(connection_, sql + " FROM " + kBatchName).statement;
  }

  void MoveRowsToBatch() {
    if (rows_.empty()) return;
    const cxx::DataChunk chunk(connection_.GetFactory(), types_);
    for (size_t column = 0; column < columns_.size(); column++) {
      cxx::Vector vector = chunk.GetVector(column);
      FillWithTexts(vector, rows_.size(), [&](size_t row) -> auto& { return rows_[row][column]; });
    }
    batch_.Append(chunk);
    rows_.clear();
  }

  cxx::Connection& connection_;
  const ResultColumns& columns_;
  const bool is_binary_;
  const std::vector<cxx::LogicalType> types_;
  cxx::ColumnDataCollection batch_;
  cxx::SqlStatement insert_;
  std::vector<Elements> rows_;
  size_t bytes_ = 0;
};

/// Runs `read`, and says in its errors which line it had got to.
template <class Read>
void OnLineOf(const CopyReader& reader, const Read& read) {
  const auto where = [&] { return "COPY, line " + std::to_string(reader.Line()) + ": "; };
  try {
    read();
  } catch (const SqlError& error) {
    throw SqlError(error.state, where() + error.what());
  } catch (const cxx::InvalidInputException&) {
    throw SqlError("22021", where() + "the text is not UTF-8. Convert the file first");
  }
}

}  // namespace

CopyWriter::CopyWriter(std::string& out, const CopyFormat& format, const ResultColumns& columns)
    : out_(out), format_(format) {
  RequireKnownColumns(format, columns);
  for (const ResultColumn& column : columns)
    must_quote_.push_back(CopyFormat::Includes(format.force_quote, column.name));
  AppendCopyResponse(out, 'H', format, columns.size());
  if (!format.has_header) return;
  const Message header(out, 'd');
  for (const ResultColumn& column : columns) {
    AppendCopyField(out, format, column.name, false);
    out += &column == &columns.back() ? '\n' : format.delimiter;
  }
}

/// Clients expect it in one message with what follows.
void CopyWriter::AppendBinaryHeaderOnce() {
  if (!std::exchange(has_begun_, true)) out_ += kBinaryCopyHeader;
}

void CopyWriter::AppendRow(const RowEncoder& encoder, size_t row) {
  const Message data(out_, 'd');
  if (format_.IsBinary()) {
    AppendBinaryHeaderOnce();
    return encoder.AppendFields(out_, row);
  }
  for (size_t column = 0; column < must_quote_.size(); column++) {
    if (encoder.IsNull(column, row)) {
      out_ += format_.null;
    } else {
      value_.clear();
      encoder.AppendValue(value_, column, row);
      AppendCopyField(out_, format_, value_, must_quote_[column]);
    }
    out_ += column + 1 == must_quote_.size() ? '\n' : format_.delimiter;
  }
}

void CopyWriter::Finish() {
  if (format_.IsBinary()) {
    Message trailer(out_, 'd');
    AppendBinaryHeaderOnce();
    trailer.Add<int16_t>(-1);
  }
  Message(out_, 'c');
}

uint64_t CopyFromClient(cxx::Connection& connection, Channel& channel, const Statement& statement,
                        const ResultColumns& columns) {
  const CopyFormat& format = statement.As<command::CopyIn>()->format;
  RequireKnownColumns(format, columns);
  Inserter inserter(connection, statement, columns);
  uint64_t rows = 0;
  try {
    inserter.Insert();  // Without rows, so that the client learns of a refusal before it sends any.
  } catch (const cxx::Exception&) {
    throw SqlError("42501", "COPY FROM is allowed only into a temporary table. Make one with CREATE TEMP TABLE");
  }
  CopyReader reader(format, NamesOf(columns), [&](const Elements& row) { inserter.Add(row); });

  AppendCopyResponse(channel.out, 'G', format, columns.size());
  channel.Flush();
  for (;;) {
    const Channel::Frame frame = channel.ReadFrame(kLargestMessage);
    channel.CheckCancelled();
    if (frame.type == 'c') break;
    if (frame.type == 'f')
      throw SqlError("57014", "COPY from stdin failed: " + Printable(BinaryReader(frame.body.Reveal()).TakeString()));
    if (frame.type == 'd') {
      OnLineOf(reader, [&] { reader.Feed(frame.body.Reveal()); });
    } else if (frame.type != 'H' && frame.type != 'S') {
      throw ProtocolViolation("that message cannot come during COPY");
    }
    if (inserter.IsFull()) rows += inserter.Insert();
  }
  OnLineOf(reader, [&] { reader.Finish(); });
  return rows + inserter.Insert();
}

}  // namespace duckseal::postgres
