#include "postgres/prepared.hpp"

#include "crypto/encoding.hpp"
#include "postgres/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

/// PostgreSQL's type "unknown", which some drivers declare.
constexpr uint32_t kUnknown = 705;

cxx::Value ValueOf(cxx::Factory& factory, const Parameter& parameter, const std::string& wanted) {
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

}  // namespace

Prepared::Prepared(Statement statement, std::vector<uint32_t> declared)
    : statement_(std::move(statement)), ids_(std::move(declared)) {
  ids_.resize(std::max(ids_.size(), statement_.parameter_count));
  std::replace(ids_.begin(), ids_.end(), kUnknown, 0U);
}

std::optional<WireType> Prepared::TypeTold(size_t index) const {
  return index < ids_.size() ? FindType(ids_[index]) : std::nullopt;
}

const std::vector<ParameterType>& Prepared::Inferred(cxx::Connection& connection) {
  if (!inferred_) {
    std::vector<std::optional<WireType>> declared;
    for (size_t i = 0; i < ids_.size(); i++) declared.push_back(TypeTold(i));
    inferred_ = InferParameterTypes(connection, statement_, declared);
  }
  return *inferred_;
}

void Prepared::Describe(cxx::Connection& connection) {
  std::vector<ParameterType> types = ids_.empty() ? std::vector<ParameterType>() : Inferred(connection);
  for (size_t i = 0; i < ids_.size(); i++) {
    if (ids_[i] == 0) {
      ids_[i] = types[i].wire.Id();
    } else if (TypeTold(i).value_or(WireType()).IsText() && statement_.rewritten.exact_parameters.count(i + 1) == 0) {
      types[i] = {};
    }
  }
  if (statement_.As<command::Query>() != nullptr) described_ = DescribeResult(connection, statement_, types);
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

Parameter Prepared::ParameterFor(cxx::Connection& connection, const Arguments& arguments, size_t index) {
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
    return is_left_to_duckdb ? Parameter{"", value} : Decode(inferred.wire, is_binary, value);
  }
  Parameter parameter = Decode(*told, is_binary, value);
  const bool is_cast_to_numeric = statement_.rewritten.exact_parameters.count(index + 1) > 0;
  if (is_cast_to_numeric && !told->is_array) return Decode({&TypeOf(Oid::kNumeric)}, false, parameter.text);
  // DuckDB would round a number that comes as text to the type of the column beside it.
  const auto number = told->IsText() && value ? Decimal::Parse(*value) : std::nullopt;
  if (!number || number->IsIntegral()) return parameter;
  const ParameterType& inferred = Inferred(connection)[index];
  const bool is_for_number = !inferred.is_guess && !inferred.wire.is_array && inferred.wire.element->category == 'N';
  return is_for_number ? Decode(inferred.wire, false, value) : parameter;
}

std::vector<cxx::NamedParam> Prepared::Bind(cxx::Connection& connection, const Arguments& arguments) {
  std::vector<cxx::NamedParam> values;
  for (const std::string_view name : statement_.parsed->GetParameterNames()) {
    const size_t number = std::stoul(std::string(name));
    if (number == 0 || number > arguments.values.size()) {
      throw SqlError("42P02", "there is no parameter $" + std::string(name));
    }
    const Parameter parameter = ParameterFor(connection, arguments, number - 1);
    const std::string wanted = inferred_ ? (*inferred_)[number - 1].wanted : "";
    values.push_back({std::string(name), ValueOf(connection.GetFactory(), parameter, wanted)});
  }
  return values;
}

}  // namespace duckseal::postgres
