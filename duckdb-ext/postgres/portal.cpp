#include "postgres/portal.hpp"

#include "base/text.hpp"

namespace duckseal::postgres {
namespace {

std::vector<cxx::NamedParam> BindParameters(cxx::Connection& connection, const cxx::SqlStatement& statement,
                                            const std::vector<Parameter>& parameters) {
  cxx::Factory& factory = connection.GetFactory();
  std::vector<cxx::NamedParam> values;
  for (const std::string_view name : statement.GetParameterNames()) {
    const size_t number = std::stoul(std::string(name));
    if (number == 0 || number > parameters.size())
      throw SqlError("42P02", "there is no parameter $" + std::string(name));
    const Parameter& parameter = parameters[number - 1];
    // DuckDB treats an untyped text parameter as it does a string literal: it takes the type that its place needs.
    cxx::Value value = parameter.text
                           ? TextValue(factory, *parameter.text)
                           : cxx::Value::CreateNull(factory, factory.CreateType(cxx::LogicalTypeId::VARCHAR));
    if (!parameter.type.empty() && parameter.type != "VARCHAR")
      value = value.Cast(factory, factory.ParseType(parameter.type));
    values.push_back({std::string(name), std::move(value)});
  }
  return values;
}

bool CountsRows(const Statement& statement) {
  return statement.tag == "INSERT 0" || statement.tag == "UPDATE" || statement.tag == "DELETE" ||
         statement.tag == "MERGE";
}

}  // namespace

bool ReturnsRows(const Statement& statement, const cxx::Schema& schema) {
  if (CountsRows(statement)) return schema.GetFieldCount() != 1 || schema.GetFieldName(0) != "Count";  // RETURNING
  return statement.tag == "SELECT" || statement.tag == "EXPLAIN";
}

void Portal::Start(cxx::Connection& connection) {
  is_started_ = true;
  const Statement& statement = Source();
  if (!statement.parsed) return;
  const bool has_parameters = statement.parameter_count > 0;
  result_ = has_parameters
                ? connection.Execute(*statement.parsed, BindParameters(connection, *statement.parsed, parameters_))
                : connection.Execute(*statement.parsed);
  // A statement that expands into several has no columns until it has run.
  if (statement.parsed->GetStatementType() == cxx::StatementType::MULTI) chunk_ = result_->FetchChunk();
  const cxx::Schema schema = result_->GetSchema();
  if (!ReturnsRows(statement, schema)) {
    const uint64_t count = result_->Drain();
    if (CountsRows(statement)) changed_rows_ = count;
    result_.reset();
    return;
  }
  columns_ = prepared_->described ? *prepared_->described : DescribeColumns(schema);
  if (columns_->size() != schema.GetFieldCount()) throw SqlError("0A000", "cached plan must not change result type");
  formats_.Check(columns_->size());
  if (chunk_ && *chunk_) encoder_.emplace(connection.GetFactory(), *chunk_, *columns_, formats_);
}

void Portal::Describe(std::string& out, bool or_no_data) const {
  if (columns_) {
    AppendRowDescription(out, *columns_, formats_);
  } else if (or_no_data) {
    Message(out, 'n');
  }
}

bool Portal::AppendNextRow(cxx::Connection& connection, std::string& out) {
  while (!encoder_ || next_row_ == encoder_->Rows()) {
    encoder_.reset();
    if (!result_) return false;
    chunk_ = result_->FetchChunk();
    next_row_ = 0;
    if (*chunk_) {
      encoder_.emplace(connection.GetFactory(), *chunk_, *columns_, formats_);
    } else {
      result_.reset();
    }
  }
  encoder_->AppendRow(out, next_row_++);
  return true;
}

void Portal::Send(cxx::Connection& connection, Channel& channel, size_t limit) {
  constexpr size_t kFlushAt = size_t{128} << 10U;
  if (was_lost_)
    throw SqlError("54000",
                   "the rest of this result was too large to keep while another query ran. Fetch it first, or use two "
                   "connections");
  uint64_t rows = 0;
  for (; limit == 0 || rows < limit; rows++) {
    if (!set_aside_.empty()) {
      channel.out += set_aside_.front();
      set_aside_bytes_ -= set_aside_.front().size() + sizeof(std::string);
      set_aside_.pop_front();
    } else if (!AppendNextRow(connection, channel.out)) {
      break;
    }
    if (channel.out.size() >= kFlushAt) {
      channel.CheckCancelled();
      channel.Flush();
    }
  }
  const Statement& statement = Source();
  if (limit != 0 && rows == limit) {
    Message(channel.out, 's');
  } else if (statement.kind == Statement::Kind::kEmpty) {
    Message(channel.out, 'I');
  } else {
    const bool has_count = statement.tag == "SELECT" || CountsRows(statement);
    Message(channel.out, 'C')
        .AddString(statement.tag + (has_count ? " " + std::to_string(changed_rows_.value_or(rows)) : ""));
  }
}

void Portal::SetAside(cxx::Connection& connection, size_t& budget) {
  for (std::string row; set_aside_bytes_ <= budget && AppendNextRow(connection, row);) {
    set_aside_bytes_ += row.size() + sizeof(std::string);
    set_aside_.push_back(std::exchange(row, {}));
  }
  if (set_aside_bytes_ > budget) {
    was_lost_ = true;
    set_aside_ = {};
    set_aside_bytes_ = 0;
    encoder_.reset();
    result_.reset();
  }
  budget -= set_aside_bytes_;
}

}  // namespace duckseal::postgres
