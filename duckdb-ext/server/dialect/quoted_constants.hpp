#pragma once

#include "engine/api.hpp"
#include "server/dialect/syntax/rewriter.hpp"

namespace duckseal::postgres {

/// A constant in quotes takes the type of its place, and some drivers write parameters that way. This respells those
/// that DuckDB would then misread, such as '5.005' beside a column with two places, or '{1,2}' beside a list.
void RespellQuotedConstants(cxx::Connection& connection, Rewritten& statement);

}  // namespace duckseal::postgres
