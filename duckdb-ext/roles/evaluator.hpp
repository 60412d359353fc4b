#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resident/workshop.hpp"
#include "roles/derivation.hpp"

namespace duckseal::roles {

/// The rows of a view, or why it has none.
struct ViewStore {
  resident::StoreFile store;
  uint64_t rows = 0;
  /// It may quote hidden data.
  std::string problem;
  /// Set if a file beneath the view is the cause.
  std::optional<UnreadableFile> unreadable;

  bool IsLoaded() const { return store.file != nullptr; }
};

/// By the view's name.
using ViewStores = std::map<std::string, ViewStore>;

/// What an analyst gives an approved query, in the order of its parameters.
using Arguments = std::vector<std::optional<std::string>>;

/// Runs the owner's SQL once, in an instance that has the tables beneath it. Nothing of an analyst's gets in but
/// checked values, and nothing gets out but the result. Its errors may quote hidden data, so they are for the owner.
class Evaluator {
 public:
  Evaluator(const Derivation& derivation, const resident::Workplace& place, resident::OnProgress on_progress);

  /// A failure is part of the result. It gives up at once if `suspect`, which failed an earlier load, still does.
  ViewStore LoadView(const std::string& name, const std::optional<UnreadableFile>& suspect);

  /// Throws an SqlError unless the policy allows these. That error depends on no data, and is for the analyst.
  void Accept(const Arguments& arguments);
  /// With the accepted arguments.
  void Call(const std::function<void(const cxx::DataChunk&)>& take);

 private:
  ViewStore FillStore(const std::string& name);
  cxx::Value Checked(const Parameter& parameter, const std::optional<std::string>& argument);
  cxx::QueryResult Execute(const std::string& sql, const std::vector<cxx::NamedParam>& parameters);
  /// Shows the instance the tables, and returns the query of the result.
  std::string Prepare();

  const Derivation& derivation_;
  const std::string dataset_folder_;
  resident::Workshop workshop_;
  std::vector<cxx::NamedParam> accepted_;
};

}  // namespace duckseal::roles
