#include "core/dataset/hiding.hpp"

#include <algorithm>
#include <iterator>
#include <optional>

#include "core/base/text.hpp"
#include "core/crypto/openssl.hpp"
#include "core/dataset/column_type.hpp"

namespace duckseal {
namespace {

using parquet::Field;
using Fields = std::set<Field>;
using Kind = ColumnType::Kind;

/// `part` is a column, or directly inside `outer`. A list's element has the list's field.
Field FieldOf(const ColumnType& part, Kind outer, Field field) {
  if (outer != Kind::kList) field.push_back(part.name);
  return field;
}

/// As duckseal/ingest/write/writer.py names its files: `part-`, 16 hex digits, a dash and a number.
bool IsOwnFile(std::string_view path) {
  constexpr std::string_view kEnding = ".parquet";
  if (!EndsWith(path, kEnding)) return false;
  path.remove_suffix(kEnding.size());
  const std::vector<std::string_view> words = Split(Split(path, '/').back(), '-');
  const auto is_made_of = [](std::string_view word, std::string_view letters) {
    return !word.empty() && word.find_first_not_of(letters) == std::string_view::npos;
  };
  return words.size() == 3 && words[0] == "part" && words[1].size() == 16 && is_made_of(words[1], "0123456789abcdef") &&
         is_made_of(words[2], "0123456789");
}

/// Takes a dot and a name from the start of a path. Nothing if the path is at its end.
std::optional<std::string_view> TakeStep(std::string_view& rest) {
  if (rest.empty()) return std::nullopt;
  const std::string_view name = rest.substr(1, rest.find('.', 1) - 1);
  rest.remove_prefix(name.size() + 1);
  return name;
}

/// Takes the levels that writers of Parquet put between a list and its element. False if the path has others.
bool TakeToElement(std::string_view& rest) {
  const std::string_view level = TakeStep(rest).value_or("");
  if (level == "list" || level == "bag") return TakeStep(rest).has_value();
  return level == "array" || EndsWith(level, "_tuple");
}

/// The same between a map and its value. No path is followed into a key, since keys that lack a part need not differ.
bool TakeToValue(std::string_view& rest) { return TakeStep(rest) && TakeStep(rest) == "value"; }

/// Finds the parts of a table that one key's dotted path leads to. A name may have dots, so there can be several.
class PathSearch {
 public:
  explicit PathSearch(bool splits_lists) : splits_lists_(splits_lists) {}

  /// `rest` is what is left of the path, from the dot on. Returns whether it has found any.
  // NOLINTNEXTLINE(misc-no-recursion): bounded
  bool InMembers(const std::vector<ColumnType>& members, const Field& outer, std::string_view rest) {
    bool has_found = false;
    for (const ColumnType& member : members) {
      if (!StartsWith(rest.substr(1), member.name)) continue;
      const std::string_view inner = rest.substr(member.name.size() + 1);
      if (inner.empty() || inner[0] == '.') has_found |= InType(member, FieldOf(member, Kind::kStruct, outer), inner);
    }
    return has_found;
  }

  const Fields& Found() const { return named_.empty() ? around_ : named_; }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): bounded
  bool InType(const ColumnType& type, const Field& field, std::string_view rest) {
    if (rest.empty()) {
      named_.insert(field);
      return true;
    }
    if (type.kind == Kind::kStruct) return InMembers(type.parts, field, rest);
    const bool leads_inside = splits_lists_ && ((type.kind == Kind::kList && TakeToElement(rest)) ||
                                                (type.kind == Kind::kMap && TakeToValue(rest)));
    if (!leads_inside || !InType(type.parts.back(), FieldOf(type.parts.back(), type.kind, field), rest)) {
      around_.insert(field);
    }
    return true;
  }

