#pragma once

#include <string>

#include "core/dataset/catalog.hpp"
#include "server/roles/rights.hpp"

namespace duckseal::roles {

/// A part of a dataset, with those of the owner's keys that it takes to read that part.
struct ReadableData {
  /// What becomes of a column whose key is not given.
  enum class Others : uint8_t {
    /// It is not there.
    kHidden,
    /// It is there, and reading it is an error. So SQL means what it would mean with all keys.
    kLocked,
  };

  Catalog catalog;
  KeySet keys;

  ReadableData() = default;
  /// `role` is for errors.
  ReadableData(const Catalog& whole, const KeySet& all_keys, const std::string& role, const Access& access,
               Others others);

  /// Changes whenever what can be read does.
  std::string Digest() const;
  /// Whether a database that has `earlier` holds nothing that this lacks, and can be given these keys too.
  bool Continues(const ReadableData& earlier) const;
};

}  // namespace duckseal::roles
