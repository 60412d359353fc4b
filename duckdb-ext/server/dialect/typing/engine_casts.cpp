#include "server/dialect/typing/engine_casts.hpp"

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/terms.hpp"
#include "server/dialect/typing/install.hpp"
#include "server/dialect/typing/meanings.hpp"
#include "server/dialect/typing/nested_json.hpp"
#include "server/dialect/typing/nested_types.hpp"
#include "server/dialect/typing/scaled_integers.hpp"
#include "server/dialect/values/arrays.hpp"
#include "server/dialect/values/input.hpp"
#include "server/dialect/values/moment_input.hpp"
#include "server/dialect/values/numeric_encoding.hpp"

namespace duckseal::postgres {
namespace {

const Meanings::OwnType* OwnTypeOf(const SqlType& type) { return AllMeanings().FindOwnType(type.holder); }

bool IsPlainText(const SqlType& type) { return type.Is(Oid::kText) && type.holder.rfind("VARCHAR", 0) == 0; }

bool IsArrayToText(const SqlType& source, const SqlType& target) {
  return source.is_array && source.oid != Oid::kOther && source.oid != Oid::kUnknown && IsPlainText(target);
}

/// Takes the elements as text. In an array, a boolean has only its first letter.
Kernel ToArrayText(const SqlType& source) {
  return KernelOf([longest = source.oid == Oid::kBool ? 1 : Bytes::npos](ArrayOf<Bytes> elements) {
    for (std::optional<Bytes>& element : elements) {
      if (element) element = element->substr(0, longest);
    }
    return ArrayText(elements);
  });
}

/// DuckDB's whole numbers that PostgreSQL lacks keep DuckDB's spellings.
bool IsRespelled(const SqlType& target) {
  if (target.oid == Oid::kOther) return target.is_array && StandingFor(target.Element().holder) != nullptr;
  if (target.oid == Oid::kUnknown) return false;
  if (target.is_array) return true;
  if (target.HasFixedPlaces() && !target.IsDecimal()) return target.holder == TypeOf(target.oid).holder;
  return target.oid != Oid::kText;
}

Kernel Respelling(const SqlType& target) {
  if (target.HasNanoseconds()) {
    return KernelOf([oid = target.oid](Bytes text) { return MomentForDuckDb(oid, text, Precision::kNanoseconds); });
  }
  const WireType type{&TypeOf(target.oid == Oid::kOther ? Oid::kText : target.oid), target.is_array};
  return KernelOf([type](Bytes text) { return Decode(type, false, std::string(text)).text; });
}

Kernel FromScaledIntegers(const SqlType& source) {
  const auto run = [&source](const std::vector<cxx::Vector>& arguments, cxx::Vector& result, size_t& row,
                             size_t count) {
    const ScaledIntegers integers(arguments[0], source);
    kernels::BytesWriter writer(result);
    for (; row < count; row++) {
      integers.Has(row) ? writer.Set(row, EncodedDecimal(integers.At(row), source.places).View()) : result.SetNull(row);
    }
  };
  return {{source}, SqlType::Of(Oid::kNumeric), run};
}

Kernel ToDecimal(const SqlType& target) {
  const auto run = [&target](const std::vector<cxx::Vector>& arguments, cxx::Vector& result, size_t& row,
                             size_t count) {
    const kernels::Carrier<Numeric>::Reader numbers(arguments[0]);
    const size_t size = ScaledIntegers::SizeOf(target);
    const auto limit = static_cast<Int128>(Natural(1).TimesPowerOfTen(target.whole_digits + target.places).Small());
    char* const data = result.GetDataMutable<char>();
    for (; row < count; row++) {
      if (!numbers.Has(row)) {
        result.SetNull(row);
        continue;
      }
      const Numeric number = numbers.At(row);
      if (number.IsNan())
        throw SqlError("22003", "a numeric with a size cannot be NaN here. Use round(x::numeric, places)");
      const std::optional<Int128> digits = number.AsScaled(target.places);
      if (!digits || *digits >= limit || *digits <= -limit) throw SqlError("22003", "numeric field overflow");
      std::memcpy(data + row * size, &*digits, size);  // The low bytes come first.
    }
  };
  return {{SqlType::Of(Oid::kNumeric)}, target, run};
}

template <class Value>
Kernel Copying() {
  return KernelOf([](Value value) { return value; });
}

bool DropsNanoseconds(const SqlType& source, const SqlType& target) {
  const bool is_moment =
      target.Is(Oid::kTimestamp) || target.Is(Oid::kTimestampTz) || target.Is(Oid::kDate) || target.Is(Oid::kTime);
  return source.HasNanoseconds() && is_moment && !target.HasNanoseconds();
}

/// One cast of one vector. TRY_CAST makes a null of each value that fails, and DuckDB then wants the first error too.
class VectorCast {
 public:
  explicit VectorCast(cxx::CastFunction::ExecInput& input)
      : factory_(input.GetContext().GetFactory()),
        count_(input.GetRowCount()),
        is_try_(input.GetMode() == cxx::CastMode::TRY) {}

