#pragma once

#include "engine/api.hpp"

namespace duckseal::server {

/// The functions with which the owner's side binds SQL as an evaluator will. No role's database has them.
///
///   duckseal_add_postgres_meaning()   prepares the database, once
///   duckseal_translate(sql)           gives a statement as such a database has to get it
///   duckseal_postgres_type(type)      gives the name that analysts see for one of its types
void RegisterOwnersBinding(cxx::Extension& extension, cxx::Factory& factory);

}  // namespace duckseal::server
