#include "core/kept/store_index.hpp"

#include <vector>

namespace duckseal {
namespace {

constexpr size_t kKeySize = 32;

class Reader {
 public:
  explicit Reader(Bytes bytes) : rest_(bytes) {}

  Bytes Take(uint64_t size) {
    const Bytes taken = Slice(rest_, 0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  uint64_t Number() { return Load<uint64_t>(Take(sizeof(uint64_t))); }
  Bytes Field() { return Take(Number()); }
  Bytes Rest() const { return rest_; }

 private:
  Bytes rest_;
};

/// The first and the last of each file. So one that was cut short or exchanged is noticed now, and not by a query.
void ReadOuterBlocks(const ScratchFile::Pieces& pieces) {
  std::map<ScratchSpace*, std::map<uint64_t, const ScratchSpace::Block*>> by_place;
  for (const auto& [offset, piece] : pieces) by_place[piece->space.get()][piece->block.host_offset] = &piece->block;
  for (const auto& [space, blocks] : by_place) {
    for (const ScratchSpace::Block* block : {blocks.begin()->second, blocks.rbegin()->second}) {
      Secret plain(block->size);
      space->Read(*block, plain.Data());
    }
  }
}

}  // namespace

std::string NameOf(const ScratchSpace& space) { return space.Path().substr(space.Path().rfind('/') + 1); }

std::string StoreIndex::Seal(const Secret& key, Bytes aad) const {
  std::vector<const ScratchSpace*> spaces;
  std::map<const ScratchSpace*, uint64_t> numbers;
  std::string blocks;
  for (const auto& [offset, piece] : pieces) {
    const auto [entry, is_new] = numbers.emplace(piece->space.get(), spaces.size());
    if (is_new) spaces.push_back(entry->first);
    const ScratchSpace::Block& block = piece->block;
    for (const uint64_t number : {offset, entry->second, block.host_offset, block.size, block.nonce}) {
      Append(blocks, number);
    }
    blocks.append(block.tag.data(), block.tag.size());
  }
  std::string start;
  Append(start, size);
  AppendField(start, note);
  AppendField(start, blocks);
  Append(start, spaces.size());
  for (const ScratchSpace* space : spaces) AppendField(start, NameOf(*space));

  Secret plain(start.size() + spaces.size() * kKeySize);
  char* out = plain.Data() + start.copy(plain.Data(), start.size());
  for (const ScratchSpace* space : spaces) out += space->Key().Reveal().copy(out, kKeySize);
  return Gcm(key).Seal(plain.Reveal(), aad);
}

StoreIndex StoreIndex::Open(Bytes sealed, const Secret& key, Bytes aad, const std::string& folder) {
  if (sealed.size() < Gcm::kOverhead) throw Damaged("it ends too early");
  Secret plain(sealed.size() - Gcm::kOverhead);
  if (!Gcm(key).Open(sealed, aad, plain.Data())) throw Damaged("it fails authentication");

  Reader reader(plain.Reveal());
  StoreIndex index;
  index.size = reader.Number();
  index.note = reader.Field();
  Reader blocks(reader.Field());
  std::vector<std::string> paths;
  for (uint64_t left = reader.Number(); left > 0; left--) paths.push_back(folder + "/" + std::string(reader.Field()));
  std::vector<std::shared_ptr<ScratchSpace>> spaces;
  spaces.reserve(paths.size());
  for (const std::string& path : paths) {
    spaces.push_back(std::make_shared<ScratchSpace>(path, Secret(reader.Take(kKeySize))));
  }
  while (!blocks.Rest().empty()) {
    const uint64_t offset = blocks.Number();
    ScratchFile::Piece piece{spaces.at(blocks.Number()), {blocks.Number(), blocks.Number(), blocks.Number(), {}}};
    blocks.Take(kTagSize).copy(piece.block.tag.data(), kTagSize);
    index.pieces[offset] = std::make_shared<const ScratchFile::Piece>(std::move(piece));
  }
  ReadOuterBlocks(index.pieces);
  return index;
}

}  // namespace duckseal
