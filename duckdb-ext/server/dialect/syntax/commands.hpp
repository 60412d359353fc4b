#pragma once

// PostgreSQL's statements that the server carries out itself, since DuckDB has none like them.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/dialect/syntax/tokens.hpp"
#include "server/dialect/values/copy_format.hpp"

namespace duckseal::postgres {
namespace command {

/// Any other statement. It goes to DuckDB if the role allows it.
struct Query {};
struct Empty {};
/// It asks for what is already so.
struct Nothing {
  std::string tag;
};

/// DuckDB takes one table where PostgreSQL takes a list. Each of these is checked as if the client had sent it.
struct Several {
  std::vector<std::string> statements;
  std::string tag;
};

struct Assignment {
  std::string name;
  /// Nothing stands for the default.
  std::optional<std::string> value;
};

struct Begin {
  std::vector<Assignment> modes;
  std::string tag;
};
struct End {
  bool commits;
  bool chains;
};
struct Savepoint {
  enum class Action { kMake, kRelease, kRollBack };
  Action action;
  std::string name;
};

struct Set {
  std::vector<Assignment> assignments;
  bool is_local;
  std::string tag;
};
struct ResetAll {};
struct Show {
  /// Nothing stands for all.
  std::optional<std::string> name;
};
struct Discard {
  bool is_only_temporary;
};
struct Deallocate {
  /// Nothing stands for all.
  std::optional<std::string> name;
};

struct Declare {
  std::string name;
  bool is_binary = false;
  bool is_held = false;
  std::string query;
};
struct Fetch {
  enum class Direction { kForward, kRelative, kAbsolute };
  static constexpr uint64_t kAll = UINT64_MAX;
  std::string name;
  bool only_moves = false;
  Direction direction = Direction::kForward;
  uint64_t count = 1;
};
struct Close {
  /// Nothing stands for all.
  std::optional<std::string> name;
};

struct CopyOut {
  std::string query;
  CopyFormat format;
};
struct CopyIn {
  /// As SQL. The list of columns is empty for all of them.
  std::string table;
  std::string columns;
  CopyFormat format;
};

}  // namespace command

using Command = std::variant<command::Query, command::Empty, command::Nothing, command::Several, command::Begin,
                             command::End, command::Savepoint, command::Set, command::ResetAll, command::Show,
                             command::Discard, command::Deallocate, command::Declare, command::Fetch, command::Close,
                             command::CopyOut, command::CopyIn>;

Command ParseCommand(const Tokens& tokens);

}  // namespace duckseal::postgres
