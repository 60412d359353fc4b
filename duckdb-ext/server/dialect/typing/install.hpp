#pragma once

#include "engine/api.hpp"

namespace duckseal::postgres {

/// Gives a database the types and functions that translated SQL needs, and returns the functions' names. It also reads
/// text, and finds the type of a CASE or a UNION, as PostgreSQL does from then on. No other connection may exist yet.
FunctionNames AddPostgresMeaning(cxx::Connection& connection);

// Its parts.

std::vector<std::string> AddCallFunctions(cxx::Connection& connection);
std::vector<std::string> AddOwnTypes(cxx::Connection& connection);

/// The same for every database. Takes a holder's name, for a type that has no modifiers.
const cxx::LogicalType& EngineType(cxx::Factory& factory, const std::string& holder);

/// A function of any arguments, which sees nulls, and has the type that its callback resolves.
cxx::ScalarFunction OpenFunction(cxx::Factory& factory, const std::string& name);

}  // namespace duckseal::postgres
