#include "server/dialect/values/jsonb.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "core/base/text.hpp"
#include "server/dialect/values/cancellation.hpp"
#include "server/dialect/values/numbers.hpp"
#include "server/dialect/values/numeric.hpp"

// NOLINTBEGIN(misc-no-recursion): `TreeOf` refuses a value of over 1,000 levels
namespace duckseal::postgres::json {
namespace {

constexpr size_t kIndentation = 4;

char OpeningOf(ValueKind kind) { return kind == ValueKind::kObject ? '{' : '['; }
char ClosingOf(ValueKind kind) { return kind == ValueKind::kObject ? '}' : ']'; }

/// The shorter key comes first.
bool ComesBefore(Bytes a, Bytes b) {
  if (IsPlainString(a) && IsPlainString(b)) return a.size() != b.size() ? a.size() < b.size() : a < b;
  NoteWork(a.size() + b.size());
  const std::string first = Unescaped(a);
  const std::string second = Unescaped(b);
  return first.size() != second.size() ? first.size() < second.size() : first < second;
}

/// Of keys that repeat, only the last stays.
void SortByKey(Members& members) {
  const auto is_before = [](const Member& a, const Member& b) { return ComesBefore(a.key, b.key); };
  std::reverse(members.begin(), members.end());
  std::stable_sort(members.begin(), members.end(), is_before);
  members.erase(std::unique(members.begin(), members.end(), std::not_fn(is_before)), members.end());
}

/// How a value is written again. Strings always get the fewest escapes.
struct Layout {
  bool is_jsonb = false;
  bool drops_nulls = false;
  bool indents = false;
};

void AppendScalar(std::string& out, Bytes value, const Layout& layout) {
  const ValueKind kind = KindOf(value);
  if (kind == ValueKind::kString && !IsPlainString(value)) {
    out += StringOf(Unescaped(value));
  } else if (kind == ValueKind::kNumber && layout.is_jsonb && !IsDigits(value)) {
    out += Numeric::Parse(value).Text();
  } else {
    out += value;
  }
}

void AppendTree(std::string& out, Member& tree, const Layout& layout, size_t depth) {
  RequireRoomFor(out);
  const ValueKind kind = KindOf(tree.value);
  if (kind < ValueKind::kArray) return AppendScalar(out, tree.value, layout);
  const bool is_object = kind == ValueKind::kObject;
  if (is_object && layout.is_jsonb) SortByKey(tree.members);
  out += OpeningOf(kind);
  const size_t start = out.size();
  for (Member& member : tree.members) {
    if (is_object && layout.drops_nulls && member.value == "null") continue;
    if (out.size() > start) out += layout.is_jsonb && !layout.indents ? ", " : ",";
    if (layout.indents) out.append("\n").append(kIndentation * (depth + 1), ' ');
    if (is_object) {
      AppendScalar(out, member.key, layout);
      out += layout.is_jsonb ? ": " : ":";
    }
    AppendTree(out, member, layout, depth + 1);
  }
  if (layout.indents) out.append("\n").append(kIndentation * depth, ' ');
  out += ClosingOf(kind);
}

std::string Rewritten(Bytes text, const Layout& layout) {
  Member tree = TreeOf(text);
  std::string out;
  AppendTree(out, tree, layout, 0);
  return out;
}

void AppendSortKey(std::string& out, const Member& tree) {
  const ValueKind kind = KindOf(tree.value);
  out += static_cast<char>(kind);
  if (kind == ValueKind::kString) out.append(Unescaped(tree.value)).append(1, '\0');
  if (kind == ValueKind::kNumber) out += Numeric::SortKeyOf(Numeric::Parse(tree.value).Encoded());
  if (kind == ValueKind::kBoolean) out += tree.value == "true" ? '1' : '0';
  if (kind < ValueKind::kArray) return;
  AppendBigEndian<uint32_t>(out, tree.members.size());
  for (const Member& member : tree.members) {
    if (kind == ValueKind::kObject) AppendSortKey(out, {{}, member.key});
    AppendSortKey(out, member);
  }
}

bool Covers(const Member& whole, const Member& part);

/// Both have their keys in order.
bool ObjectCovers(const Members& whole, const Members& part) {
  auto match = whole.begin();
  for (const Member& wanted : part) {
    match = std::find_if(match, whole.end(), [&](const Member& member) { return member.key == wanted.key; });
    if (match == whole.end() || !Covers(*match, wanted)) return false;
  }
  return true;
}

bool ArrayCovers(const Members& whole, const Members& part) {
  std::set<std::string> scalars;
  for (const Member& member : whole) {
    if (!IsContainer(member.value)) scalars.insert(SortKeyOf(member.value));
  }
  return std::all_of(part.begin(), part.end(), [&](const Member& wanted) {
    if (!IsContainer(wanted.value)) return scalars.count(SortKeyOf(wanted.value)) > 0;
    return std::any_of(whole.begin(), whole.end(), [&](const Member& member) { return Covers(member, wanted); });
  });
}

bool Covers(const Member& whole, const Member& part) {
  NoteWork(1 + whole.members.size());
  const ValueKind kind = KindOf(whole.value);
  if (kind != KindOf(part.value)) return false;
  if (kind == ValueKind::kObject) return ObjectCovers(whole.members, part.members);
  if (kind == ValueKind::kArray) return ArrayCovers(whole.members, part.members);
  return whole.value == part.value || (kind == ValueKind::kNumber && SortKeyOf(whole.value) == SortKeyOf(part.value));
}

}  // namespace

std::string Canonical(Bytes text) { return Rewritten(text, {true, false, false}); }
std::string WithoutNulls(Bytes text) { return Rewritten(text, {false, true, false}); }
std::string Pretty(Bytes text) { return Rewritten(text, {true, false, true}); }

std::string ContainerOf(ValueKind kind, Members members) {
  if (kind == ValueKind::kObject) SortByKey(members);
  std::string out(1, OpeningOf(kind));
  for (const Member& member : members) {
    if (out.size() > 1) out += ", ";
    if (kind == ValueKind::kObject) out.append(member.key).append(": ");
    RequireRoomFor(out.append(member.value));
  }
  return out + ClosingOf(kind);
}

std::string SortKeyOf(Bytes value) {
  std::string key;
  // PostgreSQL puts an empty array before all else, unless it is inside another value.
  if (value != "[]") AppendSortKey(key, TreeOf(value));
  return key;
}

bool Contains(Bytes whole, Bytes part) {
  // Only the outermost array contains a scalar that is not in brackets.
  if (KindOf(whole) == ValueKind::kArray && !IsContainer(part)) return ArrayCovers(MembersOf(whole), {{{}, part}});
  return Covers(TreeOf(whole), TreeOf(part));
}

}  // namespace duckseal::postgres::json
// NOLINTEND(misc-no-recursion)
