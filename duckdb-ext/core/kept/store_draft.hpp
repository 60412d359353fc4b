#pragma once

#include <memory>
#include <string>

#include "core/kept/store_folder.hpp"

namespace duckseal {

class NoRoomForStore : public Error {
 public:
  NoRoomForStore(uint64_t size, uint64_t others, uint64_t limit);

  /// How much the other stores would have to give up.
  const uint64_t lacking;
};

/// A store that is being built. Its new blocks go to a file and a key of their own, so no two builders share a nonce.
/// Nothing of it is left unless it is finished.
class StoreDraft {
 public:
  /// It begins as a copy of `earlier`, which may be null. All stores in the folder, which has to exist, may take
  /// `limit` bytes together.
  StoreDraft(StoreFolder& folder, StoreLabel label, const ScratchFile* earlier, uint64_t limit);

  const std::shared_ptr<ScratchFile>& File() const { return file_; }
  /// To be called often, with the share that is done. It throws `NoRoomForStore` if the store is not going to fit.
  void Tend(double done);
  /// Nothing may write to the file any more.
  KeptStore Finish(const Secret& key, std::string note);

 private:
  void RequireRoom(uint64_t size);
  void Gather(ScratchFile::Pieces& pieces);

  StoreFolder& folder_;
  StoreLabel label_;
  const uint64_t limit_;
  /// What the folder's other stores take.
  uint64_t others_;
  std::shared_ptr<ScratchSpace> space_;
  std::shared_ptr<ScratchFile> file_;
};

}  // namespace duckseal
