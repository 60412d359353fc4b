#pragma once

// Turns a C++ function of single values into one of DuckDB's vectors. Its C++ types say which SQL types it takes:
//
//   bool, int16_t, int32_t, int64_t, float, double, Numeric, Interval
//   Bytes (an argument) and std::string (a result) for text
//   ByteaValue, DateValue and the others below
//   ArrayOf<T>
//   std::optional<T>: as an argument it sees nulls, where otherwise a null makes the result null

#include <functional>
#include <optional>
#include <tuple>
#include <vector>

#include "engine/api.hpp"
#include "server/dialect/typing/sql_type.hpp"
#include "server/dialect/values/calendar.hpp"
#include "server/dialect/values/numeric.hpp"

namespace duckseal::postgres {

/// Of a type that is held as bytes.
template <Oid kOid>
struct BytesValue {
  std::string bytes;
};
using ByteaValue = BytesValue<Oid::kBytea>;
using BpcharValue = BytesValue<Oid::kBpchar>;
using JsonValue = BytesValue<Oid::kJson>;
using JsonbValue = BytesValue<Oid::kJsonb>;

// As DuckDB has them: counted from 1970, with the largest number and its negative for the infinities.
struct DateValue {
  int32_t days;
};
struct TimeValue {
  int64_t micros;
};
struct TimestampValue {
  int64_t micros;
};
struct TimestampTzValue {
  int64_t micros;
};

template <class Element>
using ArrayOf = std::vector<std::optional<Element>>;

/// A function of vectors.
struct Kernel {
  std::vector<SqlType> parameters;
  SqlType result;
  /// Fills `result` from `row` up to `count`. If it throws, `row` is the one that failed.
  std::function<void(const std::vector<cxx::Vector>& arguments, cxx::Vector& result, size_t& row, size_t count)> run;
};

namespace kernels {

/// How values of one C++ type are read from a vector, and written to one.
template <class T>
struct Carrier;

template <class T, Oid kOid>
struct FixedSizeCarrier {
  static SqlType Type() { return SqlType::Of(kOid); }

  struct Reader {
    explicit Reader(const cxx::Vector& vector) : view(FlatView(vector)) {}
    bool Has(size_t row) const { return view.IsValid(row); }
    T At(size_t row) const { return view.Data<T>()[view.SelAt(row)]; }
    cxx::VectorView view;
  };

  struct Writer {
    explicit Writer(cxx::Vector& vector) : data(vector.GetDataMutable<T>()) {}
    void Set(size_t row, T value) { data[row] = value; }
    T* data;
  };
};

// clang-format off
template <> struct Carrier<bool> : FixedSizeCarrier<bool, Oid::kBool> {};
template <> struct Carrier<int16_t> : FixedSizeCarrier<int16_t, Oid::kInt2> {};
template <> struct Carrier<int32_t> : FixedSizeCarrier<int32_t, Oid::kInt4> {};
template <> struct Carrier<int64_t> : FixedSizeCarrier<int64_t, Oid::kInt8> {};
template <> struct Carrier<float> : FixedSizeCarrier<float, Oid::kFloat4> {};
template <> struct Carrier<double> : FixedSizeCarrier<double, Oid::kFloat8> {};
template <> struct Carrier<DateValue> : FixedSizeCarrier<DateValue, Oid::kDate> {};
template <> struct Carrier<TimeValue> : FixedSizeCarrier<TimeValue, Oid::kTime> {};
template <> struct Carrier<TimestampValue> : FixedSizeCarrier<TimestampValue, Oid::kTimestamp> {};
template <> struct Carrier<TimestampTzValue> : FixedSizeCarrier<TimestampTzValue, Oid::kTimestampTz> {};
template <> struct Carrier<Interval> : FixedSizeCarrier<Interval, Oid::kInterval> {};
// clang-format on

struct BytesReader {
  explicit BytesReader(const cxx::Vector& vector) : view(FlatView(vector)) {}
  bool Has(size_t row) const { return view.IsValid(row); }
  Bytes At(size_t row) const { return view.Data<cxx::blob_t>()[view.SelAt(row)].view(); }
  cxx::VectorView view;
};

/// Text has to be UTF-8.
class BytesWriter {
 public:
  explicit BytesWriter(cxx::Vector& vector);
  void Set(size_t row, Bytes bytes);

 private:
  cxx::Arena heap_;
  cxx::blob_t* data_;
  bool is_text_;
};

template <>
struct Carrier<Bytes> {
  static SqlType Type() { return SqlType::Of(Oid::kText); }
  using Reader = BytesReader;
  using Writer = BytesWriter;
};

template <>
struct Carrier<std::string> : Carrier<Bytes> {};

template <Oid kOid>
struct Carrier<BytesValue<kOid>> {
  static SqlType Type() { return SqlType::Of(kOid); }

  struct Reader : BytesReader {
    using BytesReader::BytesReader;
    BytesValue<kOid> At(size_t row) const { return {std::string(BytesReader::At(row))}; }
  };

