#include "crypto/encoding.hpp"
#include "owner/session.hpp"

namespace duckseal::owner {
namespace {

/// Wraps the data keys of one file again, and keeps each where the file had it: in the footer, or beside it.
class Rewrapper {
 public:
  Rewrapper(Session& session, const Json& request)
      : session_(session), from_(request.at("from")), to_(request.at("to")) {}

  /// Returns the key metadata for the file, and sets `listed` to that for the catalog.
  std::string Move(const parquet::DataKey& key, const std::string& stored, bool is_footer_key, Json& listed) {
    const bool moves = key.material.id == from_;
    if (moves && !key.secret) throw Error(key.problem);
    auto [known, is_new] = materials_.try_emplace(&key);
    if (is_new) {
      known->second = (moves ? session_.wrapper.Wrap(*session_.ring.Current().keys, to_, *key.secret) : key.material)
                          .Serialize(is_footer_key);
    }
    listed = known->second;
    if (const auto reference = ExternalReference(stored)) {
      Json material = Json::parse(known->second);
      material.erase("internalStorage");
      external[*reference] = material.dump();
      return stored;
    }
    footer_changed = footer_changed || moves;
    return moves ? known->second : stored;
  }

  Json external;
  bool footer_changed = false;

 private:
  Session& session_;
  std::string from_;
  std::string to_;
  std::map<const parquet::DataKey*, std::string> materials_;
};

}  // namespace

Json Rewrap(Session& session, const Json& request) {
  RequestedFile file(session, request);
  parquet::Footer& footer = file.Footer();
  const parquet::Trailer& trailer = file.Trailer();
  Rewrapper rewrapper(session, request);
  Json entry = request.at("listed");

  const std::string key_metadata = rewrapper.Move(footer.Key(), trailer.key_metadata, true, entry["footer_key"]);
  thrift::Struct metadata = footer.Rewrite([&](thrift::Struct&, std::vector<parquet::Chunk>& chunks) {
    for (parquet::Chunk& chunk : chunks) {
      const auto stored = parquet::ColumnKeyMetadata(chunk.stored);
      if (!stored) continue;
      Json& listed = entry["column_keys"][std::to_string(chunk.place.column)];
      parquet::SetColumnKeyMetadata(chunk.stored, rewrapper.Move(*chunk.key, *stored, false, listed));
    }
  });

  Json out = {{"entry", entry}, {"external", rewrapper.external}, {"data_end", trailer.offset}, {"trailer", nullptr}};
  if (rewrapper.footer_changed) {
    out["trailer"] = Base64(parquet::SealedTrailer(trailer.protection, trailer.stored_algorithm, footer.FileAad(),
                                                   *footer.Key().secret, key_metadata, std::move(metadata)));
  }
  return out;
}

}  // namespace duckseal::owner
