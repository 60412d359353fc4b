#pragma once

#include <string>
#include <vector>

#include "core/base/bytes.hpp"

namespace duckseal {

/// The latest catalog that this user has seen at a location, as ssh remembers hosts. docs/reference/formats.md
/// describes the stored form.
class SeenRevisions {
 public:
  struct Store {
    /// Empty if nothing is remembered.
    std::string folder;
    /// A line `scheme=...` for each cloud, since one URL names different buckets at different endpoints.
    std::string endpoints;
  };

  struct Mark {
    std::string dataset_id;
    uint64_t revision = 0;
    std::string digest;
  };

  /// Make it before reading the catalog. Otherwise a commit in between would look like a rollback.
  SeenRevisions(const Store& store, const std::string& location);

  bool IsKnown() const { return !marks_.empty(); }
  /// The highest revision of that dataset, or 0.
  uint64_t Highest(const std::string& dataset_id) const;
  /// Throws if it is of another dataset, older than one that was seen, or another one with the same number.
  void Check(const Mark& found) const;
  /// It takes the place of earlier revisions and of other datasets. Returns false if it could not be stored.
  bool Remember(const Mark& found) const;
  void Forget() const;

 private:
  struct Stored {
    std::string path;
    /// With the hash of the id.
    Mark mark;
  };

  std::vector<std::string> folders_;
  std::vector<Stored> marks_;
};

}  // namespace duckseal
