#include "server/dialect/syntax/commands.hpp"

#include "server/dialect/syntax/scanner.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

using command::Fetch;
using command::Savepoint;

[[noreturn]] void OnlyForward() {
  throw SqlError("55000", "cursor can only scan forward. Declare it again, or copy its rows into a temporary table");
}

Command ParseEnd(Scanner& scanner, bool commits) {
  scanner.TakeAny({"work", "transaction"});
  if (scanner.Sees("prepared")) throw SqlError("0A000", "prepared transactions are not supported");
  if (!commits && scanner.Take("to")) {
    scanner.Take("savepoint");
    return Savepoint{Savepoint::Action::kRollBack, scanner.TakeName()};
  }
  scanner.Take({"and", "no", "chain"});
  return command::End{commits, scanner.Take({"and", "chain"})};
}

std::optional<std::string> TakeNameOrAll(Scanner& scanner) {
  return scanner.Take("all") ? std::nullopt : std::optional(scanner.TakeName());
}

Command ParseDeclare(Scanner& scanner) {
  command::Declare declare;
  declare.name = scanner.TakeName();
  while (!scanner.Take("cursor")) {
    if (scanner.Sees("scroll")) throw SqlError("0A000", "DECLARE SCROLL is not supported: a cursor only goes forward");
    if (scanner.Take("binary")) {
      declare.is_binary = true;
    } else if (!scanner.Take({"no", "scroll"}) && !scanner.TakeAny({"insensitive", "asensitive"})) {
      scanner.Fail();
    }
  }
  scanner.Take({"without", "hold"});
  declare.is_held = scanner.Take({"with", "hold"});
  scanner.Expect("for");
  declare.query = scanner.TakeRest();
  return declare;
}

uint64_t TakeCount(Scanner& scanner) {
  constexpr size_t kMostDigits = 18;
  if (scanner.Take("all")) return Fetch::kAll;
  if (scanner.Sees("-")) OnlyForward();
  scanner.Take("+");
  if (scanner.NextKind() != Tokens::Kind::kNumber) return 1;
  const std::string digits = scanner.TakeValue();
  if (!IsDigits(digits) || digits.size() > kMostDigits) throw SqlError("22003", "that is not a number of rows");
  return std::stoull(digits);
}

Command ParseFetch(Scanner& scanner, bool only_moves) {
  Fetch fetch;
  fetch.only_moves = only_moves;
  if (scanner.TakeAny({"prior", "last", "backward"})) OnlyForward();
  if (scanner.TakeAny({"absolute", "first"})) {
    fetch.direction = Fetch::Direction::kAbsolute;
  } else if (scanner.Take("relative")) {
    fetch.direction = Fetch::Direction::kRelative;
  } else {
    scanner.TakeAny({"next", "forward"});
  }
  fetch.count = TakeCount(scanner);
  scanner.TakeAny({"from", "in"});
  fetch.name = scanner.TakeName();
  return fetch;
}

Command ParseDiscard(Scanner& scanner) {
  if (scanner.Take("all")) return command::Discard{false};
  if (scanner.TakeAny({"temp", "temporary"})) return command::Discard{true};
  if (!scanner.Sees("plans") && !scanner.Sees("sequences")) scanner.Fail();
  return command::Nothing{"DISCARD " + Upper(scanner.TakeName())};
}

/// Nobody can change a table under a reader, so every reader has this lock already.
Command ParseLock(Scanner& scanner) {
  while (scanner.TakeAny({".", ","}) || (!scanner.Sees("in") && !scanner.AtEnd() && !scanner.TakeName().empty()))
    continue;
  if (!scanner.Take({"in", "access", "share", "mode"})) {
    throw SqlError("42501", "LOCK is allowed only IN ACCESS SHARE MODE");
  }
  scanner.Take("nowait");
  return command::Nothing{"LOCK TABLE"};
}

Command ParseByFirstWord(Scanner& scanner) {
  if (scanner.AtEnd()) return command::Empty{};
  if (scanner.NextKind() != Tokens::Kind::kWord) return command::Query{};
  const std::string word = scanner.TakeName();
  if (word == "begin" || word == "start") {
    scanner.TakeAny({"work", "transaction"});
    return command::Begin{ParseTransactionModes(scanner, ""), word == "begin" ? "BEGIN" : "START TRANSACTION"};
  }
  if (word == "commit" || word == "end") return ParseEnd(scanner, true);
  if (word == "rollback" || word == "abort") return ParseEnd(scanner, false);
  if (word == "savepoint") return Savepoint{Savepoint::Action::kMake, scanner.TakeName()};
  if (word == "release") {
    scanner.Take("savepoint");
    return Savepoint{Savepoint::Action::kRelease, scanner.TakeName()};
  }
  if (word == "deallocate") {
    scanner.Take("prepare");
    return command::Deallocate{TakeNameOrAll(scanner)};
  }
  if (word == "unlisten") {  // Nobody can listen.
    if (!scanner.Take("*")) scanner.TakeName();
    return command::Nothing{"UNLISTEN"};
  }
  if (word == "set") return ParseSet(scanner);
  if (word == "reset") return ParseReset(scanner);
  if (word == "show") return ParseShow(scanner);
  if (word == "discard") return ParseDiscard(scanner);
  if (word == "analyze" || word == "analyse") return ParseAnalyze(scanner);
  if (word == "truncate") return ParseTruncate(scanner);
  if (word == "drop") return ParseDrop(scanner);
  if (word == "lock") return ParseLock(scanner);
  if (word == "declare") return ParseDeclare(scanner);
  if (word == "fetch" || word == "move") return ParseFetch(scanner, word == "move");
  if (word == "close") return command::Close{TakeNameOrAll(scanner)};
  if (word == "copy") return ParseCopy(scanner);
  // DuckDB would only report a syntax error.
  for (const char* unknown : {"grant", "revoke", "listen", "notify", "do", "reindex", "cluster", "refresh"}) {
    if (word == unknown) throw SqlError("42501", Upper(word) + " is not allowed on this server");
  }
  return command::Query{};
}

}  // namespace

Command ParseCommand(const Tokens& tokens) {
  Scanner scanner(tokens);
  Command command = ParseByFirstWord(scanner);
  if (!std::holds_alternative<command::Query>(command) && !scanner.AtEnd()) scanner.Fail();
  return command;
}

}  // namespace duckseal::postgres
