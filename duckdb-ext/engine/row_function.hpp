#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/api.hpp"

namespace duckseal {

/// A table function that takes text and returns a few rows. It acts when it runs, not when it is bound or explained.
struct RowFunction {
  using Row = std::vector<cxx::Value>;
  using Arguments = std::vector<std::string>;

  struct Column {
    std::string name;
    std::string type;
  };

  std::string name;
  std::vector<std::string> parameters;
  std::vector<Column> columns;
  std::function<std::vector<Row>(cxx::Context&, const Arguments&)> run;

  /// `target` is the extension, or a connection of another database.
  template <class Target>
  void Register(Target& target, cxx::Factory& factory) const {
    cxx::TableFunction function = Build(factory);
    target.Register(function);
  }
  cxx::TableFunction Build(cxx::Factory& factory) const;
};

template <class... Values>
RowFunction::Row MakeRow(cxx::Factory& factory, const Values&... values) {
  RowFunction::Row row;
  const auto add = [&](const auto& value) {
    if constexpr (std::is_arithmetic_v<std::decay_t<decltype(value)>>) {
      row.push_back(cxx::Value::Create(factory, value));
    } else {
      row.push_back(TextValue(factory, value));
    }
  };
  (add(values), ...);
  return row;
}

/// Runs `work` and reports our errors as DuckDB's Invalid Input errors.
template <class Work>
auto AsSqlError(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw cxx::InvalidInputException(error.what());
  }
}

}  // namespace duckseal