  void Run(cxx::Vector from, cxx::Vector& to) {
    const SqlType source = SqlType::OfDuckDb(from.GetLogicalType().ToText());
    const SqlType target = SqlType::OfDuckDb(to.GetLogicalType().ToText());
    if (from.GetVectorType() != cxx::VectorType::CONSTANT && from.GetSize() < count_) from.SetSize(count_);
    if (is_try_ && IsPlainText(target) && OwnTypeOf(source) == nullptr) {  // Only DuckDB has TRY_CAST.
      cxx::Vector text = NewVector(kPlainText);
      CastAsDuckDb(from, text);
      CastAsDuckDb(text, to);
    } else if (const auto base = BaseOfSought(target.holder)) {
      cxx::Vector plain = NewVector(base->holder.c_str());
      CastAsDuckDb(from, plain);
      Apply(base->IsFloat() ? Copying<double>() : Copying<TimestampTzValue>(), std::move(plain), to);
    } else if (const auto* conversion = AllMeanings().FindConversion(source.holder, target.holder)) {
      Apply(conversion->kernel, std::move(from), to);
    } else if (target.holder == TypeOf(Oid::kNumeric).holder && ScaledIntegers::CanRead(source)) {
      Apply(FromScaledIntegers(source), std::move(from), to);
    } else if (target.IsDecimal() && source.holder == TypeOf(Oid::kNumeric).holder) {
      Apply(ToDecimal(target), std::move(from), to);
    } else if (target.IsDecimal() && source.IsFloat()) {
      cxx::Vector numbers = NewVector(TypeOf(Oid::kNumeric).holder);
      Apply(AllMeanings().FindConversion(source.holder, TypeOf(Oid::kNumeric).holder)->kernel, std::move(from),
            numbers);
      Apply(ToDecimal(target), std::move(numbers), to);
    } else if (DropsNanoseconds(source, target)) {
      cxx::Vector micros = NewVector(TypeOf(source.oid).holder);
      Apply(*AllMeanings().FindKernel("_without_nanoseconds(" + source.Name() + ")"), std::move(from), micros);
      CastAsDuckDb(micros, to);
    } else if (target.Is(Oid::kJson) && HoldsOwnType(source)) {
      if (from.GetSize() < count_) from.SetSize(count_);
      Apply(NestedToJson(factory_, source), std::move(from), to);
    } else if (IsArrayToText(source, target)) {
      if (from.GetSize() < count_) from.SetSize(count_);
      cxx::Vector elements = NewVector("VARCHAR[]");
      CastAsDuckDb(from, elements);
      Apply(ToArrayText(source), std::move(elements), to);
    } else if (OwnTypeOf(source) != nullptr && IsPlainText(target)) {
      Apply(OwnTypeOf(source)->to_text, std::move(from), to);
    } else {
      FromText(IsPlainText(source) ? std::move(from) : AsText(source, std::move(from)), target, to);
    }
    if (first_error_) std::rethrow_exception(first_error_);
  }