  bool splits_lists_;
  /// The parts that the path names.
  Fields named_;
  /// Those that it leads into, and cannot be followed through.
  Fields around_;
};

/// Whether some dotted path is the column's name, or goes on from it.
bool LeadsTo(const std::set<std::string>& paths, const std::string& column) {
  const auto inside = paths.lower_bound(column + ".");
  return paths.count(column) > 0 || (inside != paths.end() && StartsWith(*inside, column + "."));
}

/// Returns whether anything is left of the type.
bool Narrow(ColumnType& type, const Field& field, const Fields& hidden) {  // NOLINT(misc-no-recursion): bounded
  if (hidden.count(field) > 0) return false;
  if (type.kind == Kind::kSingle) return true;
  std::vector<ColumnType> kept;
  for (ColumnType& part : type.parts) {
    if (Narrow(part, FieldOf(part, type.kind, field), hidden)) kept.push_back(std::move(part));
  }
  type.parts = std::move(kept);
  return type.kind == Kind::kMap ? type.parts.size() == 2 : !type.parts.empty();
}

void AddInnermost(const ColumnType& type, const Field& field, Fields& found) {  // NOLINT(misc-no-recursion): bounded
  if (type.kind == Kind::kSingle) found.insert(field);
  for (const ColumnType& part : type.parts) AddInnermost(part, FieldOf(part, type.kind, field), found);
}

/// Of the columns that `other` does not have with the same type.
Fields InnermostOfChanged(const Catalog::Table& table, const Catalog::Table& other) {
  Fields found;
  for (const auto& [column, type] : table.types) {
    const auto same = other.types.find(column);
    if (same == other.types.end() || same->second != type)
      AddInnermost(ColumnType::Parse(type), {Lower(column)}, found);
  }
  return found;
}

/// Whether one of `fields` is `outer`, or inside it.
bool HasWithin(const Fields& fields, const Field& outer) {
  const auto next = fields.lower_bound(outer);
  return next != fields.end() && next->size() >= outer.size() && std::equal(outer.begin(), outer.end(), next->begin());
}

/// Whether one of `fields` holds `inner`.
bool HasAround(const Fields& fields, Field inner) {
  while (!inner.empty() && fields.count(inner) == 0) inner.pop_back();
  return !inner.empty();
}

/// A struct may have become text, or text a struct.
bool Overlaps(const Fields& fields, const Field& field) { return HasWithin(fields, field) || HasAround(fields, field); }

/// The types of the columns that these dotted paths lead to, or into.
std::vector<ColumnType> ReachedBy(const std::set<std::string>& paths, const Catalog::Table& table) {
  std::vector<ColumnType> reached;
  for (const std::string& column : table.columns) {
    if (!LeadsTo(paths, Lower(column))) continue;
    reached.push_back(ColumnType::Parse(table.types.at(column)));
    reached.back().name = Lower(column);
    reached.back().spelled_name = column;
  }
  return reached;
}

/// What these dotted paths mean in the table.
Fields FieldsAt(const std::set<std::string>& paths, const Catalog::Table& table) {
  const std::vector<ColumnType> reached = ReachedBy(paths, table);
  // Our writer puts all of a list or map under the key of any part of it.
  const auto is_own = [](const auto& file) { return IsOwnFile(file.first); };
  const bool splits_lists = std::none_of(table.files.begin(), table.files.end(), is_own);
  Fields found;
  for (const std::string& path : paths) {
    PathSearch search(splits_lists);
    search.InMembers(reached, {}, "." + path);
    found.insert(search.Found().begin(), search.Found().end());
  }
  return found;
}

template <class Set>
Set Without(const Set& all, const Set& some) {
  Set rest;
  std::set_difference(all.begin(), all.end(), some.begin(), some.end(), std::inserter(rest, rest.end()));
  return rest;
}

/// Whether more is hidden than renaming or restoring what was hidden before explains. A name keeps its key while its
/// column is absent.
bool HidesAnother(const Catalog::Table& table, const Catalog::Table& earlier) {
  const Fields come = Without(table.hidden.fields, earlier.hidden.fields);
  const auto is_new = [&](const Field& field) { return earlier.hidden.paths.count(Join(field, ".")) == 0; };
  const size_t new_names = std::count_if(come.begin(), come.end(), is_new);
  const bool may_be_rekeyed = table.purged != earlier.purged;
  return new_names > (may_be_rekeyed ? 0 : Without(earlier.hidden.fields, table.hidden.fields).size());
}

}  // namespace

