#include "allocators/routed_heap.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"
#include "core/parquet/write_keys.hpp"
#include "engine/extension.hpp"
#include "engine/row_function.hpp"
#include "shell/functions.hpp"
#include "shell/parquet_writer.hpp"
#include "shell/resident_tables.hpp"

namespace duckseal {
namespace {

using Update = cxx::CustomOption::UpdateInput;

struct OptionData {
  std::shared_ptr<DatabaseState> state;
  std::shared_ptr<SharedWriteKeys> write_keys;
};

void CheckWriteKeys(const std::string& text, const KeySet& ring) {
  const auto keys = parquet::WriteKeys::Parse(text);
  KeyWrapper trial;
  trial.Wrap(ring, keys.footer, RandomKey());
  for (const auto& column : keys.columns) trial.Wrap(ring, column.key_id, RandomKey());
}

void SetWriteKeys(Update& update) {
  const OptionData& data = update.GetUserData<OptionData>();
  const ConnectionWatch connection = WatchConnection(RawHandle(update.GetContext().GetFactory()));
  const std::string text = NewText(update);
  if (!update.GetValue().IsNull()) {
    data.write_keys->Set(connection, std::nullopt);  // A script goes on after an error, to its COPY.
    if (text.empty())
      throw cxx::InvalidInputException("duckseal_write_keys takes a key's id. To write plaintext, RESET it");
    AsSqlError([&] { CheckWriteKeys(text, *data.state->ring.Current().keys); });
  }
  data.write_keys->Set(connection, text);
}

void CheckHex(Update& update) {
  if (FromHex(NewText(update))) return;
  throw cxx::InvalidInputException(
      "duckseal_aad_prefix_hex takes pairs of hex digits. For text, set duckseal_aad_prefix");
}

std::vector<RowFunction::Row> Info(const Counters& counters, cxx::Context& context) {
  cxx::Factory& factory = context.GetFactory();
  const std::string allocator = context.GetConfig().GetOption(kAllocatorSetting).value.ToText();
  const bool is_routed = allocator == routed_heap::MallocName();
  const auto if_routed = [&](uint64_t bytes) {
    return is_routed ? cxx::Value::Create(factory, bytes)
                     : cxx::Value::CreateNull(factory, factory.ParseType("UBIGINT"));
  };
  std::vector<RowFunction::Row> rows;
  auto& row = rows.emplace_back(
      MakeRow(factory, DUCKSEAL_VERSION, "OpenSSL", OpenSslVersion(), UsesAesInstructions(), allocator));
  row.push_back(if_routed(routed_heap::BytesServed()));
  row.push_back(if_routed(routed_heap::BytesHeld()));
  for (const auto* counter :
       {&counters.bytes_decrypted, &counters.file_reads, &counters.bytes_read, &counters.bytes_spilled}) {
    row.push_back(cxx::Value::Create(factory, counter->load()));
  }
  row.push_back(TextValue(factory, GcmCodePath()));
  row.push_back(cxx::Value::Create(factory, counters.resident_bytes_read.load()));
  return rows;
}

}  // namespace

void RegisterSettings(cxx::Extension& extension, cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state) {
  const OptionData data{state, std::make_shared<SharedWriteKeys>()};
  InstallParquetWriter(*state, data.write_keys);
  const auto add = [&](const char* name, const cxx::Value& initial, const char* description,
                       cxx::CustomOption::UpdateCallback on_update, cxx::SettingScope scope) {
    auto option = cxx::CustomOption::Create(factory);
    option.SetName(name).SetDefaultValue(initial).SetDescription(description).SetDefaultScope(scope);
    if (on_update != nullptr) option.SetUserData<OptionData>(data).SetUpdateCallback(on_update);
    extension.Register(option);
  };
  add(kAadPrefixSetting, TextValue(factory, ""), "The AAD prefix that encrypted Parquet files must have", nullptr,
      cxx::SettingScope::SESSION);
  add(kAadPrefixHexSetting, TextValue(factory, ""), "The same in hex, for a binary prefix", CheckHex,
      cxx::SettingScope::SESSION);
  add(kWriteKeysSetting, cxx::Value::CreateNull(factory, factory.ParseType("VARCHAR")),
      "Key ids that encrypt new Parquet files: 'footer_key; key: column, column'", SetWriteKeys,
      cxx::SettingScope::SESSION);
  add(kAllowPlainWritesSetting, cxx::Value::Create(factory, false),
      "Write CSV and other formats, in plaintext, while duckseal_write_keys is set", nullptr,
      cxx::SettingScope::SESSION);
  add(kAllowPlainFilesSetting, cxx::Value::Create(factory, false), "Read plain and encrypted Parquet files in one scan",
      nullptr, cxx::SettingScope::SESSION);
  add(kStoreFolderSetting, TextValue(factory, ""), "Where resident tables are kept, if not in the temp_directory",
      nullptr, cxx::SettingScope::GLOBAL);
  // Global, so that a cursor or a second connection does not silently go without it.
  add(kRequireAuthenticatedSetting, cxx::Value::Create(factory, false), "Refuse Parquet data that no tag covers",
      nullptr, cxx::SettingScope::GLOBAL);
}

void RegisterInfo(cxx::Extension& extension, cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state) {
  const RowFunction info{"duckseal_info",
                         {},
                         {{"version", "VARCHAR"},
                          {"cipher_provider", "VARCHAR"},
                          {"cipher_version", "VARCHAR"},
                          {"aes_instructions", "BOOLEAN"},
                          {"allocator", "VARCHAR"},
                          {"allocator_bytes_served", "UBIGINT"},
                          {"allocator_bytes_held", "UBIGINT"},
                          {"bytes_decrypted", "UBIGINT"},
                          {"file_reads", "UBIGINT"},
                          {"bytes_read", "UBIGINT"},
                          {"bytes_spilled", "UBIGINT"},
                          {"cipher_code_path", "VARCHAR"},
                          {"resident_bytes_read", "UBIGINT"}},
                         [state](auto& context, const auto&) { return Info(state->counters, context); }};
  info.Register(extension, factory);
}

}  // namespace duckseal
