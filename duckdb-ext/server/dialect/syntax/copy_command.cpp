#include <map>

#include "server/dialect/syntax/scanner.hpp"
#include "server/dialect/values/input.hpp"

namespace duckseal::postgres {
namespace {

using Kind = CopyFormat::Kind;
/// An option has one value, or a list of columns.
using Options = std::map<std::string, std::vector<std::string>>;

std::vector<std::string> TakeColumns(Scanner& scanner) {
  if (scanner.Take("*")) return {"*"};
  std::vector<std::string> columns;
  do {
    columns.push_back(scanner.TakeName());
  } while (scanner.Take(","));
  return columns;
}

/// `(FORMAT csv, HEADER, FORCE_QUOTE (a, b))`, after its first bracket.
Options TakeOptionList(Scanner& scanner) {
  Options options;
  do {
    std::vector<std::string>& values = options[scanner.TakeName()];
    if (scanner.Take("(")) {
      values = TakeColumns(scanner);
      scanner.Expect(")");
    } else if (scanner.Sees(",") || scanner.Sees(")")) {
      values = {"true"};
    } else {
      values = {scanner.Take("*") ? "*" : scanner.TakeValue()};
    }
  } while (scanner.Take(","));
  scanner.Expect(")");
  return options;
}

/// `CSV HEADER DELIMITER AS ';'`
Options TakeOptionWords(Scanner& scanner) {
  Options options;
  while (!scanner.AtEnd()) {
    const std::string word = scanner.TakeName();
    if (word == "csv" || word == "binary") {
      options["format"] = {word};
    } else if (word == "header" || word == "freeze") {
      options[word] = {"true"};
    } else if (word == "force") {
      const std::string what = scanner.Take({"not", "null"}) ? "not_null" : scanner.TakeName();
      options["force_" + what] = TakeColumns(scanner);
    } else if (word == "where") {
      throw SqlError("0A000", "COPY does not support WHERE. Delete the other rows afterwards");
    } else {
      scanner.Take("as");
      options[word] = {scanner.TakeValue()};
    }
  }
  return options;
}

[[noreturn]] void BadOption(const std::string& name, const std::string& problem) {
  throw SqlError("22023", "COPY's option " + Quoted(name) + " " + problem);
}

char OneCharacter(const std::string& name, const std::string& value) {
  if (value.size() != 1 || value == "\n" || value == "\r") BadOption(name, "takes one character, and no line break");
  return value[0];
}

void ApplyOption(CopyFormat& format, const std::string& name, const std::vector<std::string>& values) {
  const std::string& value = values.front();
  const bool is_for_csv = name == "quote" || name == "escape" || StartsWith(name, "force_");
  if (name == "format" || name == "freeze") return;
  if (name == "encoding") {
    if (Lower(value) != "utf8" && Lower(value) != "utf-8") BadOption(name, "takes only UTF8. Convert the file first");
    return;
  }
  if (format.IsBinary() || (is_for_csv && format.kind != Kind::kCsv)) BadOption(name, "does not go with this format");
  if (name == "delimiter") {
    format.delimiter = OneCharacter(name, value);
  } else if (name == "quote") {
    format.quote = OneCharacter(name, value);
  } else if (name == "escape") {
    format.escape = OneCharacter(name, value);
  } else if (name == "null") {
    format.null = value;
  } else if (name == "header") {
    format.matches_header = Lower(value) == "match";
    const std::optional<bool> has_header = format.matches_header ? true : ParseBoolean(value);
    if (!has_header) BadOption(name, "takes true, false or match");
    format.has_header = *has_header;
  } else if (name == "force_quote") {
    format.force_quote = {values.begin(), values.end()};
  } else if (name == "force_null") {
    format.force_null = {values.begin(), values.end()};
  } else if (name == "force_not_null") {
    format.force_not_null = {values.begin(), values.end()};
  } else {
    throw SqlError("42601", "COPY has no option " + Quoted(name) + " on this server");
  }
}

CopyFormat TakeFormat(Scanner& scanner) {
  scanner.Take("with");
  const Options options = scanner.Take("(") ? TakeOptionList(scanner) : TakeOptionWords(scanner);
  const std::string kind = options.count("format") > 0 ? Lower(options.at("format").front()) : "text";
  CopyFormat format;
  if (kind == "csv") {
    format.kind = Kind::kCsv;
    format.delimiter = ',';
    format.null = "";
  } else if (kind == "binary") {
    format.kind = Kind::kBinary;
  } else if (kind != "text") {
    BadOption("format", "takes text, csv or binary");
  }
  for (const auto& [name, values] : options) ApplyOption(format, name, values);
  if (options.count("escape") == 0) format.escape = format.quote;

  const Bytes reserved = kind == "csv" ? Bytes(&format.quote, 1) : "\\.abcdefghijklmnopqrstuvwxyz0123456789";
  if (reserved.find(format.delimiter) != Bytes::npos || format.null.find(format.delimiter) != std::string::npos) {
    BadOption("delimiter", "cannot be a character that has another meaning in this format");
  }
  return format;
}

}  // namespace

Command ParseCopy(Scanner& scanner) {
  std::string query;
  std::string table;
  std::vector<std::string> columns;
  if (scanner.Sees("(")) {
    query = scanner.TakeBracketed();
  } else {
    table = SqlName(scanner.TakeName());
    while (scanner.Take(".")) table += "." + SqlName(scanner.TakeName());
    if (scanner.Take("(")) {
      for (const std::string& column : TakeColumns(scanner)) columns.push_back(SqlName(column));
      scanner.Expect(")");
    }
    query = "SELECT " + (columns.empty() ? "*" : Join(columns, ", ")) + " FROM " + table;
  }
  if (scanner.Take({"to", "stdout"})) return command::CopyOut{query, TakeFormat(scanner)};
  if (!table.empty() && scanner.Take({"from", "stdin"})) {
    return command::CopyIn{table, Join(columns, ", "), TakeFormat(scanner)};
  }
  throw SqlError("42501",
                 "COPY is allowed only TO STDOUT and FROM STDIN, not with the server's files. In psql, use \\copy");
}

}  // namespace duckseal::postgres
