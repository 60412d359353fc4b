#pragma once

// A jsonb is held as the text that PostgreSQL prints for it, so each part of one is a jsonb too.

#include "server/dialect/values/arrays.hpp"
#include "server/dialect/values/json_text.hpp"

namespace duckseal::postgres::json {

/// Takes any JSON. Keys are sorted, the shortest first, and of those that repeat only the last stays.
std::string Canonical(Bytes text);
/// These take any JSON too.
std::string WithoutNulls(Bytes text);
std::string Pretty(Bytes text);

// The rest take and give only jsonb.

/// The keys are sorted if it is an object.
std::string ContainerOf(ValueKind kind, Members members);
/// Bytes that are equal if the values are, and in their order.
std::string SortKeyOf(Bytes value);
bool Contains(Bytes whole, Bytes part);

// jsonb_changes.cpp

std::string Concatenated(Bytes left, Bytes right);
/// An array loses its strings that are among the keys.
std::string WithoutKeys(Bytes value, const Elements& keys);
std::string WithoutElement(Bytes value, int32_t index);

enum class PathChange : uint8_t { kDelete, kReplace, kReplaceOrAdd, kInsertBefore, kInsertAfter };
std::string Changed(Bytes value, const Elements& path, PathChange change, Bytes new_value = {});

}  // namespace duckseal::postgres::json
