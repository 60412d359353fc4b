#include "server/pgwire/portal.hpp"

#include "core/base/text.hpp"

namespace duckseal::postgres {

void Portals::Add(const std::string& name, std::shared_ptr<Portal> portal) {
  constexpr size_t kMostPortals = 32;
  if (name.empty()) Close(name);
  if (by_name_.count(name) > 0) throw SqlError("42P03", "cursor " + Quoted(name) + " already exists");
  // The one without a name always has room, so that CLOSE can run.
  if (!name.empty() && by_name_.size() - by_name_.count("") >= kMostPortals) {
    throw SqlError("54000", "this connection has too many open portals and cursors. Close some");
  }
  by_name_[name] = {next_number_++, std::move(portal)};
}

std::shared_ptr<Portal> Portals::Find(const std::string& name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) throw SqlError("34000", "cursor " + Quoted(name) + " does not exist");
  return found->second.portal;
}

template <class Condition>
void Portals::CloseIf(const Condition& condition) {
  for (auto entry = by_name_.begin(); entry != by_name_.end();) {
    entry = condition(entry->second) ? by_name_.erase(entry) : std::next(entry);
  }
}

void Portals::CloseFrom(uint64_t number) {
  CloseIf([&](const Entry& entry) { return entry.number >= number; });
}

void Portals::CloseUnlessHeld() {
  CloseIf([](const Entry& entry) { return !entry.portal->is_held; });
}

bool Portals::CloseLatestUnfinished() {
  std::optional<uint64_t> latest;
  for (const auto& [name, entry] : by_name_) {
    const RowStream* rows = entry.portal->rows.get();
    if (rows != nullptr && rows->Meter() != nullptr) latest = std::max(latest.value_or(0), entry.number);
  }
  CloseIf([&](const Entry& entry) { return entry.number == latest; });
  return latest.has_value();
}

RowStream* Portals::LargestStream(const MemoryMeter* running) const {
  RowStream* largest = nullptr;
  uint64_t most = 0;
  for (const auto& [name, entry] : by_name_) {
    RowStream* rows = entry.portal->rows.get();
    if (rows == nullptr || !rows->IsStreaming() || rows->Meter() == running) continue;
    const uint64_t bytes = rows->Meter()->UnspillableBytes();
    if (bytes < most) continue;
    largest = rows;
    most = bytes;
  }
  return largest;
}

const MemoryMeter* Portals::UnnamedMeter() const {
  const auto found = by_name_.find("");
  const RowStream* rows = found == by_name_.end() ? nullptr : found->second.portal->rows.get();
  const bool is_fetch = rows != nullptr && found->second.portal->ItsStatement().As<command::Fetch>() != nullptr;
  return rows == nullptr || is_fetch ? nullptr : rows->Meter();
}

bool Portals::MakeWayOn(const EngineConnection& connection) {
  bool has_failed = false;
  bool may_have_written = false;
  for (const auto& [name, entry] : by_name_) {
    RowStream* rows = entry.portal->rows.get();
    if (rows == nullptr || rows->Connection().get() != &connection || rows->SetAside()) continue;
    has_failed = true;
    may_have_written = may_have_written || entry.portal->ItsStatement().may_write;
  }
  return has_failed && !may_have_written;
}

}  // namespace duckseal::postgres
