#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace duckseal {

bool StartsWith(std::string_view text, std::string_view prefix);
bool EndsWith(std::string_view text, std::string_view suffix);
std::string Lower(std::string_view text);
std::string Upper(std::string_view text);
std::string_view Trim(std::string_view text);
std::vector<std::string_view> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);

/// Nothing, unless the text is digits only, and fits.
std::optional<uint64_t> ParseUnsigned(std::string_view text);

/// Turns each `%NN` into its byte, as in the names of Hive's partition folders.
std::string PercentDecoded(std::string_view text);

/// Valid UTF-8 without control characters: anything else becomes `\xNN`.
std::string Printable(std::string_view text);

/// A name for a message. Names come from untrusted files, so they are made printable and cut short.
std::string Quoted(std::string_view name);

std::string SqlString(std::string_view text);
std::string SqlName(std::string_view text);

}  // namespace duckseal