void HideOtherKeys(Catalog::Table& table, const std::set<std::string>& key_ids) {
  parquet::HiddenColumns& hidden = table.hidden;
  for (const auto& [path, key_id] : table.column_keys) {
    if (key_ids.count(key_id) == 0) hidden.paths.insert(Lower(path));
  }
  hidden.fields.merge(FieldsAt(hidden.paths, table));

  for (ColumnType& type : ReachedBy(hidden.paths, table)) {
    const std::string& column = type.spelled_name;
    if (!HasWithin(hidden.fields, {type.name})) continue;
    table.column_comments.erase(column);  // Even if some fields are left, since it may tell of the others.
    if (Narrow(type, {type.name}, hidden.fields)) {
      table.types[column] = type.Sql();
    } else {
      table.types.erase(column);
      hidden.fields.insert({type.name});
    }
  }
  const auto is_gone = [&](const std::string& column) { return table.types.count(column) == 0; };
  table.columns.erase(std::remove_if(table.columns.begin(), table.columns.end(), is_gone), table.columns.end());
  for (auto range = table.ranges.begin(); range != table.ranges.end();) {
    const std::string name = Lower(range->first);
    const bool is_hidden = hidden.paths.count(name) > 0 || HasWithin(hidden.fields, {name});
    range = is_hidden ? table.ranges.erase(range) : std::next(range);
  }
  const auto is_in_part_hidden = [&](const Catalog::OrderTerm& term) {
    return is_gone(term.column) || HasWithin(hidden.fields, {Lower(term.column)});
  };
  table.order.erase(std::find_if(table.order.begin(), table.order.end(), is_in_part_hidden), table.order.end());
}

void WithholdOtherKeys(Catalog::Table& table, const std::set<std::string>& key_ids,
                       const std::function<void(const std::string& key_metadata, const KeyMaterial&)>& grant) {
  for (auto& [path, file] : table.files) {
    grant(file.keys.footer, MaterialParser().Parse(file.keys.footer));
    for (auto& [ordinal, key_metadata] : file.keys.columns) {
      const KeyMaterial material = MaterialParser().Parse(std::get<std::string>(key_metadata));
      if (key_ids.count(material.id) > 0) {
        grant(std::get<std::string>(key_metadata), material);
      } else {
        // The role may hold this master key for some footer. Without the wrapped key, that opens no column.
        key_metadata = parquet::Withheld{};
      }
    }
  }
}

bool HidesPartOf(const Catalog::Table& table, const Catalog::Table& earlier) {
  const Fields before = InnermostOfChanged(earlier, table);
  if (before.empty()) return false;
  const Fields now = InnermostOfChanged(table, earlier);
  const Fields newly_locked = FieldsAt(Without(table.hidden.paths, earlier.hidden.paths), earlier);
  const bool hides_another = HidesAnother(table, earlier);
  return std::any_of(before.begin(), before.end(), [&](const Field& field) {
    if (Overlaps(table.hidden.fields, field)) return true;
    const bool is_gone = !Overlaps(now, field);
    return is_gone && (hides_another || Overlaps(newly_locked, field));
  });
}

std::string HiddenDigest(const Catalog::Table& table) {
  std::string text;
  Append(text, table.hidden.paths.size());
  for (const std::string& path : table.hidden.paths) AppendField(text, path);
  for (const Field& field : table.hidden.fields) {
    Append(text, field.size());
    for (const std::string& name : field) AppendField(text, name);
  }
  return Sha256(text);
}

}  // namespace duckseal
