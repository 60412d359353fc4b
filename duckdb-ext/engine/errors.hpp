#pragma once

#include <string>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace duckseal {

/// Throws what DuckDB takes for one of its own exceptions, of a type such as "IO" or "Permission".
[[noreturn]] void ThrowToEngine(const char* type, const std::string& message);

/// Runs `work`, and turns our errors into IO errors that name the file. DuckDB's own exceptions pass through.
template <class Work>
auto NamingFile(const char* action, const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    ThrowToEngine("IO", std::string("Cannot ") + action + " " + Quoted(path) + ": " + error.what());
  }
}

}  // namespace duckseal
