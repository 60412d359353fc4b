#pragma once

// PostgreSQL's functions, operators and casts, by their names and the types of their parameters.

#include <map>

#include "server/dialect/syntax/vocabulary.hpp"
#include "server/dialect/typing/kernels.hpp"
#include "server/dialect/typing/typed_call.hpp"

namespace duckseal::postgres {

/// A signature is a name and PostgreSQL's types: `lpad(text, int4)`, `+(date, int4)` or `concat(any...)`.
///
/// - A call that fits no signature has DuckDB's meaning. So a name needs all of PostgreSQL's signatures that an
/// argument
///   could fit or be converted to, or a quoted constant will choose the wrong one.
/// - `::text(float8)` is a cast, and takes only that very type. `fit varchar(text, int4)` applies a type's modifiers.
/// - A name that begins with `_` is only for templates.
class Meanings {
 public:
  /// Gives a template, as typed_call.hpp describes it, or throws SqlError.
  using Expand = std::function<std::string(TypedCall&)>;

  void Sql(std::string_view signature, std::string sql_template);
  void Custom(std::string_view signature, Expand expand);
  /// The signature follows from the function's own, as kernels.hpp describes.
  template <class Function>
  void Native(const std::string& name, Function function) {
    AddKernel(name, KernelOf(function));
  }
  /// What a call means that fits no signature.
  void Otherwise(const std::string& name, Expand expand);
  /// PostgreSQL has it, and DuckDB would give another answer. `advice` says what to write instead.
  void Refuse(std::string_view signature, const std::string& advice);
  /// Its templates give a list, and the call gives a row for each element. `columns` are the names of PostgreSQL's OUT
  /// parameters, if it has any. With several, the elements are structs of those fields.
  void GivesRows(const std::string& name, std::vector<std::string> columns = {});

  /// A type of PostgreSQL's that none of DuckDB's can stand for. Its holder is `base` under a name of its own.
  struct OwnType {
    std::string base;
    /// DuckDB's own casts to it and from it go through text, unless there is a `Conversion`.
    Kernel from_text;
    Kernel to_text;
    /// Gives a bytea that is equal if the values are, and in their order. GROUP BY, joins and the like use it.
    Kernel sort_key;
  };
  void AddOwnType(Oid oid, OwnType type) { own_types_.emplace(TypeOf(oid).holder, std::move(type)); }

  /// A cast that DuckDB itself runs, to or from an own type. With a cost, it does so unasked to fit one of its
  /// functions.
  struct Conversion {
    Kernel kernel;
    int64_t implicit_cost = -1;
  };
  void AddConversion(Conversion conversion);

  /// For what DuckDB needs to have registered, such as an aggregate. It returns the names that analysts' SQL may reach.
  using Registration = std::function<std::vector<std::string>(cxx::Connection&)>;
  void AddRegistration(Registration registration) { registrations_.push_back(std::move(registration)); }

  std::string TemplateFor(TypedCall& call) const;
  bool HasCast(const SqlType& from, const SqlType& to) const;
  const Kernel* FindKernel(const std::string& signature) const;
  const OwnType* FindOwnType(std::string_view holder) const;
  const Conversion* FindConversion(const std::string& from, const std::string& to) const;
  const auto& OwnTypes() const { return own_types_; }
  const auto& Conversions() const { return conversions_; }
  const auto& Registrations() const { return registrations_; }
  const Vocabulary& ItsVocabulary() const { return vocabulary_; }

 private:
  struct Candidates {
    std::vector<ParameterList> parameters;
    std::vector<Expand> expansions;
    Expand otherwise;
  };

  Candidates& Named(const std::string& name);
  void Add(const std::string& name, ParameterList parameters, Expand expand);
  void AddKernel(const std::string& name, Kernel kernel);

  std::map<std::string, Candidates> overloads_;
  std::map<std::string, Kernel> kernels_;
  std::map<std::string, OwnType, std::less<>> own_types_;
  std::map<std::pair<std::string, std::string>, Conversion> conversions_;
  std::vector<Registration> registrations_;
  Vocabulary vocabulary_;
};

/// Takes a kernel's signature and its arguments.
constexpr const char* kRunKernel = "_pg_run";

/// Those of functions/.
const Meanings& AllMeanings();

}  // namespace duckseal::postgres
