#pragma once

// Hands out the files of an audit folder as the host has them, those of earlier instances too. They are ciphertext,
// and whoever reads them checks their chain.

#include <string>
#include <vector>

namespace duckseal::audit {

std::vector<std::string> ListLogFiles(const std::string& folder);
/// At most 1 MiB, and nothing at the end of the file.
std::string ReadLogFile(const std::string& folder, const std::string& name, uint64_t offset);

}  // namespace duckseal::audit
