#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/roles/rights.hpp"
#include "stores/job_database.hpp"

namespace duckseal::roles {

constexpr uint64_t kMostListRows = 1'000'000;

/// One text, or for a list those of its values, row after row.
using CallArgument = std::vector<std::optional<std::string>>;
/// What an analyst gives an approved query, in the order of its parameters.
using CallArguments = std::vector<CallArgument>;

/// Returns the single values, and gives the database a table for each list. Throws an SqlError unless the parameters
/// allow them. That error depends on nothing but the arguments, and is for the analyst.
std::vector<cxx::NamedParam> AcceptArguments(stores::JobDatabase& database, const std::vector<Parameter>& parameters,
                                             const CallArguments& arguments);

}  // namespace duckseal::roles
