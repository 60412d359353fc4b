#pragma once

#include <string>

#include "core/dataset/catalog.hpp"

namespace duckseal::stores {

/// The name of the one column that a store has besides its table's or view's. None of those has it, as the id is
/// random.
inline std::string OwnColumnOf(const Catalog& catalog) { return "duckseal:" + catalog.id; }

}  // namespace duckseal::stores
