#include "core/dataset/column_type.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace duckseal {
namespace {

using Kind = ColumnType::Kind;

/// As in a Parquet file.
constexpr size_t kDeepestType = 1000;

/// The message quotes nothing, since a type may have hidden names.
[[noreturn]] void Malformed() { throw Damaged("the type of a column in the catalog is malformed"); }

std::string Unquoted(std::string_view name) {
  if (!StartsWith(name, "\"")) return std::string(name);
  std::string text;
  for (size_t i = 1; i + 1 < name.size(); i += name[i] == '"' ? 2 : 1) text += name[i];
  return text;
}

class Parser {
 public:
  explicit Parser(std::string_view sql) : rest_(sql) {}

  ColumnType Whole() {
    ColumnType type = Type(0);
    if (!rest_.empty()) Malformed();
    return type;
  }

 private:
  bool Skip(std::string_view word) {
    if (!StartsWith(rest_, word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void Require(std::string_view word) {
    if (!Skip(word)) Malformed();
  }

  /// Up to the first of `ends` that is outside quotes and parentheses. A doubled quote closes and opens again.
  std::string TakeUntil(std::string_view ends) {
    size_t length = 0;
    for (size_t open = 0; length < rest_.size(); length++) {
      const char next = rest_[length];
      if (open == 0 && ends.find(next) != std::string_view::npos) break;
      if (next == '"' || next == '\'') length = rest_.find(next, length + 1);
      if (length == std::string_view::npos) Malformed();
      if (next == '(') open++;
      if (next == ')' && open-- == 0) Malformed();
    }
    std::string text(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return text;
  }

  ColumnType Type(size_t depth) {  // NOLINT(misc-no-recursion): bounded
    if (depth > kDeepestType) Malformed();
    ColumnType type;
    if (Skip("STRUCT(")) {
      type.kind = Kind::kStruct;
      while (type.parts.empty() || Skip(", ")) {
        const std::string name = TakeUntil(" ");
        Require(" ");
        type.parts.push_back(Type(depth + 1));
        type.parts.back().name = Lower(Unquoted(name));
        type.parts.back().spelled_name = name;
      }
      Require(")");
    } else if (Skip("MAP(")) {
      type.kind = Kind::kMap;
      type.parts.emplace_back(Type(depth + 1)).name = "key";
      Require(", ");
      type.parts.emplace_back(Type(depth + 1)).name = "value";
      Require(")");
    } else {
      type.text = TakeUntil(",)[");
    }
    while (Skip("[")) {
      if (++depth > kDeepestType) Malformed();
      ColumnType list;
      list.kind = Kind::kList;
      list.text = "[" + TakeUntil("]") + "]";
      Require("]");
      list.parts.push_back(std::move(type));
      type = std::move(list);
    }
    return type;
  }

  std::string_view rest_;
};

}  // namespace

ColumnType ColumnType::Parse(std::string_view sql) { return Parser(sql).Whole(); }

std::string ColumnType::Sql() const {  // NOLINT(misc-no-recursion): bounded
  if (kind == Kind::kSingle) return text;
  if (kind == Kind::kList) return parts.at(0).Sql() + text;
  std::vector<std::string> inner;
  inner.reserve(parts.size());
  for (const ColumnType& part : parts) {
    inner.push_back(kind == Kind::kStruct ? part.spelled_name + " " + part.Sql() : part.Sql());
  }
  return (kind == Kind::kStruct ? "STRUCT(" : "MAP(") + Join(inner, ", ") + ")";
}

}  // namespace duckseal
