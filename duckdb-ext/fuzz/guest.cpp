// What a virtual machine's init parses of the host's: DHCP's answers, and the scratch disk's table.

#include <cstdlib>

#include "fuzz/memory_file.hpp"
#include "guest/dhcp.hpp"
#include "guest/file_table.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace duckseal;  // NOLINT(google-build-using-namespace)
  const Bytes input = fuzz::Input(data, size);
  guest::DhcpAnswer::Parse(input, "duckdb");

  const auto is_on_disk = [](uint64_t chunk) { return chunk >= 4 && chunk < 1000; };
  const std::string table = guest::FileTable(guest::ParseFileTable(input, is_on_disk));
  if (guest::FileTable(guest::ParseFileTable(table, is_on_disk)) != table) std::abort();
  return 0;
}
