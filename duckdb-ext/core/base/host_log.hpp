#pragma once

#include <iostream>
#include <string>

namespace duckseal {

/// A line of a server's output. The host reads it, so it holds no SQL, data, key or user name.
inline void LogToHost(const std::string& line) { std::cout << "duckseal: " + line + "\n" << std::flush; }

}  // namespace duckseal
