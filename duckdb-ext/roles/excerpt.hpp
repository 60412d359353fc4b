#pragma once

#include <string>

#include "dataset/catalog.hpp"
#include "roles/rights.hpp"

namespace duckseal::roles {

/// A part of a dataset, with those of the owner's keys that it takes to read that part.
struct Excerpt {
  /// What becomes of a column whose key is not given.
  enum class Others : uint8_t {
    /// It is not there.
    kHidden,
    /// It is there, and reading it is an error. So SQL means what it would mean with all keys.
    kLocked,
  };

  Catalog catalog;
  KeySet keys;

  /// `role` is for errors.
  Excerpt(const Catalog& whole, const KeySet& all_keys, const std::string& role, const Access& access, Others others);

  /// Changes whenever what can be read does.
  std::string Digest() const;
  /// Whether an instance that has `earlier` holds nothing that this lacks, and can be given these keys too.
  bool Continues(const Excerpt& earlier) const;
};

}  // namespace duckseal::roles