 private:
  cxx::Vector NewVector(const char* holder) {
    std::vector<cxx::LogicalType> types;
    types.push_back(EngineType(factory_, holder).Copy());
    return chunks_.emplace_back(factory_, types).GetVector(0);
  }

  cxx::Vector AsText(const SqlType& source, cxx::Vector from) {
    cxx::Vector text = NewVector(source.is_array ? kPlainText : "VARCHAR");
    if (const auto* own = OwnTypeOf(source)) {
      Apply(own->to_text, std::move(from), text);
    } else {
      CastAsDuckDb(from, text);
    }
    return text;
  }

  void FromText(cxx::Vector text, const SqlType& target, cxx::Vector& to) {
    if (const auto* own = OwnTypeOf(target)) return Apply(own->from_text, std::move(text), to);
    if (!IsRespelled(target)) return CastAsDuckDb(text, to);
    cxx::Vector respelled = NewVector(kPlainText);
    Apply(Respelling(target), std::move(text), respelled);
    CastAsDuckDb(respelled, to);
  }

  void CastAsDuckDb(const cxx::Vector& from, cxx::Vector& to) {
    if (!is_try_) return from.Cast(factory_, to);
    std::string message;
    if (!from.TryCast(factory_, to, &message) && !first_error_) {
      first_error_ = std::make_exception_ptr(SqlError("22P02", message));
    }
  }

  void Apply(const Kernel& kernel, cxx::Vector from, cxx::Vector& to) {
    std::vector<cxx::Vector> arguments;
    arguments.push_back(std::move(from));
    to.SetSize(count_);
    for (size_t row = 0; row < count_;) {
      try {
        kernel.run(arguments, to, row, count_);
      } catch (const SqlError&) {
        if (!is_try_) throw;
        if (!first_error_) first_error_ = std::current_exception();
        to.SetNull(row++);
      }
    }
  }

  cxx::Factory& factory_;
  size_t count_;
  bool is_try_;
  std::vector<cxx::DataChunk> chunks_;
  std::exception_ptr first_error_;
};

}  // namespace

std::optional<SqlType> BaseOfSought(std::string_view holder) {
  if (holder != kSoughtInstant && holder != kSoughtFloat) return std::nullopt;
  return SqlType::Of(holder == kSoughtInstant ? Oid::kTimestampTz : Oid::kFloat8);
}

bool IsUntyped(const SqlType& type) { return StartsWith(type.holder, std::string("ENUM('") + kUntypedMark); }

bool HasOwnCast(const SqlType& source, const SqlType& target) {
  if (IsUntyped(source) && target.Is(Oid::kJson)) return true;  // DuckDB would make a string of it.
  if (source.IsUnknown() || target.IsUnknown()) return false;
  if (BaseOfSought(target.holder)) return true;
  if (source.IsFloat() && target.IsDecimal()) return true;  // DuckDB rounds 1.005 down, as its binary value is less.
  if (target.Is(Oid::kJson) && HoldsOwnType(source)) return true;
  if (IsPlainText(target) && AllMeanings().FindConversion(source.holder, target.holder) != nullptr) return true;
  if (IsArrayToText(source, target) || DropsNanoseconds(source, target)) return true;
  return OwnTypeOf(source) != nullptr || OwnTypeOf(target) != nullptr || (IsPlainText(source) && IsRespelled(target));
}

void RunOwnCast(cxx::CastFunction::ExecInput& input) {
  cxx::Vector output = input.GetOutput();
  RunInEngine(input.GetContext(), [&] { VectorCast(input).Run(input.GetInput(), output); });
}

}  // namespace duckseal::postgres
