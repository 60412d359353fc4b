#include <set>

#include "binding/binding_state.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"

namespace duckseal::binding {
namespace {

bool AreSame(const KeyMaterial& own, const KeyMaterial& listed) {
  // The catalog names the direct key that opened a file which names none.
  if (own.IsDirect() && own.id.empty()) return listed.IsDirect();
  return own.Serialize(false) == listed.Serialize(false);
}

/// Gives one file the wrapped keys that it was opened with, after it has wrapped those under `from` again. Each stays
/// where the file had it: in the footer, or beside it.
class Rewrapper {
 public:
  Rewrapper(BindingState& state, const Json& request, const parquet::FooterOptions& options)
      : state_(state), to_(request.value("to", "")), own_materials_(options.external_material) {
    if (request.contains("from")) from_ = request["from"].get<std::string>();
  }

  /// Returns the key metadata for the file, and sets `listed` to that for the catalog.
  std::string Move(const parquet::DataKey& key, const std::string& stored, bool is_footer_key, Json& listed) {
    const bool moves = key.material.id == from_;
    if (moves && !key.secret) throw Error(key.problem);
    auto [known, is_new] = materials_.try_emplace(&key);
    if (is_new) {
      known->second = (moves ? state_.wrapper.Wrap(*state_.ring.Current().keys, to_, *key.secret) : key.material)
                          .Serialize(is_footer_key);
    }
    listed = known->second;
    const bool changes = moves || Differs(stored, key.material);
    if (const auto reference = ExternalReference(stored)) {
      Json material = Json::parse(known->second);
      material.erase("internalStorage");
      external[*reference] = material.dump();
      external_changed = external_changed || changes;
      return stored;
    }
    footer_changed = footer_changed || changes;
    return changes ? known->second : stored;
  }

  Json external;
  bool external_changed = false;
  bool footer_changed = false;
  /// The master key that the file names and the one that the catalog names, wherever their wrapped keys differ.
  std::set<std::pair<std::string, std::string>> mismatches;

 private:
  bool Differs(const std::string& stored, const KeyMaterial& listed) {
    std::string own_id;
    try {
      const KeyMaterial own = own_materials_.Parse(stored);
      if (AreSame(own, listed)) return false;
      own_id = own.id;
    } catch (const Error&) {
      own_id.clear();  // Material that is missing or damaged names no key.
    }
    mismatches.emplace(Printable(own_id), Printable(listed.id));
    return true;
  }

  BindingState& state_;
  std::optional<std::string> from_;
  std::string to_;
  MaterialParser own_materials_;
  std::map<const parquet::DataKey*, std::string> materials_;
};

}  // namespace

Json Rewrap(BindingState& state, const Json& request) {
  RequestedFile file(state, request);
  parquet::Footer& footer = file.Footer();
  const parquet::Trailer& trailer = file.Trailer();
  Rewrapper rewrapper(state, request, file.Options());
  Json entry = request.value("listed", Json::object());

  const std::string key_metadata = rewrapper.Move(footer.Key(), trailer.key_metadata, true, entry["footer_key"]);
  thrift::Struct metadata = footer.Rewrite([&](thrift::Struct&, std::vector<parquet::Chunk>& chunks) {
    for (parquet::Chunk& chunk : chunks) {
      const auto stored = parquet::ColumnKeyMetadata(chunk.stored);
      if (!stored) continue;
      Json& listed = entry["column_keys"][std::to_string(chunk.place.column)];
      parquet::SetColumnKeyMetadata(chunk.stored, rewrapper.Move(*chunk.key, *stored, false, listed));
    }
  });

  Json out = {{"entry", entry}, {"external", nullptr}, {"data_end", trailer.offset}, {"trailer", nullptr}};
  out["mismatches"] = Json::array();
  for (const auto& [own, listed] : rewrapper.mismatches)
    out["mismatches"].push_back({{"own", own}, {"listed", listed}});
  if (rewrapper.external_changed) out["external"] = rewrapper.external;
  if (rewrapper.footer_changed) {
    out["trailer"] = Base64(parquet::SealedTrailer(trailer.protection, trailer.stored_algorithm, footer.FileAad(),
                                                   *footer.Key().secret, key_metadata, std::move(metadata)));
  }
  return out;
}

}  // namespace duckseal::binding
