#pragma once

#include <functional>
#include <optional>

#include "server/dialect/backend.hpp"

namespace duckseal::postgres {

/// A scalar function from text to text, or to NULL. Macros in the SQL files give it PostgreSQL's name and types.
struct TextFunction {
  enum class Kind {
    kPure,
    kReadsBackend,
    kActs,
  };

  /// What one call has to go on. It is not called if an argument is NULL.
  class Call {
   public:
    explicit Call(cxx::Context& running) : context(running) {}

    std::string Text(size_t index) const { return std::string(arguments.at(index)); }
    int64_t Integer(size_t index) const;
    Backend& Caller();

    cxx::Context& context;
    std::vector<std::string_view> arguments;

   private:
    Backend* caller_ = nullptr;
  };

  using Result = std::optional<std::string>;

  std::string name;
  size_t arity;
  Kind kind;
  std::function<Result(Call&)> run;

  void Register(cxx::Connection& connection) const;
};

/// Runs `work` inside DuckDB, so that our errors reach the client with their SQLSTATE.
void ThroughEngine(const std::function<void()>& work);

}  // namespace duckseal::postgres
