#include "server/dialect/parameter_types.hpp"

#include <algorithm>
#include <functional>

#include "allocators/planning_stop.hpp"
#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/sql_state.hpp"
#include "server/roles/allowed_statements.hpp"

namespace duckseal::postgres {
namespace {

/// Binding takes time in proportion to the statement, so only this many parameters are looked at one by one.
constexpr size_t kMostSingleProbes = 32;

/// One place where a parameter stands.
struct Use {
  size_t number;
  size_t at;
};

std::vector<Use> UsesIn(const Tokens& tokens, size_t parameter_count) {
  std::vector<Use> uses;
  for (size_t at = 0; at < tokens.Size(); at++) {
    const size_t number = tokens.ParameterNumber(at);
    if (number > 0 && number <= parameter_count) uses.push_back({number, at});
  }
  return uses;
}

ParameterType TypeWanted(const std::string& duckdb_type) {
  ParameterType type{WireTypeFor(duckdb_type), duckdb_type};
  type.wire.modifier = -1;
  return type;
}

std::string Cast(const std::string& value, const ParameterType& type) {
  const bool is_wanted_type = !type.wanted.empty() && type.wire.element->oid != Oid::kNumeric;
  return "CAST(" + value + " AS " + (is_wanted_type ? type.wanted : type.wire.Holder()) + ")";
}

/// Some functions, such as `round` and `generate_series`, bind only with a constant.
std::string Constant(const std::string& /*name*/, const ParameterType& type) {
  return Cast(type.wire.element->category == 'N' && !type.wire.is_array ? "1" : "NULL", type);
}

bool IsSettled(const cxx::LogicalType& type) {
  using Id = cxx::LogicalTypeId;
  const Id id = type.GetTypeId();
  return id != Id::UNKNOWN && id != Id::INVALID && id != Id::SQLNULL && id != Id::ANY;
}

class Inference {
 public:
  Inference(cxx::Connection& connection, std::string sql, std::vector<std::optional<ParameterType>> known)
      : connection_(connection),
        tokens_(std::move(sql)),
        uses_(UsesIn(tokens_, known.size())),
        known_(std::move(known)) {}

  std::vector<ParameterType> Run() {
    std::map<size_t, const Use*> first_uses;
    for (const Use& use : uses_) {
      if (!known_[use.number - 1]) first_uses.emplace(use.number, &use);
    }
    if (!first_uses.empty()) Ask(first_uses);
    // DuckDB gives up at the first parameter that it cannot place, so the rest are asked about alone.
    ForEachUnknown([&](const Use& use) {
      if (uses_.size() > 1) Ask({{use.number, &use}});
    });
    ForEachUnknown([&](const Use& use) { Guess(use); });

    std::vector<ParameterType> types;
    types.reserve(known_.size());
    for (const auto& type : known_) types.push_back(type.value_or(ParameterType{{}, "", true}));
    return types;
  }

 private:
  void ForEachUnknown(const std::function<void(const Use&)>& probe) {
    size_t probes = 0;
    for (const Use& use : uses_) {
      if (!known_[use.number - 1] && !lacks_name_ && probes++ < kMostSingleProbes) probe(use);
    }
  }

  /// Binds the statement with a constant for every use of a parameter, except those asked about, which go by their
  /// number.
  std::optional<cxx::Signature> Probe(const std::map<size_t, const Use*>& asked) try {
    Edits edits;
    for (const Use& use : uses_) {
      const std::string name(tokens_.Text(use.at));
      const auto& type = known_[use.number - 1];
      if (asked.count(use.number) == 0 || asked.at(use.number) != &use) {
        edits.Replace(use.at, type ? " " + Constant(name, *type) : " NULL ");
      }
    }
    return connection_.Bind(roles::ParseAllowed(connection_, edits.Apply(tokens_)).statement);
  } catch (const std::exception& error) {
    // A statement that is being stopped says nothing about types.
    if (planning_stop::HasStoppedThisThread() || StartsWith(error.what(), "INTERRUPT")) throw;
    const std::string state = SqlState(error.what());
    lacks_name_ = lacks_name_ || state == "42P01" || state == "42703";
    return std::nullopt;
  }

