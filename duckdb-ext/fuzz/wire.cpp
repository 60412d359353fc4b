// Messages as a client could send them, the values in them, and the data of COPY.

#include "server/pgwire/wire.hpp"

#include <cstdlib>
#include <functional>

#include "fuzz/memory_file.hpp"
#include "server/dialect/settings.hpp"
#include "server/dialect/values/copy_format.hpp"
#include "server/dialect/values/input.hpp"
#include "server/dialect/values/moment_templates.hpp"
#include "server/dialect/values/number_templates.hpp"
#include "server/dialect/values/numbers.hpp"

namespace {

using namespace duckseal::postgres;  // NOLINT(google-build-using-namespace)
using duckseal::Bytes;

/// The rows up to the first error.
std::vector<Elements> CopiedRows(CopyFormat::Kind kind, Bytes data, size_t piece_size) {
  CopyFormat format;
  format.kind = kind;
  std::vector<Elements> rows;
  CopyReader reader(format, {"a", "b"}, [&](const Elements& row) { rows.push_back(row); });
  try {
    for (size_t at = 0; at < data.size(); at += piece_size) reader.Feed(data.substr(at, piece_size));
    reader.Finish();
  } catch (const duckseal::SqlError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return rows;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes body = duckseal::fuzz::Input(data, size);
  const std::string text(body);
  std::string out;
  std::vector<std::function<void()>> parsers = {
      [&] { Startup::Parse(body); },
      [&] { ParseMessage::Parse(body); },
      [&] { BindMessage::Parse(body); },
      [&] { Target::Parse(body); },
      [&] { Settings({}, "user", {{"options", text}}).List(); },
      [&] { TimeZone::Find({}, body); },
      [&] { WireTypeFor(body).SqlName(); },
      [&] { AppendBinaryNumeric(out, body); },
      [&] { FormatNumber(Numeric::Parse(body.substr(0, size / 2)), NumberTemplate(body.substr(size / 2))); },
      [&] { ReadNumber(body.substr(0, size / 2), NumberTemplate(body.substr(size / 2))); },
      [&] { FormatMoment(size < 8 ? 0 : duckseal::Load<int64_t>(body), {}, ParseMomentTemplate(body)); },
      [&] { ReadMoment(body.substr(0, size / 2), ParseMomentTemplate(body.substr(size / 2))); },
  };
  for (const PgType& type : PgTypes()) {
    for (const bool is_array : {false, true}) {
      for (const bool is_binary : {false, true}) {
        parsers.emplace_back([&, is_array, is_binary] { Decode({&type, is_array}, is_binary, text); });
      }
    }
  }
  for (const auto& parse : parsers) {
    try {
      parse();
    } catch (const duckseal::SqlError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
    }
  }
  for (const auto kind : {CopyFormat::Kind::kText, CopyFormat::Kind::kCsv, CopyFormat::Kind::kBinary}) {
    if (CopiedRows(kind, body, 1) != CopiedRows(kind, body, size + 1)) std::abort();
  }
  return 0;
}
