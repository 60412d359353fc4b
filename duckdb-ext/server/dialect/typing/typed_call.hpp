#pragma once

#include <functional>
#include <optional>
#include <string>

#include "server/dialect/typing/resolution.hpp"

namespace duckseal::postgres {

/// A call whose arguments' types are known. A definition answers it with a *template*: an expression in DuckDB's SQL
/// and with DuckDB's meaning, in which
///
///   $1            is the first argument, converted to its parameter's type
///   given(1)      is that argument as it was given
///   pg.name(...)  is a typed call in its turn, and so is pg."+"(...)
///
/// An argument is evaluated once, however often the template names it. Arguments count from 1 here too.
class TypedCall {
 public:
  struct Argument {
    SqlType type;
    /// A constant as it stands, or the value of a parameter. Unlike other constants, it costs nothing to ask for.
    bool is_bare_constant = false;
    /// It is the same for every row.
    bool is_constant = false;
    bool may_repeat = false;
  };
  using Evaluate = std::function<std::optional<std::string>(size_t number)>;

  TypedCall(std::string name, std::vector<Argument> arguments, Evaluate evaluate)
      : name_(std::move(name)), arguments_(std::move(arguments)), evaluate_(std::move(evaluate)) {}

  const std::string& Name() const { return name_; }
  size_t Count() const { return arguments_.size(); }
  const Argument& At(size_t number) const { return arguments_.at(number - 1); }
  /// As it was given.
  const SqlType& Type(size_t number) const { return At(number).type; }
  SqlTypes Types() const;
  /// That of `$number`.
  const SqlType& Converted(size_t number) const { return converted_.at(number - 1); }
  void SetConverted(SqlTypes types) { converted_ = std::move(types); }

  /// As DuckDB casts it to text, if it is the same for every row and not null. Put it in a template with `SqlString`.
  std::optional<std::string> Constant(size_t number);
  bool HasReadConstant() const { return has_read_constant_; }

  /// These are parts of templates.
  static std::string Given(size_t number) { return "given(" + std::to_string(number) + ")"; }
  std::string As(size_t number, const SqlType& type) const;
  /// The same call, with the meaning that DuckDB gives it.
  std::string AsDuckDbs() const;

 private:
  std::string name_;
  std::vector<Argument> arguments_;
  SqlTypes converted_;
  Evaluate evaluate_;
  bool has_read_constant_ = false;
};

/// The SQL that DuckDB binds for a template.
std::string Expanded(const TypedCall& call, const std::string& sql_template);

}  // namespace duckseal::postgres
