#pragma once

// The messages of PostgreSQL's wire protocol, version 3. Nothing here touches a socket or DuckDB.

#include <exception>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/bytes.hpp"
#include "core/base/sql_error.hpp"
#include "server/dialect/values/binary_reader.hpp"

namespace duckseal::postgres {

/// Fills in four bytes that were left for a length.
inline void SetLength(std::string& out, size_t at, size_t length) {
  for (size_t byte = 0; byte < 4; byte++) out[at + byte] = static_cast<char>(length >> (24 - 8 * byte));
}

/// Appends one message to `out`. Its length is filled in on destruction.
class Message {
 public:
  Message(std::string& out, char type) : out_(out), start_(out.size() + 1) { out += {type, 0, 0, 0, 0}; }
  ~Message() {
    if (std::uncaught_exceptions() > exceptions_) {
      out_.resize(start_ - 1);  // Half a message must not be sent.
    } else {
      SetLength(out_, start_, out_.size() - start_);
    }
  }
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  template <class Integer>
  Message& Add(Integer value) {
    AppendBigEndian(out_, value);
    return *this;
  }
  Message& AddBytes(Bytes bytes);
  Message& AddString(Bytes text) { return AddBytes(text.substr(0, text.find('\0'))).Add<char>(0); }

 private:
  std::string& out_;
  size_t start_;
  int exceptions_ = std::uncaught_exceptions();
};

void AppendError(std::string& out, const char* severity, const char* sqlstate, Bytes message);

struct Startup {
  enum class Kind { kSession, kTls, kGssEncryption, kCancel };

  Kind kind = Kind::kSession;
  uint16_t minor_version = 0;
  std::map<std::string, std::string> parameters;
  /// For kCancel: the process id and the secret.
  std::string cancel_key;
  /// For kCancel: another replica did not know the key.
  bool was_passed_on = false;

  static Startup Parse(Bytes body);
};

struct ParseMessage {
  std::string name;
  std::string sql;
  std::vector<uint32_t> parameter_types;

  static ParseMessage Parse(Bytes body);
};

/// No code means text, and one code applies to every column.
class Formats {
 public:
  Formats() = default;
  explicit Formats(BinaryReader& reader);
  static Formats All(bool is_binary);

  bool operator==(const Formats& other) const { return binary_ == other.binary_; }
  bool IsBinary(size_t column) const { return !binary_.empty() && binary_[binary_.size() == 1 ? 0 : column]; }
  void Check(size_t columns) const;

 private:
  std::vector<bool> binary_;
};

struct BindMessage {
  std::string portal;
  std::string statement;
  Formats parameter_formats;
  std::vector<std::optional<std::string>> parameters;
  Formats result_formats;

  static BindMessage Parse(Bytes body);
};

/// What Describe and Close name.
struct Target {
  bool is_portal = false;
  std::string name;

  static Target Parse(Bytes body);
};

}  // namespace duckseal::postgres
