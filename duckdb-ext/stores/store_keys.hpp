#pragma once

// The name and the key of a kept store. Both follow from what it holds, so nothing has to be remembered or sealed.

#include <string>

#include "core/dataset/catalog.hpp"
#include "core/kept/store_label.hpp"

namespace duckseal::stores {

class StoreKeys {
 public:
  /// A server mixes in a secret of its owner's, so that no other holder of the files' keys can make a store that it
  /// opens. A shell has none.
  explicit StoreKeys(SharedSecret owners_secret = nullptr);

  std::string RealmOf(const Catalog& catalog) const;
  /// `origin` is all that a store's successors have in common with it.
  std::string SubjectOf(Bytes origin) const;
  /// These two are for a store that has rows of all the tables in `tables`.
  StoreLabel LabelOf(Bytes origin, const Catalog& catalog, const std::set<std::string>& tables) const;
  /// It takes the data key of each file and column that was read. So the store is as safe as they are, and is lost with
  /// any one of them. A store that has followed a delete may still have those rows in its blocks, so it takes the
  /// table's salt, which an erasure replaces. It also takes this build, since another might compute other rows.
  Secret KeyOf(Bytes contents, const Catalog& catalog, const std::set<std::string>& tables, const KeySet& keys) const;

 private:
  Secret Derive(Bytes purpose, Bytes text) const;

  SharedSecret secret_;
};

}  // namespace duckseal::stores
