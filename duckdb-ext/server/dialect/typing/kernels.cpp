#include "server/dialect/typing/kernels.hpp"

#include "core/base/sql_error.hpp"
#include "server/dialect/sql_state.hpp"
#include "server/dialect/values/cancellation.hpp"

namespace duckseal::postgres {

kernels::BytesWriter::BytesWriter(cxx::Vector& vector)
    : heap_(vector.GetHeap()),
      data_(vector.GetDataMutable<cxx::blob_t>()),
      is_text_(vector.GetLogicalType().GetTypeId() == cxx::LogicalTypeId::VARCHAR) {}

void kernels::BytesWriter::Set(size_t row, Bytes bytes) {
  NoteWork(bytes.size());
  data_[row] = is_text_ ? heap_.AddString(bytes) : heap_.AddBlob(bytes);
}

void RunInEngine(cxx::Context& context, const std::function<void()>& work) {
  const CancellationScope scope([&] { return IsInterrupted(RawHandle(context.GetFactory())); });
  try {
    work();
  } catch (const SqlError& error) {
    throw cxx::InvalidInputException(WithSqlState(error.state, error.what()));
  } catch (const WorkCancelled&) {
    throw cxx::InterruptException("Interrupted!");
  }
}

void RunKernel(cxx::ScalarFunction::ExecInput& input, const std::vector<cxx::Vector>& arguments) {
  cxx::Vector result = input.GetResult();
  result.SetSize(input.GetRowCount());
  size_t row = 0;
  RunInEngine(input.GetContext(),
              [&] { input.GetBindData<const Kernel*>()->run(arguments, result, row, input.GetRowCount()); });
}

}  // namespace duckseal::postgres
