#include "engine/api.hpp"

#include "core/base/text.hpp"
#include "core/gateway/client.hpp"

namespace duckseal {

std::vector<std::vector<std::string>> TextRows(cxx::Connection& connection, const std::string& sql) {
  std::vector<std::vector<std::string>> rows;
  cxx::QueryResult result = connection.Execute(sql);
  while (const cxx::DataChunk chunk = result.FetchChunk()) {
    for (size_t row = 0; row < chunk.GetRowCount(); row++) {
      std::vector<std::string>& texts = rows.emplace_back();
      while (texts.size() < chunk.GetVectorCount())
        texts.push_back(chunk.GetVector(texts.size()).GetValue(row).ToText());
    }
  }
  return rows;
}

Secret ReadWholeFile(cxx::Context& context, const std::string& path, uint64_t largest) {
  const cxx::FileSystem files = context.GetFileSystem();
  if (!files.Exists(path))
    throw Error("there is no such file. Check the path; under Gramine it must be in a data folder");
  cxx::FileHandle file = files.OpenFile(path, {cxx::FileFlags::READ});
  const auto size = static_cast<uint64_t>(file.Size());
  if (size > largest) throw Error("it is too large to be that kind of file");
  Secret bytes(size);
  if (size > 0) file.ReadAt(bytes.Data(), size, 0);
  return bytes;
}

std::vector<std::string> UseGateway(cxx::Context& context, const std::string& ticket_path) try {
  const Secret stored = ReadWholeFile(context, ticket_path, gateway::Ticket::kLargest);
  const gateway::Ticket ticket = gateway::Ticket::Parse(stored.Reveal());
  gateway::Client::Use(ticket);
  return ticket.roots;
} catch (const Error& error) {
  throw Error("Cannot reach the gateway through " + Quoted(ticket_path) + ": " + error.what() +
              ". Data in a bucket need `duckseal run`, which starts one");
}

}  // namespace duckseal
