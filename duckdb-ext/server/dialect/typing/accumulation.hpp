#pragma once

// Turns a C++ class that takes one row at a time into one of DuckDB's aggregates. It has
//
//   void Add(Arguments...)      with the types of kernels.hpp, or `Scaled`; it sees nulls as a kernel does
//   void Merge(const State&)    for the rows that follow its own
//
// DuckDB moves a state as bytes, and aligns it to 8. So it holds strings and the like through a pointer.

#include "server/dialect/typing/kernels.hpp"
#include "server/dialect/typing/scaled_integers.hpp"
#include "server/dialect/values/sums.hpp"

namespace duckseal::postgres {

/// One form of an aggregate.
struct Accumulation {
  /// One without a holder takes all that `ScaledIntegers` can read. Further arguments are left unread.
  std::vector<SqlType> parameters;
  SqlType result;
  size_t state_size;
  void (*start)(void* state);
  void (*add)(const std::vector<cxx::Vector>& arguments, void** states, size_t count);
  void (*merge)(const void* source, void* target);
  std::function<void(void** states, size_t count, cxx::Vector& result, size_t first_row)> finish;
  void (*end)(void* state);
};

/// A call gets the first form that takes its arguments' very types.
void RegisterAggregate(cxx::Connection& connection, const std::string& name, std::vector<Accumulation> forms);

namespace kernels {

template <>
struct Carrier<Scaled> {
  static SqlType Type() { return SqlType::Of(Oid::kAny); }

  struct Reader {
    explicit Reader(const cxx::Vector& vector)
        : type(SqlType::OfDuckDb(vector.GetLogicalType().ToText())), integers(vector, type) {}
    bool Has(size_t row) const { return integers.Has(row); }
    Scaled At(size_t row) const { return {integers.At(row), type.places}; }
    SqlType type;
    ScaledIntegers integers;
  };
};

template <class State, class... Arguments, size_t... kIndex>
void AddRows(const std::vector<cxx::Vector>& arguments, void** states, size_t count,
             std::index_sequence<kIndex...> /*indexes*/) {
  const std::tuple<typename Carrier<Arguments>::Reader...> readers{arguments.at(kIndex)...};
  for (size_t row = 0; row < count; row++) {
    if ((std::get<kIndex>(readers).Has(row) && ...)) {
      static_cast<State*>(states[row])->Add(std::get<kIndex>(readers).At(row)...);
    }
  }
}

}  // namespace kernels

/// `finish` makes the result of a state.
template <class State, class... Arguments, class Finish>
Accumulation AccumulationOf(Finish finish) {
  static_assert(alignof(State) <= sizeof(int64_t));
  using Result = kernels::Carrier<std::invoke_result_t<Finish, const State&>>;
  return {
      {kernels::Carrier<Arguments>::Type()...},
      Result::Type(),
      sizeof(State),
      [](void* state) { new (state) State(); },
      [](const std::vector<cxx::Vector>& arguments, void** states, size_t count) {
        kernels::AddRows<State, Arguments...>(arguments, states, count, std::index_sequence_for<Arguments...>());
      },
      [](const void* source, void* target) { static_cast<State*>(target)->Merge(*static_cast<const State*>(source)); },
      [finish](void** states, size_t count, cxx::Vector& result, size_t first_row) {
        typename Result::Writer writer(result);
        for (size_t i = 0; i < count; i++) {
          writer.Set(first_row + i, std::invoke(finish, *static_cast<const State*>(states[i])));
        }
      },
      [](void* state) { static_cast<State*>(state)->~State(); }};
}

}  // namespace duckseal::postgres
