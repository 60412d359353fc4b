#include "server/dialect/syntax/table_definitions.hpp"

#include <map>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/table_names.hpp"

namespace duckseal::postgres {
namespace {

constexpr size_t kMostSequences = 32;
constexpr size_t kLongestNameWithSequence = 1024;

void Change(Tokens& tokens, const Edits& edits) {
  if (!edits.IsEmpty()) tokens = Tokens(edits.Apply(tokens));
}

void RespellSelectInto(Tokens& tokens) {
  if (!tokens.IsAny(0, {"select", "with"})) return;
  const size_t select = FindOutsideBrackets(tokens, 0, tokens.Size(), {"select", "into"});
  const size_t into = FindOutsideBrackets(tokens, select, tokens.Size(), {"into", "from"});
  if (!tokens.Is(select, "select") || !tokens.Is(into, "into")) return;
  size_t at = into + 1;
  if (tokens.IsAny(at, {"local", "global"}) && tokens.IsAny(at + 1, {"temp", "temporary"})) at++;
  const bool is_temporary =
      tokens.IsAny(at, {"temp", "temporary"}) && tokens.IsName(at + 1) && !tokens.Is(at + 1, "from");
  if (is_temporary) at++;
  const TableName table = TableNameAt(tokens, tokens.Is(at, "table") ? at + 1 : at);
  if (!is_temporary && !table.IsInTemporarySchema()) {
    throw SqlError("42501", "SELECT INTO is allowed only with a temporary table. Write SELECT ... INTO TEMP name");
  }
  Edits edits;
  edits.Prepend(0, "CREATE TEMP TABLE " + std::string(tokens.Text(table.begin, table.end)) + " AS ");
  edits.Replace(into, table.end, " ");
  Change(tokens, edits);
}

/// LOCAL and GLOBAL mean nothing, and what is made in `pg_temp` is temporary.
void RespellTemporary(Tokens& tokens) {
  if (!tokens.Is(0, "create")) return;
  const size_t at = tokens.Is(1, "or") ? 3 : 1;
  Edits edits;
  if (tokens.IsAny(at, {"local", "global"}) && tokens.IsAny(at + 1, {"temp", "temporary"})) edits.Replace(at, "");
  if (tokens.IsAny(at, {"table", "view", "sequence", "type"})) {
    const TableName object = TableNameAt(tokens, at + (tokens.Is(at + 1, "if") ? 4 : 1));
    if (StartsWith(object.schema, "pg_") && object.IsInTemporarySchema()) edits.Prepend(at, "TEMP ");
  }
  Change(tokens, edits);
}

/// Reads one CREATE TEMP TABLE, and notes how DuckDB has to get it.
class Definition {
 public:
  Definition(const Tokens& tokens, Edits& edits, NewTable& table) : tokens_(tokens), edits_(edits), table_(table) {}

  /// `at` follows the table's name.
  void Read(size_t at) {
    const size_t open = at;
    const size_t closing = tokens_.Is(open, "(") ? tokens_.Partner(open) : Tokens::kNowhere;
    if (closing != Tokens::kNowhere) at = closing + 1;
    at = ReadOnCommit(SkipStorageOptions(at));
    if (tokens_.Is(at, "as")) {
      const size_t last = tokens_.Size() - 1;
      const bool has_no_rows = tokens_.Is(last - 2, "with") && tokens_.Is(last - 1, "no") && tokens_.Is(last, "data");
      table_.source = has_no_rows ? NewTable::Source::kQueryWithoutRows : NewTable::Source::kQuery;
    }
    if (closing == Tokens::kNowhere) return;
    if (tokens_.Is(open + 1, "like")) return ReadLike(open, closing);
    for (size_t begin = open + 1, end = 0; begin < closing; begin = end + 1) {
      end = FindOutsideBrackets(tokens_, begin, closing, {","});
      ReadColumn(begin, end);
    }
  }

 private:
  /// They change no answer.
  size_t SkipStorageOptions(size_t begin) {
    size_t end = begin;
    if (tokens_.Is(begin, "without") && tokens_.Is(begin + 1, "oids")) end = begin + 2;
    if (tokens_.Is(begin, "with") && tokens_.Is(begin + 1, "(") && tokens_.Partner(begin + 1) != Tokens::kNowhere) {
      end = tokens_.Partner(begin + 1) + 1;
    }
    if (end != begin) edits_.Replace(begin, end, " ");
    return end;
  }

  size_t ReadOnCommit(size_t begin) {
    if (!tokens_.Is(begin, "on") || !tokens_.Is(begin + 1, "commit")) return begin;
    const bool drops = tokens_.Is(begin + 2, "drop");
    if (!drops && !(tokens_.IsAny(begin + 2, {"delete", "preserve"}) && tokens_.Is(begin + 3, "rows"))) return begin;
    if (drops) table_.on_commit = NewTable::OnCommit::kDrop;
    if (tokens_.Is(begin + 2, "delete")) table_.on_commit = NewTable::OnCommit::kDeleteRows;
    const size_t end = begin + (drops ? 3 : 4);
    edits_.Replace(begin, end, " ");
    return end;
  }

