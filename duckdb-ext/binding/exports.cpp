#include <cstdlib>
#include <functional>

#include "binding/binding_state.hpp"
#include "binding/readable.hpp"
#include "core/crypto/encoding.hpp"
#include "core/dataset/catalog_document.hpp"
#include "core/dataset/catalog_json.hpp"
#include "core/dataset/stored_ranges.hpp"
#include "core/gateway/client.hpp"
#include "core/kept/store_folder.hpp"
#include "core/keys/key_file.hpp"
#include "core/keys/packed_keys.hpp"
#include "core/parquet/encryptor.hpp"
#include "core/parquet/page_v1.hpp"

namespace duckseal::binding {
namespace {

/// A new file that stops taking bytes when the user interrupts.
class Target final : public ByteSink {
 public:
  Target(BindingState& state, const Json& request, unsigned mode)
      : state_(state), file_(request.at("target"), O_WRONLY | O_CREAT | O_TRUNC, mode) {}

  void Write(Bytes bytes) override {
    if (state_.cancelled) throw Error("interrupted");
    file_.Write(bytes);
  }

 private:
  BindingState& state_;
  HostFile file_;
};

Json LoadKeyFile(BindingState& state, Bytes text) {
  const KeyFile file = ParseKeyFile(text);
  state.ring.Add(file.keys);
  Json keys = Json::array();
  for (const auto& [id, key] : file.keys.keys) {
    keys.push_back({{"id", id}, {"bits", key->Size() * 8}, {"fingerprint", Fingerprint(*key)}});
  }
  Json remote_keys = Json::array();
  for (const auto& [id, key] : file.remote_keys) {
    remote_keys.push_back({{"number", key.line}, {"id", id}, {"table", key.table}, {"name", key.name}});
  }
  return {{"keys", keys}, {"remote_keys", remote_keys}, {"kms_tables", file.kms_tables}};
}

Json AddKeys(BindingState& state, Bytes packed) {
  state.ring.Add(UnpackKeys(packed));
  return {};
}

void CopyKey(const BindingState& state, const std::string& id, char* out, size_t size) {
  const std::shared_ptr<const KeySet> set = state.ring.Current().keys;
  const auto found = set->keys.find(id);
  if (found == set->keys.end() || found->second->Size() != size) throw Error("there is no key of that id and size");
  found->second->Reveal().copy(out, size);
}

Json EncryptFile(BindingState& state, const Json& request) {
  RequestedFile file(state, request);
  std::optional<Decrypted> decrypted;
  if (file.Trailer().IsStandardEncrypted()) decrypted.emplace(file);
  Target target(state, request, 0666);
  parquet::Encrypt(decrypted ? static_cast<ByteSource&>(*decrypted) : file.Stored(), target,
                   parquet::WriteKeys::Parse(request.at("write_keys").get<std::string>()), *state.ring.Current().keys,
                   state.wrapper, request.at("threads"));
  return {};
}

Json DecryptFile(BindingState& state, const Json& request) {
  RequestedFile file(state, request);
  Decrypted plain(file);
  Target target(state, request, 0600);
  plain.CopyTo(target);
  return {};
}

Json UseGateway(Bytes ticket) {
  gateway::Client::Use(gateway::Ticket::Parse(ticket));
  return {};
}

Json Dispatch(BindingState& state, std::string_view operation, Bytes input) {
  if (operation == "load_key_file") return LoadKeyFile(state, input);
  if (operation == "add_keys") return AddKeys(state, input);
  if (operation == "catalog_key") return DescribeKey(CatalogKeyMaterial(input));
  if (operation == "unseal_catalog") return OpenCatalogDocument(input, *state.ring.Current().keys);
  if (operation == "use_gateway") return UseGateway(input);
  if (operation == "cancel") return state.cancelled = true;
  const Json request = Json::parse(input);
  if (operation == "describe") return Describe(state, request);
  if (operation == "encrypt") return EncryptFile(state, request);
  if (operation == "decrypt") return DecryptFile(state, request);
  if (operation == "seen") return UseSeenRevisions(state, request);
  if (operation == "visible_columns") return VisibleColumns(request);
  if (operation == "needed_keys") return NeededKeys(request);
  if (operation == "remove_purged_stores") {
    StoreFolder(request.at("folder"), nullptr).RemovePurged(request.at("id"), request.at("purges"));
    return {};
  }
  if (operation == "rewrap") return Rewrap(state, request);
  if (operation == "seal_ranges") {
    return SealRanges(ParseCatalogFile(request.at("listed")), request.at("ranges"), *state.ring.Current().keys);
  }
  if (operation == "seal_catalog") {
    return Base64(SealCatalog(request.dump(), request.at("key"), *state.ring.Current().keys, state.wrapper));
  }
  throw Error("unknown operation");
}

Json OutcomeOf(const std::function<Json()>& work) {
  try {
    return {{"result", work()}};
  } catch (const parquet::NeedsRewrite& error) {
    return {{"error", error.what()}, {"needs_rewrite", true}};
  } catch (const Json::exception&) {  // Its message could quote decrypted text.
    return {{"error", "the catalog or key material is malformed"}};
  } catch (const std::exception& error) {
    return {{"error", error.what()}};
  }
}

char* Answer(const std::function<Json()>& work) {
  return strdup(OutcomeOf(work).dump(-1, ' ', false, Json::error_handler_t::replace).c_str());
}

}  // namespace

// Each `char*` that these return is JSON with a "result" or an "error", to be given back to `duckseal_answer_free`.
#pragma GCC visibility push(default)
extern "C" {

BindingState* duckseal_binding_new() {
  StartOpenSslWithoutConfiguration();
  return new BindingState;
}

void duckseal_binding_free(BindingState* state) { delete state; }

/// Several threads may call it at once.
char* duckseal_call(BindingState* state, const char* operation, const char* input, size_t size) {
  return Answer([&] { return Dispatch(*state, operation, {input, size}); });
}

char* duckseal_copy_key(const BindingState* state, const char* id, char* out, size_t size) {
  return Answer([&] {
    CopyKey(*state, id, out, size);
    return Json();
  });
}

/// The result is the plain file's size. One thread at a time uses `*opened`, until `duckseal_plain_close`.
char* duckseal_plain_open(BindingState* state, const char* request, size_t size, OpenFile** opened) {
  return Answer([&] {
    *opened = new OpenFile(*state, Json::parse(Bytes(request, size)));
    return Json((*opened)->plain.Size());
  });
}

char* duckseal_plain_read(OpenFile* file, char* out, uint64_t size, uint64_t offset) {
  return Answer([&] {
    file->plain.Read(out, size, offset);
    return Json();
  });
}

void duckseal_plain_close(OpenFile* file) { delete file; }

void duckseal_answer_free(char* answer) { std::free(answer); }
}
#pragma GCC visibility pop

}  // namespace duckseal::binding
