#include <cstdlib>

#include "binding/binding_state.hpp"
#include "binding/readable.hpp"
#include "core/crypto/encoding.hpp"
#include "core/dataset/catalog_json.hpp"
#include "core/dataset/stored_ranges.hpp"
#include "core/gateway/client.hpp"
#include "core/keys/key_file.hpp"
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

Json LoadKeys(BindingState& state, Bytes text) {
  const KeySet added = ParseKeyFile(text);
  state.ring.Add(added);
  Json keys = Json::array();
  for (const auto& [id, key] : added.keys) {
    keys.push_back({{"id", id}, {"bits", key->Size() * 8}, {"fingerprint", Fingerprint(*key)}});
  }
  return keys;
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

Json OpenPlain(BindingState& state, const Json& request) {
  const auto file = std::make_shared<OpenFile>(state, request);
  state.open_files[request.at("number")] = file;
  return file->plain.Size();
}

/// Into the caller's memory at `address`.
Json ReadPlain(BindingState& state, const Json& request) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* const out = reinterpret_cast<char*>(request.at("address").get<uintptr_t>());
  state.open_files.at(request.at("number"))->plain.Read(out, request.at("size"), request.at("offset"));
  return {};
}

Json UseGateway(Bytes ticket) {
  gateway::Client::Use(gateway::Ticket::Parse(ticket));
  return {};
}

Json Dispatch(BindingState& state, std::string_view operation, Bytes input) {
  if (operation == "load_keys") return LoadKeys(state, input);
  if (operation == "catalog_key") return DescribeKey(CatalogKeyMaterial(input));
  if (operation == "unseal_catalog") return Json::parse(UnsealCatalog(input, *state.ring.Current().keys));
  if (operation == "use_gateway") return UseGateway(input);
  if (operation == "cancel") return state.cancelled = true;
  const Json request = Json::parse(input);
  if (operation == "describe") return Describe(state, request);
  if (operation == "encrypt") return EncryptFile(state, request);
  if (operation == "decrypt") return DecryptFile(state, request);
  if (operation == "open_plain") return OpenPlain(state, request);
  if (operation == "read_plain") return ReadPlain(state, request);
  if (operation == "close_plain") return state.open_files.erase(request.at("number").get<uint64_t>());
  if (operation == "seen") return UseSeenRevisions(state, request);
  if (operation == "visible_columns") return VisibleColumns(request);
  if (operation == "needed_keys") return NeededKeys(request);
  if (operation == "rewrap") return Rewrap(state, request);
  if (operation == "seal_ranges") {
    return SealRanges(ParseCatalogFile(request.at("listed")), request.at("ranges"), *state.ring.Current().keys);
  }
  if (operation == "seal_catalog") {
    return Base64(SealCatalog(request.dump(), request.at("key"), *state.ring.Current().keys, state.wrapper));
  }
  throw Error("unknown operation");
}

Json Answer(BindingState& state, std::string_view operation, Bytes input) {
  try {
    return {{"result", Dispatch(state, operation, input)}};
  } catch (const parquet::NeedsRewrite& error) {
    return {{"error", error.what()}, {"needs_rewrite", true}};
  } catch (const Json::exception&) {  // Its message could quote decrypted text.
    return {{"error", "the catalog or key material is malformed"}};
  } catch (const std::exception& error) {
    return {{"error", error.what()}};
  }
}

}  // namespace
}  // namespace duckseal::binding

#pragma GCC visibility push(default)
extern "C" {

void* duckseal_session_new() {
  duckseal::StartOpenSslWithoutConfiguration();
  return new duckseal::binding::BindingState;
}
void duckseal_session_free(void* state) { delete static_cast<duckseal::binding::BindingState*>(state); }

/// Returns JSON, to be given back to `duckseal_answer_free`. Several threads may call it at once.
char* duckseal_call(void* state, const char* operation, const char* input, size_t size) {
  using duckseal::binding::Json;
  const Json answer =
      duckseal::binding::Answer(*static_cast<duckseal::binding::BindingState*>(state), operation, {input, size});
  return strdup(answer.dump(-1, ' ', false, Json::error_handler_t::replace).c_str());
}

void duckseal_answer_free(char* answer) { std::free(answer); }
}
#pragma GCC visibility pop