  void ReadLike(size_t open, size_t closing) {
    const TableName model = TableNameAt(tokens_, open + 2);
    // The owner's tables have no defaults, keys or indexes to include.
    const bool includes_nothing = model.schema == "public" && tokens_.Is(model.end, "including");
    if (model.end + (includes_nothing ? 2 : 0) != closing) {
      throw SqlError("0A000",
                     "LIKE copies only the names and types of a table's columns, and takes no options or further "
                     "columns here. Write (LIKE name), and then use ALTER TABLE");
    }
    edits_.Replace(open, closing + 1,
                   " AS SELECT * FROM " + std::string(tokens_.Text(model.begin, model.end)) + " WITH NO DATA ");
  }

  void ReadColumn(size_t begin, size_t end) {
    static const std::map<std::string, const char*> kSerials = {{"smallserial", "int2"}, {"serial2", "int2"},
                                                                {"serial", "int4"},      {"serial4", "int4"},
                                                                {"bigserial", "int8"},   {"serial8", "int8"}};
    if (tokens_.IsAny(begin, {"constraint", "primary", "unique", "check", "foreign"})) return;
    const std::string column = tokens_.Name(begin);
    if (tokens_.KindAt(begin) == Tokens::Kind::kWord) edits_.Replace(begin, column);
    if (const auto serial = kSerials.find(tokens_.Name(begin + 1)); serial != kSerials.end()) {
      return edits_.Replace(begin + 1, serial->second + CountedBySequence(column, ""));
    }
    const size_t generated = FindOutsideBrackets(tokens_, begin + 1, end, {"generated"});
    const size_t as = generated + (tokens_.Is(generated + 1, "by") ? 3 : 2);
    if (generated == end || !tokens_.Is(as, "as")) return;
    if (tokens_.Is(as + 1, "identity")) {
      const size_t last = tokens_.Is(as + 2, "(") ? std::min(tokens_.Partner(as + 2), end - 1) : as + 1;
      edits_.Replace(generated, last + 1, CountedBySequence(column, SequenceOptions(as + 3, last)));
    } else if (const size_t kind = tokens_.Partner(as + 1) + 1; tokens_.Is(kind, "stored")) {
      edits_.Replace(kind, "VIRTUAL");  // The values are the same.
    }
  }

  /// The server runs these itself, so they must not be able to hold an expression.
  std::string SequenceOptions(size_t begin, size_t end) const {
    std::string options;
    for (size_t at = begin; at < end; at++) {
      if (tokens_.Is(at, "cache")) {
        at++;
      } else if (tokens_.KindAt(at) == Tokens::Kind::kNumber ||
                 tokens_.IsAny(at, {"start", "with", "increment", "by", "minvalue", "maxvalue", "no", "cycle", "-"})) {
        options.append(" ").append(tokens_.Text(at));
      } else {
        throw SqlError("0A000", "an identity column takes only START, INCREMENT, MINVALUE, MAXVALUE, CYCLE and CACHE");
      }
    }
    return options;
  }

  /// Returns the constraints that give the column its values.
  std::string CountedBySequence(const std::string& column, std::string options) {
    if (table_.sequences.size() == kMostSequences || table_.name.size() > kLongestNameWithSequence) {
      throw SqlError("54000", "a table may have 32 serial or identity columns, and then a name of 1,024 bytes");
    }
    table_.sequences.push_back({table_.name + "_" + column + "_seq", std::move(options)});
    return " NOT NULL DEFAULT nextval(" + SqlString(SqlName(table_.sequences.back().name)) + ") ";
  }

  const Tokens& tokens_;
  Edits& edits_;
  NewTable& table_;
};

}  // namespace

std::optional<NewTable> RespellDefinition(Tokens& tokens) {
  RespellSelectInto(tokens);
  RespellTemporary(tokens);
  NewTable table;
  table.replaces = tokens.Is(1, "or");
  const size_t temp = table.replaces ? 3 : 1;
  if (!tokens.Is(0, "create") || !tokens.IsAny(temp, {"temp", "temporary"}) || !tokens.Is(temp + 1, "table")) {
    return std::nullopt;
  }
  table.is_optional = tokens.Is(temp + 2, "if") && tokens.Is(temp + 3, "not");
  const TableName name = TableNameAt(tokens, temp + (table.is_optional ? 5 : 2));
  if (name.name.empty()) return std::nullopt;
  table.name = name.name;
  Edits edits;
  if (tokens.KindAt(name.end - 1) == Tokens::Kind::kWord) edits.Replace(name.end - 1, name.name);
  Definition(tokens, edits, table).Read(name.end);
  Change(tokens, edits);
  return table;
}

std::optional<ChangeBeneathViews> ReadChangeBeneathViews(const Tokens& tokens) {
  using Kind = ChangeBeneathViews::Kind;
  if (!tokens.IsAny(0, {"alter", "drop"}) || !tokens.IsAny(1, {"table", "view"})) return std::nullopt;
  const TableName table = TableNameAt(tokens, tokens.Is(2, "if") ? 4 : 2);
  if (!table.CouldBeTemporary()) return std::nullopt;
  if (tokens.Is(table.end, "cascade")) return ChangeBeneathViews{Kind::kDropWithViews, table.name};
  if (tokens.Is(table.end, "rename")) return ChangeBeneathViews{Kind::kRename, table.name};
  const bool is_constraint = tokens.IsAny(table.end + 1, {"constraint", "primary", "unique", "check", "foreign"});
  if (tokens.Is(table.end, "add") && !is_constraint) return ChangeBeneathViews{Kind::kAddColumn, table.name};
  return std::nullopt;
}

}  // namespace duckseal::postgres
