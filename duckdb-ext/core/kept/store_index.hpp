#pragma once

// The secret part of a kept store: the key of each file of blocks, and the place, nonce and tag of each block.

#include <string>

#include "core/scratch/scratch_file.hpp"

namespace duckseal {

struct StoreIndex {
  ScratchFile::Pieces pieces;
  uint64_t size = 0;
  /// Whatever its builder wants the next one to know.
  std::string note;

  std::string Seal(const Secret& key, Bytes aad) const;
  /// Opens the files of its blocks too, which are in `folder`. Throws unless it is authentic and they are all there.
  static StoreIndex Open(Bytes sealed, const Secret& key, Bytes aad, const std::string& folder);
};

std::string NameOf(const ScratchSpace& space);

}  // namespace duckseal
