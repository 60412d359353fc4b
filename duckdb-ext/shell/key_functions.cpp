#include "core/base/text.hpp"
#include "core/keys/key_file.hpp"
#include "core/keys/packed_keys.hpp"
#include "engine/row_function.hpp"
#include "shell/functions.hpp"

namespace duckseal {
namespace {

using Rows = std::vector<RowFunction::Row>;

Rows Describe(cxx::Context& context, const KeySet& set) {
  Rows rows;
  for (const auto& [id, key] : set.keys) {
    rows.push_back(MakeRow(context.GetFactory(), id, static_cast<int32_t>(key->Size() * 8), Fingerprint(*key)));
  }
  return rows;
}

Rows LoadKeys(DatabaseState& state, cxx::Context& context, const std::string& path) {
  try {
    // A user names a key file. Python names a file in memory, whose keys it has read or fetched already.
    const Secret content = ReadWholeFile(context, path, kLargestKeyFile);
    const bool is_packed = StartsWith(content.Reveal(), kPackedKeysMagic);
    const KeySet added = is_packed ? UnpackKeys(content.Reveal()) : ParseKeyFile(content.Reveal()).keys;
    state.ring.Add(added);
    state.views.Clear();
    return Describe(context, added);
  } catch (const Error& error) {
    throw Error("Cannot load the key file " + Quoted(path) + ": " + error.what());
  }
}

Rows RemoveKey(DatabaseState& state, cxx::Context& context, const std::string& id) {
  if (!state.ring.Remove(id)) throw Error("The key ring has no key with that id. FROM duckseal_keys() lists the ids");
  state.views.Clear();
  return Describe(context, *state.ring.Current().keys);
}

}  // namespace

void RegisterKeyFunctions(cxx::Extension& extension, cxx::Factory& factory,
                          const std::shared_ptr<DatabaseState>& state) {
  const std::vector<RowFunction::Column> columns = {{"id", "VARCHAR"}, {"bits", "INTEGER"}, {"fingerprint", "VARCHAR"}};
  const auto load = [state](auto& context, const auto& arguments) { return LoadKeys(*state, context, arguments[0]); };
  const auto remove = [state](auto& context, const auto& arguments) {
    return RemoveKey(*state, context, arguments[0]);
  };
  const auto list = [state](auto& context, const auto&) { return Describe(context, *state->ring.Current().keys); };
  RowFunction{"duckseal_load_keys", {"path"}, columns, load}.Register(extension, factory);
  RowFunction{"duckseal_remove_key", {"id"}, columns, remove}.Register(extension, factory);
  RowFunction{"duckseal_keys", {}, columns, list}.Register(extension, factory);
}

}  // namespace duckseal
