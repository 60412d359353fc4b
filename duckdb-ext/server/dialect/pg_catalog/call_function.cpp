// The two functions through which a role calls its approved queries.

#include "server/dialect/pg_catalog/parts.hpp"
#include "server/roles/names.hpp"

namespace duckseal::postgres {
namespace {

struct Bound {
  std::string name;
  roles::CallArguments arguments;
  std::vector<roles::Column> columns;

  std::vector<cxx::LogicalType> Types(cxx::Factory& factory) const {
    std::vector<cxx::LogicalType> types;
    types.reserve(columns.size());
    for (const roles::Column& column : columns) types.push_back(factory.ParseType(column.type));
    return types;
  }
};

/// The whole of it is there before the first row goes out, so a failure shows no part of it.
struct Result {
  explicit Result(cxx::ColumnDataCollection whole, cxx::DataChunk empty)
      : rows(std::move(whole)), chunk(std::move(empty)) {}

  cxx::ColumnDataCollection rows;
  cxx::ColumnDataCollection::SharedScanState scan = rows.CreateSharedScanState();
  cxx::ColumnDataCollection::WorkerScanState worker = rows.CreateWorkerScanState();
  cxx::DataChunk chunk;
};

using State = std::optional<Result>;

/// DuckDB binds a macro as it is made, and keeps nothing of that.
std::vector<roles::Column> ColumnsOf(cxx::Context& context, const std::string& name, bool takes_list) {
  Backend* const backend = Backend::Find(context);
  std::vector<roles::Column> columns = {{"unused", "BOOLEAN"}};
  if (backend == nullptr) return columns;
  ThroughEngine([&] {
    const roles::OwnerSql& query = backend->Snapshot()->ApprovedQuery(name, backend->Selection()).definition;
    if (query.TakesList() != takes_list) throw SqlError("42883", "the query takes other parameters than these");
    columns = query.columns;
  });
  backend->With([&](Backend::State& state) { state.reads.queries.insert(name); });
  return columns;
}

/// Clients bind with made-up arguments to learn the columns, so those are checked only when it runs.
void Bind(cxx::TableFunction::BindInput& input) {
  Bound bound{input.GetConstantArgument(0).ToText(), {}, {}};
  for (size_t i = 1; i < input.GetArgCount(); i++) {
    const cxx::Value value = input.GetConstantArgument(i);
    bound.arguments.push_back({value.IsNull() ? std::nullopt : std::optional(value.ToText())});
  }
  bound.columns = ColumnsOf(input.GetContext(), bound.name, false);
  for (const roles::Column& column : bound.columns) {
    input.AddResultColumn(column.name, input.GetContext().GetFactory().ParseType(column.type));
  }
  input.SetBindData<Bound>(std::move(bound));
}

/// `types` are those of what the evaluator gives.
void Call(cxx::Context& context, const Bound& bound, const std::vector<cxx::LogicalType>& types, State& state) {
  Backend& backend = Backend::Of(context);
  const std::shared_ptr<const roles::Snapshot> snapshot = backend.Snapshot();
  const roles::GrantedSql& query = snapshot->ApprovedQuery(bound.name, backend.Selection());
  if (query.definition.columns != bound.columns) throw SqlError("0A000", "cached plan must not change result type");

  cxx::Factory& factory = context.GetFactory();
  cxx::ColumnDataCollection rows(factory, types);
  cxx::ColumnDataCollection::AppendState end = rows.CreateAppendState();
  const custody::Login& login = backend.Login();
  login.calls.Run({login.user, *login.supervision, bound.name, query, bound.arguments,
                   [&] { return IsInterrupted(RawHandle(factory)); },
                   [&](const cxx::DataChunk& chunk) { rows.Append(end, chunk); }});
  state.emplace(std::move(rows), cxx::DataChunk(factory, types));
}

void Execute(cxx::TableFunction::ExecInput& input) {
  auto& state = input.GetGlobalState<State>();
  const auto& bound = input.GetBindData<Bound>();
  cxx::Context& context = input.GetContext();
  if (!state) ThroughEngine([&] { Call(context, bound, bound.Types(context.GetFactory()), state); });
  if (!state || !state->rows.Scan(state->scan, state->worker, state->chunk)) return;
  const cxx::DataChunk output = input.GetOutputChunk();
  for (size_t column = 0; column < output.GetVectorCount(); column++) {
    output.GetVector(column).Reference(state->chunk.GetVector(column));
  }
}

cxx::LogicalType ListOfRows(cxx::Factory& factory, const std::vector<roles::Column>& columns) {
  std::vector<std::string> fields;
  fields.reserve(columns.size());
  for (const roles::Column& column : columns) fields.push_back(SqlName(column.name) + " " + column.type);
  return factory.ParseType("STRUCT(" + Join(fields, ", ") + ")[]");
}

Bound BoundWithList(cxx::FunctionBindInput& input) {
  std::string name = input.GetConstantArgument(0).ToText();
  std::vector<roles::Column> columns = ColumnsOf(input.GetContext(), name, true);
  return {std::move(name), {}, std::move(columns)};
}

/// From the first row of a vector of lists of lists of texts.
roles::CallArguments ArgumentsIn(const cxx::Vector& vector) {
  const auto elements_of = [](const cxx::VectorView& lists, size_t row) {
    return lists.IsValid(row) ? lists.Data<cxx::list_entry_t>()[lists.SelAt(row)] : cxx::list_entry_t{0, 0};
  };
  vector.Flatten();
  const cxx::list_entry_t whole = elements_of(vector.GetView(), 0);
  const cxx::Vector inner = vector.GetChild(0);
  const cxx::VectorView lists = FlatView(inner);
  const cxx::Vector innermost = inner.GetChild(0);
  const cxx::VectorView texts = FlatView(innermost);
  roles::CallArguments arguments(whole.length);
  for (size_t i = 0; i < whole.length; i++) {
    const cxx::list_entry_t cells = elements_of(lists, whole.offset + i);
    arguments[i].resize(cells.length);
    for (size_t cell = 0; cell < cells.length; cell++) {
      const size_t row = cells.offset + cell;
      if (texts.IsValid(row)) arguments[i][cell] = texts.Data<cxx::varchar_t>()[texts.SelAt(row)].view();
    }
  }
  return arguments;
}

/// The state keeps the rows that the result refers to.
void ExecuteWithList(cxx::ScalarFunction::ExecInput& input) {
  auto& state = input.GetInitData<State>();
  ThroughEngine([&] {
    if (state || input.GetRowCount() != 1) throw SqlError("0A000", "such a query cannot be called for each row");
    Bound bound = input.GetBindData<Bound>();
    bound.arguments = ArgumentsIn(input.GetArg(1));
    std::vector<cxx::LogicalType> types;
    types.push_back(ListOfRows(input.GetContext().GetFactory(), bound.columns));
    Call(input.GetContext(), bound, types, state);
  });
  if (!state || !state->rows.Scan(state->scan, state->worker, state->chunk)) throw Error("the query gave no result");
  input.GetResult().Reference(state->chunk.GetVector(0));
}

void AddListCallFunction(cxx::Connection& connection) {
  using Function = cxx::ScalarFunction;
  cxx::Factory& factory = connection.GetFactory();
  auto function = Function::Create(factory);
  function.SetName(roles::kListCallFunction)
      .SetStability(cxx::FunctionStability::VOLATILE)
      .SetNullHandling(cxx::FunctionNullHandling::SPECIAL)
      .SetFallibility(cxx::FunctionFallibility::FALLIBLE)
      .SetResolveTypesCallback([](Function::ResolveTypesInput& input) {
        input.SetReturnType(ListOfRows(input.GetContext().GetFactory(), BoundWithList(input).columns));
      })
      .SetBindCallback([](Function::BindInput& input) { input.SetBindData<Bound>(BoundWithList(input)); })
      .SetInitCallback([](Function::InitInput& input) { input.SetInitData<State>(); })
      .SetExecCallback(ExecuteWithList);
  function.GetSignature()
      .AddParameter("name", factory.ParseType("VARCHAR"))
      .AddParameter("arguments", factory.ParseType("VARCHAR[][]"))
      .SetReturnType(factory.CreateType(cxx::LogicalTypeId::ANY));
  connection.Register(function);
}

}  // namespace

void AddCallFunction(cxx::Connection& connection) {
  const cxx::LogicalType text = connection.GetFactory().CreateType(cxx::LogicalTypeId::VARCHAR);
  auto function = cxx::TableFunction::Create(connection.GetFactory());
  function.SetName(roles::kCallFunction)
      .SetBindCallback(Bind)
      .SetInitGlobalCallback([](cxx::TableFunction::InitGlobalInput& input) { input.SetGlobalState<State>(); })
      .SetExecCallback(Execute);
  function.GetSignature().AddParameter("name", text).AddArgs("arguments", text);
  connection.Register(function);
  AddListCallFunction(connection);
}

}  // namespace duckseal::postgres