  void Ask(const std::map<size_t, const Use*>& asked) {
    const std::optional<cxx::Signature> signature = Probe(asked);
    for (size_t i = 0; signature && i < signature->parameters.GetFieldCount(); i++) {
      const auto use = asked.find(std::stoul(std::string(signature->parameters.GetFieldName(i))));
      const cxx::LogicalType type = signature->parameters.GetFieldType(i);
      if (use != asked.end() && IsSettled(type)) known_[use->first - 1] = TypeWanted(type.ToText());
    }
  }

  void Guess(const Use& use) {
    std::optional<ParameterType>& type = known_[use.number - 1];
    for (const Oid oid : {Oid::kText, Oid::kFloat8, Oid::kInt4, Oid::kTimestampTz}) {
      type = ParameterType{{&TypeOf(oid)}, "", true};
      if (Probe({})) return;
    }
    type.reset();
  }

  cxx::Connection& connection_;
  const Tokens tokens_;
  const std::vector<Use> uses_;
  std::vector<std::optional<ParameterType>> known_;
  /// A table or a column does not exist, so no choice of types will help.
  bool lacks_name_ = false;
};

/// What stands for a parameter while the result is described.
using StandIn = std::string (*)(const std::string& name, const ParameterType& type);

std::string CastUnlessText(const std::string& name, const ParameterType& type) {
  return type.wire.IsText() ? name : Cast(name, type);
}

std::string ConstantOrNull(const std::string& name, const ParameterType& type) {
  return type.wire.IsText() ? "NULL" : Constant(name, type);
}

bool HasAllTypes(const cxx::Schema& schema) {
  for (size_t i = 0; i < schema.GetFieldCount(); i++) {
    if (schema.GetFieldType(i).GetTypeId() == cxx::LogicalTypeId::UNKNOWN) return false;
  }
  return true;
}

cxx::Schema BindWithTypes(cxx::Connection& connection, const Statement& statement,
                          const std::vector<ParameterType>& types) {
  const Tokens tokens(statement.rewritten.sql);
  std::exception_ptr first_error;
  for (const StandIn stand_in : {CastUnlessText, Cast, Constant, ConstantOrNull}) {
    Edits edits;
    for (size_t at = 0; at < tokens.Size(); at++) {
      const size_t number = tokens.ParameterNumber(at);
      if (number == 0 || number > types.size()) continue;
      edits.Replace(at, " " + stand_in(std::string(tokens.Text(at)), types[number - 1]) + " ");
    }
    try {
      cxx::Schema schema = connection.Bind(roles::ParseAllowed(connection, edits.Apply(tokens)).statement).output;
      if (HasAllTypes(schema)) return schema;
    } catch (const cxx::Exception&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  throw SqlError("42P18", "could not determine the types of the parameters. Cast them, as in $1::integer");
}

}  // namespace

std::vector<ParameterType> InferParameterTypes(cxx::Connection& connection, const Statement& statement,
                                               const std::vector<std::optional<WireType>>& declared) {
  std::vector<std::optional<ParameterType>> known(declared.size());
  for (size_t i = 0; i < declared.size(); i++) {
    if (declared[i] && !declared[i]->IsText()) known[i] = ParameterType{*declared[i], ""};
  }
  return Inference(connection, statement.rewritten.sql, std::move(known)).Run();
}

std::optional<ResultColumns> DescribeResult(cxx::Connection& connection, const Statement& statement,
                                            const std::vector<ParameterType>& types) {
  if (!statement.MayReturnRows()) return std::nullopt;
  const bool has_parameters = statement.parameter_count > 0;
  const cxx::Schema schema =
      has_parameters ? BindWithTypes(connection, statement, types) : connection.Bind(statement.Tree(connection)).output;
  if (!statement.ReturnsRows(schema)) return std::nullopt;
  ResultColumns columns = DescribeColumns(schema);
  // A parameter's own digits can widen a decimal.
  const auto is_numeric = [](const ParameterType& type) { return type.wire.element->category == 'N'; };
  if (std::any_of(types.begin(), types.end(), is_numeric)) {
    for (ResultColumn& column : columns) column.type.modifier = -1;
  }
  return columns;
}

}  // namespace duckseal::postgres
