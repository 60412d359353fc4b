#include "server/pgwire/prepared.hpp"

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"

namespace duckseal::postgres {
namespace {

/// PostgreSQL's type "unknown", which some drivers declare.
constexpr uint32_t kUnknown = 705;

cxx::Value ValueOf(cxx::Factory& factory, const DecodedValue& parameter, const std::string& wanted) {
  cxx::Value value = parameter.text ? TextValue(factory, *parameter.text)
                                    : cxx::Value::CreateNull(factory, factory.CreateType(cxx::LogicalTypeId::VARCHAR));
  // DuckDB treats a text parameter as it does a string constant: it takes the type that its place needs.
  if (parameter.type.empty() || parameter.type == "VARCHAR") return value;
  // These have values that PostgreSQL's type for them lacks, or take no implicit cast from it.
  const bool is_special =
      wanted == "TIMESTAMP_NS" || wanted == "UTINYINT" || wanted == "USMALLINT" || wanted == "UINTEGER";
  try {
    if (is_special) return value.Cast(factory, factory.ParseType(wanted));
  } catch (const cxx::Exception&) {  // NOLINT(bugprone-empty-catch): a value out of range can still be compared
  }
  return value.Cast(factory, factory.ParseType(parameter.type));
}

/// Whether a client that decodes by one of them, and names the values by it, is right about the other.
bool IsReadAlike(const ResultColumn& a, const ResultColumn& b) {
  return a.name == b.name && a.type.Id() == b.type.Id();
}

/// DuckDB's types count too, since all structs are sent as one type, and so are all decimals.
bool IsSameResult(const std::optional<ResultColumns>& a, const std::optional<ResultColumns>& b) {
  const auto is_same = [](const ResultColumn& x, const ResultColumn& y) {
    return IsReadAlike(x, y) && x.source_type == y.source_type;
  };
  if (!a || !b) return !a && !b;
  return std::equal(a->begin(), a->end(), b->begin(), b->end(), is_same);
}

}  // namespace

void ThrowChangedResult() { throw SqlError("0A000", "cached plan must not change result type"); }

Prepared::Prepared(Statement statement, std::vector<uint32_t> declared)
    : statement_(std::move(statement)), declared_(std::move(declared)) {
  declared_.resize(std::max(declared_.size(), statement_.parameter_count));
  std::replace(declared_.begin(), declared_.end(), kUnknown, 0U);
  ids_ = declared_;
}

std::optional<WireType> Prepared::TypeTold(size_t index) const {
  return index < ids_.size() ? FindType(ids_[index]) : std::nullopt;
}

std::vector<ParameterType> Prepared::Infer(cxx::Connection& connection) const {
  if (declared_.empty()) return {};
  std::vector<std::optional<WireType>> declared;
  declared.reserve(declared_.size());
  for (const uint32_t id : declared_) declared.push_back(FindType(id));
  return InferParameterTypes(connection, statement_, declared);
}

const std::vector<ParameterType>& Prepared::Inferred(cxx::Connection& connection) {
  if (!inferred_) inferred_ = Infer(connection);
  return *inferred_;
}

Prepared::Description Prepared::DescribeAfresh(cxx::Connection& connection) const {
  Description description{declared_, Infer(connection), std::nullopt};
  std::vector<ParameterType> types = description.inferred;
  for (size_t i = 0; i < declared_.size(); i++) {
    if (declared_[i] == 0) {
      description.ids[i] = types[i].wire.Id();
    } else if (FindType(declared_[i]).value_or(WireType()).IsText()) {
      types[i] = {};
    }
  }
  if (statement_.As<command::Query>() != nullptr) description.columns = DescribeResult(connection, statement_, types);
  return description;
}

void Prepared::Describe(cxx::Connection& connection) {
  if (is_described_) return;
  Description description = DescribeAfresh(connection);
  ids_ = std::move(description.ids);
  inferred_ = std::move(description.inferred);
  described_ = std::move(description.columns);
  is_described_ = true;
}

void Prepared::Revalidate(cxx::Connection& connection, const Definitions& now) {
  if (now == definitions_) return;
  inferred_.reset();
  if (is_described_) {
    Description description = DescribeAfresh(connection);
    if (!IsSameResult(description.columns, described_)) ThrowChangedResult();
    // PostgreSQL would keep the parameter's type, and a driver would go on cutting 10.6 down to fit it.
    if (description.ids != ids_ && !allows_other_parameter_types) {
      throw SqlError("0A000", "cached plan must not change parameter types");
    }
    inferred_ = std::move(description.inferred);
  }
  definitions_ = now;
}

void Prepared::RequireAsShown(const ResultColumns& columns) const {
  if (shown_ && !std::equal(columns.begin(), columns.end(), shown_->begin(), shown_->end(), IsReadAlike)) {
    ThrowChangedResult();
  }
}

std::vector<std::string> Prepared::ForAudit(const Arguments& arguments) const {
  std::vector<std::string> texts;
  for (const std::optional<std::string>& value : arguments.values) {
    const bool is_binary = arguments.formats.IsBinary(texts.size());
    if (const auto type = TypeTold(texts.size())) {
      texts.push_back(Decode(*type, is_binary, value).text.value_or("NULL"));
    } else {
      texts.push_back(!value ? "NULL" : is_binary ? "\\x" + Hex(*value) : *value);
    }
  }
  return texts;
}

DecodedValue Prepared::ParameterFor(cxx::Connection& connection, const Arguments& arguments, size_t index) {
  const std::optional<std::string>& value = arguments.values[index];
  const bool is_binary = arguments.formats.IsBinary(index);
  const std::optional<WireType> told = TypeTold(index);
  if (!told && ids_[index] != 0 && is_binary && value) {
    throw SqlError("0A000",
                   "binary parameters of type " + std::to_string(ids_[index]) + " are not supported; send text");
  }
  if (!told) {
    const ParameterType& inferred = Inferred(connection)[index];
    const bool is_left_to_duckdb = !is_binary && (inferred.is_guess || inferred.wire.Holder() == "JSON");
    return is_left_to_duckdb ? DecodedValue{"", value} : Decode(inferred.wire, is_binary, value);
  }
  return Decode(*told, is_binary, value);
}

std::vector<cxx::NamedParam> Prepared::Bind(cxx::Connection& connection, const cxx::SqlStatement& tree,
                                            const Arguments& arguments) {
  std::vector<cxx::NamedParam> values;
  for (const std::string_view name : tree.GetParameterNames()) {
    const size_t number = std::stoul(std::string(name));
    if (number == 0 || number > arguments.values.size()) {
      throw SqlError("42P02", "there is no parameter $" + std::string(name));
    }
    const DecodedValue parameter = ParameterFor(connection, arguments, number - 1);
    const std::string wanted = inferred_ ? (*inferred_)[number - 1].wanted : "";
    values.push_back({std::string(name), ValueOf(connection.GetFactory(), parameter, wanted)});
  }
  return values;
}

std::string Prepared::AsConstant(cxx::Connection& connection, const Arguments& arguments, size_t index) {
  const DecodedValue parameter = ParameterFor(connection, arguments, index);
  std::string quoted = SqlString(parameter.text.value_or(""));
  if (parameter.type.empty() || parameter.type == "VARCHAR") return quoted;
  const cxx::Value value = ValueOf(connection.GetFactory(), parameter, Inferred(connection)[index].wanted);
  return "CAST(" + quoted + " AS " + value.GetLogicalType().ToText() + ")";
}

}  // namespace duckseal::postgres