  struct Writer : BytesWriter {
    using BytesWriter::BytesWriter;
    void Set(size_t row, const BytesValue<kOid>& value) { BytesWriter::Set(row, value.bytes); }
  };
};

template <>
struct Carrier<Numeric> {
  static SqlType Type() { return SqlType::Of(Oid::kNumeric); }

  struct Reader : BytesReader {
    using BytesReader::BytesReader;
    Numeric At(size_t row) const { return Numeric::Decoded(BytesReader::At(row)); }
  };

  struct Writer : BytesWriter {
    using BytesWriter::BytesWriter;
    void Set(size_t row, const Numeric& value) { BytesWriter::Set(row, value.Encoded()); }
  };
};

template <class T>
struct Carrier<std::optional<T>> {
  static SqlType Type() { return Carrier<T>::Type(); }

  struct Reader {
    explicit Reader(const cxx::Vector& vector) : values(vector) {}
    bool Has(size_t /*row*/) const { return true; }
    std::optional<T> At(size_t row) const { return values.Has(row) ? std::optional<T>(values.At(row)) : std::nullopt; }
    typename Carrier<T>::Reader values;
  };

  struct Writer {
    explicit Writer(cxx::Vector& into) : vector(into), values(into) {}
    void Set(size_t row, const std::optional<T>& value) { value ? values.Set(row, *value) : vector.SetNull(row); }
    cxx::Vector& vector;
    typename Carrier<T>::Writer values;
  };
};

template <class Element>
struct Carrier<ArrayOf<Element>> {
  static SqlType Type() { return Carrier<Element>::Type().Array(); }

  struct Reader {
    explicit Reader(const cxx::Vector& vector)
        : lists((vector.Flatten(), vector.GetView())), elements(vector.GetChild(0)) {}
    bool Has(size_t row) const { return lists.IsValid(row); }
    ArrayOf<Element> At(size_t row) const {
      const cxx::list_entry_t list = lists.Data<cxx::list_entry_t>()[lists.SelAt(row)];
      ArrayOf<Element> array;
      array.reserve(list.length);
      for (size_t i = 0; i < list.length; i++) array.push_back(elements.At(list.offset + i));
      return array;
    }
    cxx::VectorView lists;
    typename Carrier<std::optional<Element>>::Reader elements;
  };

  struct Writer {
    explicit Writer(cxx::Vector& vector)
        : lists(vector.GetDataMutable<cxx::list_entry_t>()), child(vector.GetChild(0)) {}
    void Set(size_t row, const ArrayOf<Element>& array) {
      size_t at = child.GetSize();
      lists[row] = {at, array.size()};
      child.SetSize(at + array.size());
      typename Carrier<std::optional<Element>>::Writer elements(child);  // Growing may have moved the child's data.
      for (const std::optional<Element>& element : array) elements.Set(at++, element);
    }
    cxx::list_entry_t* lists;
    cxx::Vector child;
  };
};

template <class Result, class... Arguments, class Function, size_t... kIndex>
Kernel Vectorised(Function function, std::index_sequence<kIndex...> /*indexes*/) {
  const auto run = [function]([[maybe_unused]] const std::vector<cxx::Vector>& arguments, cxx::Vector& result,
                              size_t& row, size_t count) {
    Function call = function;  // So a `mutable` lambda keeps what it learns, such as a pattern, for one chunk.
    [[maybe_unused]] const std::tuple<typename Carrier<Arguments>::Reader...> readers{arguments.at(kIndex)...};
    typename Carrier<Result>::Writer writer(result);
    for (; row < count; row++) {
      if ((std::get<kIndex>(readers).Has(row) && ...)) {
        writer.Set(row, call(std::get<kIndex>(readers).At(row)...));
      } else {
        result.SetNull(row);
      }
    }
  };
  return {{Carrier<Arguments>::Type()...}, Carrier<Result>::Type(), run};
}

template <class Function, class Result, class... Arguments>
Kernel WithTypesOf(Function function, const std::function<Result(Arguments...)>* /*signature*/) {
  return Vectorised<Result, std::decay_t<Arguments>...>(function, std::index_sequence_for<Arguments...>());
}

}  // namespace kernels

/// `function` must give the same result for the same arguments. It throws SqlError for those that it refuses.
template <class Function>
Kernel KernelOf(Function function) {
  return kernels::WithTypesOf(function, static_cast<decltype(std::function(function))*>(nullptr));
}

/// Runs `work` inside one of DuckDB's callbacks, so that a cancel stops it, and a SqlError keeps its SQLSTATE.
void RunInEngine(cxx::Context& context, const std::function<void()>& work);

/// Runs the kernel that is the function's bind data.
void RunKernel(cxx::ScalarFunction::ExecInput& input, const std::vector<cxx::Vector>& arguments);

}  // namespace duckseal::postgres
