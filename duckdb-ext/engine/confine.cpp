// Compiled without access control: DuckDB exports no function that reaches the system catalog or a database's mode.

#include "duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/window_function_catalog_entry.hpp"
#include "duckdb/common/types/type_manager.hpp"
#include "duckdb/common/vector/struct_vector.hpp"
#include "duckdb/function/cast/cast_function_set.hpp"
#include "duckdb/main/attached_database.hpp"
#include "duckdb/main/capi_v2/capi_v2_internal.hpp"
#include "duckdb/main/database_manager.hpp"
#include "engine/errors.hpp"
#include "engine/hooks.hpp"
#include "engine/overloads.hpp"

namespace duckseal {
namespace {

using duckdb::ScalarFunction;
using duckdb::ScalarFunctionCatalogEntry;

/// Throws if there is no such function, since a check that is not in place would go unnoticed.
template <class Visit>
void ForEachScalarOverload(void* factory, const std::string& wanted, const Visit& visit) {
  bool is_found = false;
  ForEachOverload<ScalarFunctionCatalogEntry>(factory, [&](const std::string& name, ScalarFunction& function) {
    if (name != wanted) return;
    is_found = true;
    visit(function);
  });
  if (!is_found) throw Error("DuckDB has no scalar function " + Quoted(wanted));
}

template <class Result, class... Arguments>
Result Refuse(Arguments... /*arguments*/) {
  ThrowToEngine("Permission",
                "This function is not available to analysts. docs/reference/server.md lists what is allowed");
}

// A bind step is a plain function pointer. These are the same in every database.
std::atomic<duckdb::bind_scalar_function_t> checker_bind{nullptr};
std::atomic<duckdb::bind_scalar_function_t> checked_bind{nullptr};

duckdb::unique_ptr<duckdb::FunctionData> BindWithCheck(duckdb::BindScalarFunctionInput& input) {
  checker_bind.load()(input);
  return checked_bind.load()(input);
}

std::atomic<void (*)(const VariantRows&)> variant_check{nullptr};
std::atomic<duckdb::bind_cast_function_t> builtin_bind_cast{nullptr};
std::atomic<duckdb::cast_function_t> cast_to_variant{nullptr};
std::atomic<duckdb::aggregate_finalize_t> finalize_variant{nullptr};

void CheckVariants(duckdb::Vector& variants, size_t first, size_t count) {
  // A shredded vector has a struct's own fields, and is no deeper than that type.
  if (count == 0 || variants.GetVectorType() == duckdb::VectorType::SHREDDED_VECTOR) return;
  if (variants.Buffer().GetBufferType() != duckdb::VectorBufferType::STRUCT_BUFFER) {
    ThrowToEngine("Invalid Input", "The server cannot check how deeply this VARIANT is nested");
  }
  auto& fields = static_cast<duckdb::VectorStructBuffer&>(variants.BufferMutable()).GetChildren();
  const bool is_constant = variants.GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR;
  try {
    variant_check.load()(
        {fields.data() + 1, fields.data() + 2, fields.data() + 3, first, is_constant ? 1 : count, &variants});
  } catch (const Error& error) {
    ThrowToEngine("Invalid Input", error.what());
  }
}

bool CastToVariant(duckdb::Vector& source, duckdb::Vector& result, duckdb::idx_t count,
                   duckdb::CastParameters& parameters) {
  const bool is_cast = cast_to_variant.load()(source, result, count, parameters);
  if (is_cast) CheckVariants(result, 0, count);
  return is_cast;
}

duckdb::BoundCastInfo BindCast(duckdb::BindCastInput& input, const duckdb::LogicalType& source,
                               const duckdb::LogicalType& target) {
  duckdb::BoundCastInfo cast = builtin_bind_cast.load()(input, source, target);
  // The only other cast to VARIANT, which takes nothing but nulls, has no state.
  if (target.id() == duckdb::LogicalTypeId::VARIANT && cast.HasInitLocalState()) {
    cast_to_variant = cast.function;
    cast.function = CastToVariant;
  }
  return cast;
}

void FinalizeVariant(duckdb::Vector& states, duckdb::AggregateFinalizeInputData& input, duckdb::Vector& result,
                     duckdb::idx_t count, duckdb::idx_t offset) {
  finalize_variant.load()(states, input, result, count, offset);
  CheckVariants(result, offset, count);
}

}  // namespace

void RefuseOtherFunctions(void* factory, const FunctionNames& allowed) {
  // The function itself refuses, so it does not matter how SQL spells it, or which macro or string leads there.
  ForEachOverload<duckdb::TableFunctionCatalogEntry>(factory, [&](const std::string& name, auto& function) {
    if (allowed.table.count(name) > 0) return;
    function.bind = Refuse;
    function.bind_replace = nullptr;
    function.bind_operator = nullptr;
  });
  ForEachOverload<ScalarFunctionCatalogEntry>(factory, [&](const std::string& name, ScalarFunction& function) {
    if (allowed.other.count(name) > 0) return;
    function.SetResolveTypesCallback(Refuse);
    function.SetBindCallback(Refuse);
    function.SetBindExpressionCallback(nullptr);
  });
  const auto refuse_unlisted = [&](const std::string& name, auto& function) {
    if (allowed.other.count(name) == 0) function.SetBindCallback(Refuse);
  };
  ForEachOverload<duckdb::AggregateFunctionCatalogEntry>(factory, refuse_unlisted);
  ForEachOverload<duckdb::WindowFunctionCatalogEntry>(factory, refuse_unlisted);
}

void Confine(void* factory, const FunctionNames& allowed) {
  RefuseOtherFunctions(factory, allowed);
  for (const auto& database : Unwrap(factory).GetDatabase().db_manager->databases) {
    database.second->type = duckdb::AttachedDatabaseType::READ_ONLY_DATABASE;
  }
}

void CheckArgumentsOf(void* factory, const std::string& function, const ArgumentCheck& check) {
  ForEachScalarOverload(factory, function, [&](ScalarFunction& overload) {
    overload.SetFallible();
    overload.SetFunctionCallback([check, run = overload.GetFunctionCallback()](duckdb::DataChunk& arguments,
                                                                               duckdb::ExpressionState& state,
                                                                               duckdb::Vector& result) {
      std::vector<void*> vectors;
      vectors.reserve(arguments.data.size());
      for (duckdb::Vector& argument : arguments.data) vectors.push_back(&argument);
      try {
        check(vectors);
      } catch (const Error& error) {
        ThrowToEngine("Invalid Input", error.what());
      }
      run(arguments, state, result);
    });
  });
}

void CheckNewVariants(void* factory, void (*check)(const VariantRows&)) {
  variant_check = check;
  duckdb::BindCastFunction& casts =
      Unwrap(factory).GetDatabase().config.type_manager.get()->cast_functions.get()->default_bind_function;
  builtin_bind_cast = std::exchange(casts.function, BindCast);

  ForEachScalarOverload(factory, "variant_bytes_to_variant", [](ScalarFunction& overload) {
    overload.SetFallible();
    overload.SetFunctionCallback([run = overload.GetFunctionCallback()](duckdb::DataChunk& arguments,
                                                                        duckdb::ExpressionState& state,
                                                                        duckdb::Vector& result) {
      run(arguments, state, result);
      CheckVariants(result, 0, result.Buffer().Size());
    });
  });
  ForEachOverload<duckdb::AggregateFunctionCatalogEntry>(factory, [](const std::string& name, auto& function) {
    if (name != "variant_group_object") return;
    finalize_variant = function.GetStateFinalizeCallback();
    function.SetStateFinalizeCallback(FinalizeVariant);
  });
}

void CheckBindingOf(void* factory, const std::set<std::string>& functions, const std::string& checker) {
  duckdb::shared_ptr<duckdb::ScalarFunctionInfo> info;
  ForEachScalarOverload(factory, checker, [&](ScalarFunction& overload) {
    checker_bind = overload.GetBindCallback();
    info = overload.GetFunctionInfo();
  });
  for (const std::string& function : functions) {
    ForEachScalarOverload(factory, function, [&](ScalarFunction& overload) {
      const duckdb::bind_scalar_function_t bind = overload.GetBindCallback();
      if (bind == BindWithCheck) return;  // Aliases share their overloads.
      if (bind == nullptr || (checked_bind != nullptr && checked_bind != bind) || overload.HasExtraFunctionInfo()) {
        throw Error("the bind step of " + Quoted(function) + " is not as duckseal expects");
      }
      checked_bind = bind;
      overload.SetExtraFunctionInfo(info);
      overload.SetBindCallback(BindWithCheck);
    });
  }
}

}  // namespace duckseal
