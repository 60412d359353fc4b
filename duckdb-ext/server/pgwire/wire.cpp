#include "server/pgwire/wire.hpp"

#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

constexpr uint32_t kCancelCode = 80877102;
constexpr uint32_t kTlsCode = 80877103;
constexpr uint32_t kGssCode = 80877104;

[[noreturn]] void Malformed() { throw ProtocolViolation("a message is malformed"); }

}  // namespace

Message& Message::AddBytes(Bytes bytes) {
  out_ += bytes;
  return *this;
}

void AppendError(std::string& out, const char* severity, const char* sqlstate, Bytes message) {
  Message report(out, 'E');
  report.Add('S').AddString(severity).Add('V').AddString(severity).Add('C').AddString(sqlstate);
  report.Add('M').AddString(message);
  // asyncpg and pgjdbc prepare the statement again only if the error names this routine of PostgreSQL's.
  if (sqlstate == Bytes("0A000") && StartsWith(message, "cached plan must not change")) {
    report.Add('R').AddString("RevalidateCachedQuery");
  }
  report.Add<char>(0);
}

Startup Startup::Parse(Bytes body) {
  BinaryReader reader(body);
  Startup startup;
  const auto code = reader.Take<uint32_t>();
  if (code == kTlsCode || code == kGssCode) {
    startup.kind = code == kTlsCode ? Kind::kTls : Kind::kGssEncryption;
  } else if (code == kCancelCode) {
    startup.kind = Kind::kCancel;
    startup.cancel_key = reader.TakeBytes(8);
    constexpr Bytes kMark = "passed on";
    startup.was_passed_on = !reader.AtEnd();
    if (startup.was_passed_on && reader.TakeBytes(kMark.size()) != kMark) Malformed();
  } else if (code >> 16U == 3) {
    startup.minor_version = static_cast<uint16_t>(code);
    for (std::string name; !(name = reader.TakeString()).empty();) startup.parameters[name] = reader.TakeString();
  } else {
    throw ProtocolViolation("this server speaks version 3 of PostgreSQL's protocol");
  }
  if (!reader.AtEnd()) Malformed();
  return startup;
}

ParseMessage ParseMessage::Parse(Bytes body) {
  BinaryReader reader(body);
  ParseMessage message{reader.TakeString(), reader.TakeString(), {}};
  for (auto count = reader.Take<uint16_t>(); count > 0; count--)
    message.parameter_types.push_back(reader.Take<uint32_t>());
  if (!reader.AtEnd()) Malformed();
  return message;
}

Formats::Formats(BinaryReader& reader) {
  for (auto count = reader.Take<uint16_t>(); count > 0; count--) {
    const auto code = reader.Take<uint16_t>();
    if (code > 1) Malformed();
    binary_.push_back(code == 1);
  }
}

Formats Formats::All(bool is_binary) {
  Formats formats;
  if (is_binary) formats.binary_ = {true};
  return formats;
}

void Formats::Check(size_t columns) const {
  if (binary_.size() > 1 && binary_.size() != columns) throw SqlError("08P01", "the number of format codes is wrong");
}

BindMessage BindMessage::Parse(Bytes body) {
  BinaryReader reader(body);
  BindMessage message{reader.TakeString(), reader.TakeString(), Formats(reader), {}, {}};
  for (auto count = reader.Take<uint16_t>(); count > 0; count--) message.parameters.push_back(reader.TakeValue());
  message.parameter_formats.Check(message.parameters.size());
  message.result_formats = Formats(reader);
  if (!reader.AtEnd()) Malformed();
  return message;
}

Target Target::Parse(Bytes body) {
  BinaryReader reader(body);
  const auto kind = reader.Take<char>();
  Target target{kind == 'P', reader.TakeString()};
  if ((kind != 'P' && kind != 'S') || !reader.AtEnd()) Malformed();
  return target;
}

}  // namespace duckseal::postgres
