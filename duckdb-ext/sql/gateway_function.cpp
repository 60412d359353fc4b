#include "base/text.hpp"
#include "gateway/client.hpp"
#include "sql/row_function.hpp"

namespace duckseal {

std::vector<std::string> UseGateway(cxx::Context& context, const std::string& ticket_path) try {
  const Secret stored = ReadWholeFile(context, ticket_path, gateway::Ticket::kLargest);
  const gateway::Ticket ticket = gateway::Ticket::Parse(stored.Reveal());
  gateway::Client::Use(ticket);
  return ticket.roots;
} catch (const Error& error) {
  throw Error("Cannot reach the gateway through " + Quoted(ticket_path) + ": " + error.what() +
              ". Data in a bucket need `duckseal run`, which starts one");
}

void RegisterGateway(cxx::Extension& extension, cxx::Factory& factory) {
  const auto use = [](cxx::Context& context, const RowFunction::Arguments& arguments) {
    std::vector<RowFunction::Row> rows;
    for (const std::string& root : UseGateway(context, arguments[0]))
      rows.push_back(MakeRow(context.GetFactory(), root));
    return rows;
  };
  RowFunction{"duckseal_use_gateway", {"ticket"}, {{"folder", "VARCHAR"}}, use}.Register(extension, factory);
}

}  // namespace duckseal
