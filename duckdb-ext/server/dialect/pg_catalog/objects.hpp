#pragma once

// The numbers and names of pg_catalog's objects.

#include <array>

#include "server/dialect/backend.hpp"
#include "server/dialect/values/types.hpp"

namespace duckseal::postgres {

struct NamedObject {
  int64_t oid;
  std::string name;
};

/// The schemas for `regnamespace`, the roles for `regrole`, and the functions for `regproc`.
std::vector<NamedObject> ObjectsOf(Oid kind, const Backend& backend);

/// The four functions that `pg_type` names for a type: for its input, output, receiving and sending.
std::array<NamedObject, 4> FunctionsOf(const WireType& type);

/// `kind` is a type such as `regclass`. Takes a name as SQL spells it.
std::optional<int64_t> FindObject(Oid kind, Backend& backend, const std::string& name);
/// A table's name has its schema only where it would not be found without.
std::optional<std::string> NameOfObject(Oid kind, Backend& backend, int64_t oid);

/// Whether a query finds that table without its schema.
std::optional<bool> IsVisible(Backend& backend, int64_t oid);
std::optional<std::string> SchemaOf(Backend& backend, int64_t oid);

}  // namespace duckseal::postgres
