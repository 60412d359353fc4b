#include "server/dialect/typing/meanings.hpp"

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/terms.hpp"

namespace duckseal::postgres {
namespace {

std::string SignatureOf(const std::string& name, const SqlTypes& types) {
  std::vector<std::string> names;
  names.reserve(types.size());
  for (const SqlType& type : types) names.push_back(type.Name());
  return name + "(" + Join(names, ", ") + ")";
}

ParameterList ParametersIn(std::string_view signature) {
  std::string_view list = signature.substr(signature.find('(') + 1);
  ParameterList parameters{{}, EndsWith(list, "...)")};
  list.remove_suffix(parameters.is_variadic ? 4 : 1);
  if (list.empty()) return parameters;
  for (const std::string_view name : Split(list, ',')) parameters.types.push_back(SqlType::Named(Trim(name)));
  return parameters;
}

CallKind KindOf(const std::string& name) {
  return StartsWith(name, "::") ? CallKind::kCast : IsOperator(name) ? CallKind::kOperator : CallKind::kFunction;
}

/// NULL and parameters are ambiguous in a macro's body too, which is bound again when it is used.
bool HasQuotedConstant(const TypedCall& call) {
  const SqlTypes types = call.Types();
  return std::any_of(types.begin(), types.end(),
                     [](const SqlType& type) { return type.IsUnknown() && type.holder == "VARCHAR"; });
}

}  // namespace

Meanings::Candidates& Meanings::Named(const std::string& name) {
  if (!StartsWith(name, "_")) vocabulary_.typed.insert(name);
  return overloads_[name];
}

void Meanings::Add(const std::string& name, ParameterList parameters, Expand expand) {
  Candidates& overloads = Named(name);
  const std::string signature = SignatureOf(name, parameters.types);
  for (const ParameterList& earlier : overloads.parameters) {
    if (SignatureOf(name, earlier.types) == signature) throw Error(signature + " is defined twice");
  }
  overloads.parameters.push_back(std::move(parameters));
  overloads.expansions.push_back(std::move(expand));
}

void Meanings::Custom(std::string_view signature, Expand expand) {
  Add(std::string(signature.substr(0, signature.find('('))), ParametersIn(signature), std::move(expand));
}

void Meanings::Sql(std::string_view signature, std::string sql_template) {
  Custom(signature, [sql = std::move(sql_template)](TypedCall& /*call*/) { return sql; });
}

void Meanings::AddKernel(const std::string& name, Kernel kernel) {
  const std::string signature = SignatureOf(name, kernel.parameters);
  std::string sql = std::string(kRunKernel) + "(" + SqlString(signature);
  for (size_t number = 1; number <= kernel.parameters.size(); number++) sql += ", $" + std::to_string(number);
  Add(name, {kernel.parameters}, [sql](TypedCall& /*call*/) { return sql + ")"; });
  kernels_.emplace(signature, std::move(kernel));
}

void Meanings::Otherwise(const std::string& name, Expand expand) {
  if (Named(name).otherwise) throw Error(name + " has two meanings for other arguments");
  Named(name).otherwise = std::move(expand);
}

void Meanings::Refuse(std::string_view signature, const std::string& advice) {
  Custom(signature, [advice](TypedCall& call) -> std::string {
    throw SqlError("0A000", SignatureOf(call.Name(), call.Types()) + " is not supported. " + advice);
  });
}

void Meanings::GivesRows(const std::string& name, std::vector<std::string> columns) {
  vocabulary_.giving_rows[name] = std::move(columns);
}

void Meanings::AddConversion(Conversion conversion) {
  std::pair types(conversion.kernel.parameters.at(0).holder, conversion.kernel.result.holder);
  conversions_.emplace(std::move(types), std::move(conversion));
}

std::string Meanings::TemplateFor(TypedCall& call) const {
  const SqlTypes given = call.Types();
  const auto found = overloads_.find(call.Name());
  if (found == overloads_.end()) throw SqlError("0A000", Quoted(call.Name()) + " is not supported");
  const Candidates& overloads = found->second;
  const std::vector<size_t> best = BestCandidates(KindOf(call.Name()), overloads.parameters, given);
  if (best.size() == 1) {
    call.SetConverted(ConvertedTypes(overloads.parameters[best[0]], given));
    return overloads.expansions[best[0]](call);
  }
  const auto is_unknown = [](const SqlType& type) { return type.IsUnknown(); };
  if (!best.empty() && (HasQuotedConstant(call) || std::none_of(given.begin(), given.end(), is_unknown))) {
    throw SqlError("42725", SignatureOf(call.Name(), given) + " is not unique. Cast its arguments");
  }
  call.SetConverted(given);
  return overloads.otherwise ? overloads.otherwise(call) : call.AsDuckDbs();
}

bool Meanings::HasCast(const SqlType& from, const SqlType& to) const {
  const auto found = overloads_.find("::" + to.Name());
  return found != overloads_.end() && !BestCandidates(CallKind::kCast, found->second.parameters, {from}).empty();
}

const Kernel* Meanings::FindKernel(const std::string& signature) const {
  const auto found = kernels_.find(signature);
  return found == kernels_.end() ? nullptr : &found->second;
}

const Meanings::OwnType* Meanings::FindOwnType(std::string_view holder) const {
  const auto found = own_types_.find(holder);
  return found == own_types_.end() ? nullptr : &found->second;
}

const Meanings::Conversion* Meanings::FindConversion(const std::string& from, const std::string& to) const {
  const auto found = conversions_.find({from, to});
  return found == conversions_.end() ? nullptr : &found->second;
}

}  // namespace duckseal::postgres
