#include "core/keys/key_file.hpp"

#include <algorithm>
#include <utility>

#include "core/base/text.hpp"
#include "core/crypto/aes.hpp"
#include "core/crypto/encoding.hpp"

namespace duckseal {
namespace {

constexpr Bytes kBareCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
constexpr const char* kExample = R"(write it as: name = "hex:..." or name = "base64:...")";

/// What is left of one line.
class Line {
 public:
  explicit Line(Bytes text) : whole_(Trim(text)), rest_(whole_) {}

  Bytes Taken() const { return whole_.substr(0, whole_.size() - rest_.size()); }
  bool AtEnd() const { return rest_.empty() || rest_[0] == '#'; }

  bool Take(char c) {
    if (rest_.empty() || rest_[0] != c) return false;
    rest_ = Trim(rest_.substr(1));
    return true;
  }

  /// A bare word, or a string in either kind of quotes with its escapes left as they are.
  Bytes Token() {
    const char quote = rest_.empty() ? '\0' : rest_[0];
    quote_ = quote == '"' || quote == '\'' ? quote : '\0';
    size_t end = std::min(rest_.size(), rest_.find_first_not_of(kBareCharacters));
    if (quote_ != '\0') {
      for (end = 1; end < rest_.size() && rest_[end] != quote_;) end += quote_ == '"' && rest_[end] == '\\' ? 2 : 1;
      if (end++ >= rest_.size()) throw Error("a closing quote is missing");
    }
    if (end == 0) throw Error(std::string("a name or value is missing, or lacks plain quotes; ") + kExample);
    const Bytes token = quote_ != '\0' ? rest_.substr(1, end - 2) : rest_.substr(0, end);
    rest_ = Trim(rest_.substr(end));
    return token;
  }

  std::string Name() {
    const Bytes token = Token();
    std::string name;
    for (size_t i = 0; i < token.size(); i++) {
      if (quote_ == '"' && token[i] == '\\' && token[++i] != '"' && token[i] != '\\') {
        throw Error(R"(an id may use only the escapes \" and \\; write other characters as they are)");
      }
      name += token[i];
    }
    if (name.empty() || Printable(name) != name) throw Error("an id must be printable UTF-8 text");
    return name;
  }

 private:
  Bytes whole_;
  Bytes rest_;
  char quote_ = '\0';
};

SharedSecret DecodeKey(Bytes value) {
  std::optional<Secret> key;
  if (StartsWith(value, "hex:")) {
    key = FromHex(value.substr(4));
    if (!key) throw Error("the key is not valid hex; it needs 32, 48 or 64 hex digits");
  } else if (StartsWith(value, "base64:")) {
    key = FromBase64(value.substr(7));
    if (!key) throw Error("the key is not valid base64; keep its trailing \"=\" signs");
  } else {
    throw Error(std::string("the key does not name its encoding; ") + kExample);
  }
  if (!IsAesKeySize(key->Size())) {
    throw Error("the key has " + std::to_string(key->Size() * 8) + " bits; AES needs 128, 192 or 256");
  }
  return Share(std::move(*key));
}

void ParseLine(Line& line, std::string& table, KeySet& set) {
  if (line.AtEnd()) return;
  if (line.Take('[')) {
    table = line.Name();
    const bool known = table == "keys" || table == "vault";
    if (!line.Take(']') || !line.AtEnd() || !known) throw Error("the table must be [keys] or [vault]");
    return;
  }
  const std::string name = line.Name();
  if (!line.Take('=')) {
    throw Error(std::string("an id with dots or spaces needs quotes, and \"=\" must follow it; ") + kExample);
  }
  const Bytes value = line.Token();
  if (!line.AtEnd()) throw Error(std::string("unexpected text after the value; ") + kExample);
  if (table.empty()) {
    if (name != "version") throw Error("keys belong under a line that says [keys]");
    if (value != "1") throw Error("this version of the format is unknown; upgrade duckseal");
  } else if (table == "keys") {
    if (!set.keys.emplace(name, DecodeKey(value)).second) throw Error("this id appears twice; rename or remove one");
  }
}

/// For a line that is refused: what copying from a page or a chat leaves behind, and is hard to see.
std::string PastingHint(Bytes line) {
  if (StartsWith(Trim(line), "```")) return ". It is a Markdown fence; remove it, and the one that closes it";
  if (line.find("\xc2\xa0") != Bytes::npos) return ". It has a non-breaking space; type a plain one";
  return "";
}

}  // namespace

KeyFile ParseKeyFile(Bytes text) {
  if (StartsWith(text, "\xef\xbb\xbf")) text.remove_prefix(3);
  if (text.find('\0') != Bytes::npos) throw Error("it is UTF-16 or binary; save it as UTF-8 text");
  KeyFile file;
  std::string table;
  size_t vault_line = 1;
  for (size_t number = 1; !text.empty(); number++) {
    const size_t end = std::min(text.size(), text.find_first_of("\r\n"));
    Line line(text.substr(0, end));
    try {
      ParseLine(line, table, file.keys);
    } catch (const Error& error) {
      throw Error("line " + std::to_string(number) + ": " + error.what() + PastingHint(text.substr(0, end)));
    }
    if (table == "vault")
      file.vault_table.append(number - std::exchange(vault_line, number), '\n').append(line.Taken());
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  }
  if (table.empty()) throw Error("it has no [keys] table; add keys with `duckseal keys new ID --keys FILE`");
  return file;
}

}  // namespace duckseal
