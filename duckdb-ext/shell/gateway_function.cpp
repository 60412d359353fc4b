#include "engine/row_function.hpp"
#include "shell/functions.hpp"

namespace duckseal {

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
