#pragma once

namespace duckseal::roles {

// Where a role's tables are.
constexpr const char* kDatabase = "duckseal";
constexpr const char* kSchema = "public";

}  // namespace duckseal::roles
