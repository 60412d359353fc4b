#pragma once

// DuckDB's C++ wrapper over its v2 C API.

#include <memory>
#include <string>
#include <vector>

#include "engine/private_database.hpp"

namespace duckseal {

inline cxx::Value TextValue(cxx::Factory& factory, std::string_view text) {
  return cxx::Value::Create(factory, cxx::varchar_t(text));
}

inline cxx::VectorView FlatView(const cxx::Vector& vector) {
  if (vector.GetVectorType() == cxx::VectorType::OTHER) vector.Flatten();
  return vector.GetView();
}

/// `text_at` gives each row's `std::optional<std::string>`.
template <class TextAt>
void FillWithTexts(cxx::Vector& vector, size_t rows, const TextAt& text_at) {
  vector.SetSize(rows);
  for (size_t row = 0; row < rows; row++) {
    if (const std::optional<std::string>& text = text_at(row)) {
      vector.AssignString(row, *text);
    } else {
      vector.SetNull(row);
    }
  }
}

/// A small result, with each value as text.
std::vector<std::vector<std::string>> TextRows(cxx::Connection& connection, const std::string& sql);

/// Reads a whole file through the connection's file system, so that its access settings apply.
Secret ReadWholeFile(cxx::Context& context, const std::string& path, uint64_t largest);

/// Has the whole process read buckets through the gateway of that ticket. Returns the folders that it serves.
std::vector<std::string> UseGateway(cxx::Context& context, const std::string& ticket_path);

}  // namespace duckseal
