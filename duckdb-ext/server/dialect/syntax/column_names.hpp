#pragma once

#include <string>
#include <vector>

namespace duckseal::postgres {

/// The columns of a subquery may share a name in PostgreSQL, where DuckDB would call the second `id` `id_1`. So those
/// get a mark, which the client does not see.
std::vector<std::string> WithDuplicatesMarked(std::vector<std::string> names);
std::string WithoutDuplicateMark(std::string name);

/// `alias(a, b)`, with all of them quoted.
std::string AliasWithColumns(const std::string& alias, const std::vector<std::string>& columns);

}  // namespace duckseal::postgres
