#pragma once

#include <string>

#include "server/roles/rights.hpp"

namespace duckseal::roles {

/// The statement that makes the table macro which gives an approved query its name and its named parameters.
std::string CallMacro(const std::string& name, const OwnerSql& query);

}  // namespace duckseal::roles
