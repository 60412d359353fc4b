// A jsonb with parts added, replaced or taken away.

#include <algorithm>
#include <set>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/values/jsonb.hpp"

// NOLINTBEGIN(misc-no-recursion): `MembersOf` refuses a value of over 1,000 levels
namespace duckseal::postgres::json {
namespace {

void RequireContainer(Bytes value, const std::string& action) {
  if (!IsContainer(value)) throw SqlError("22023", "cannot " + action + " scalar");
}

/// Follows a path, and makes one change at its end.
class PathEditor {
 public:
  PathEditor(const Elements& path, PathChange change, Bytes new_value)
      : path_(path), change_(change), new_value_(new_value) {}

  std::string Edited(Bytes value, size_t step) const {
    if (!path_[step]) throw SqlError("22004", StepName(step) + " is null");
    if (!IsContainer(value)) return std::string(value);
    const ValueKind kind = KindOf(value);
    Members members = MembersOf(value);
    const auto count = static_cast<int64_t>(members.size());
    const int64_t place = kind == ValueKind::kObject ? PlaceOfKey(members, step) : PlaceOfElement(count, step);
    const bool is_there = place >= 0 && place < count;
    const auto at = members.begin() + std::clamp<int64_t>(place, 0, count);
    const std::string key = StringOf(*path_[step]);
    const bool inserts = change_ == PathChange::kInsertBefore || change_ == PathChange::kInsertAfter;

    std::string inner;
    if (step + 1 < path_.size()) {
      if (is_there) at->value = inner = Edited(at->value, step + 1);
    } else if (!is_there) {
      if (inserts || change_ == PathChange::kReplaceOrAdd) members.insert(at, {key, new_value_});
    } else if (change_ == PathChange::kDelete) {
      members.erase(at);
    } else if (!inserts) {
      at->value = new_value_;
    } else if (kind == ValueKind::kArray) {
      members.insert(change_ == PathChange::kInsertAfter ? at + 1 : at, {{}, new_value_});
    } else {
      throw SqlError("22023", "cannot replace existing key. Use jsonb_set to replace its value");
    }
    return ContainerOf(kind, std::move(members));
  }

 private:
  static std::string StepName(size_t step) { return "path element at position " + std::to_string(step + 1); }

  int64_t PlaceOfKey(const Members& members, size_t step) const {
    const auto has_key = [&](const Member& member) { return IsStringOf(member.key, *path_[step]); };
    return std::find_if(members.begin(), members.end(), has_key) - members.begin();
  }

  int64_t PlaceOfElement(int64_t count, size_t step) const {
    const std::optional<int32_t> index = IndexIn(*path_[step]);
    if (!index) throw SqlError("22P02", StepName(step) + " is not an integer: " + Quoted(*path_[step]));
    return *index < 0 ? count + *index : *index;
  }

  const Elements& path_;
  PathChange change_;
  Bytes new_value_;
};

}  // namespace

std::string Concatenated(Bytes left, Bytes right) {
  const bool are_objects = KindOf(left) == ValueKind::kObject && KindOf(right) == ValueKind::kObject;
  const ValueKind kind = are_objects ? ValueKind::kObject : ValueKind::kArray;
  Members members;
  for (const Bytes side : {left, right}) {
    const Members more = KindOf(side) == kind ? MembersOf(side) : Members{{{}, side}};
    members.insert(members.end(), more.begin(), more.end());
  }
  return ContainerOf(kind, std::move(members));
}

std::string WithoutKeys(Bytes value, const Elements& keys) {
  RequireContainer(value, "delete from");
  std::set<std::string, std::less<>> unwanted;
  for (const std::optional<std::string>& key : keys) {
    if (key) unwanted.insert(StringOf(*key));
  }
  Members kept;
  for (const Member& member : MembersOf(value)) {
    if (unwanted.count(member.key.empty() ? member.value : member.key) == 0) kept.push_back(member);
  }
  return ContainerOf(KindOf(value), std::move(kept));
}

std::string WithoutElement(Bytes value, int32_t index) {
  RequireContainer(value, "delete from");
  if (KindOf(value) == ValueKind::kObject) throw SqlError("22023", "cannot delete from object using integer index");
  return Changed(value, {std::to_string(index)}, PathChange::kDelete);
}

std::string Changed(Bytes value, const Elements& path, PathChange change, Bytes new_value) {
  RequireContainer(value, change == PathChange::kDelete ? "delete path in" : "set path in");
  // PostgreSQL does not even check the path then.
  const bool has_nothing_to_do = change <= PathChange::kReplace && (value == "[]" || value == "{}");
  return path.empty() || has_nothing_to_do ? std::string(value) : PathEditor(path, change, new_value).Edited(value, 0);
}

}  // namespace duckseal::postgres::json
// NOLINTEND(misc-no-recursion)
