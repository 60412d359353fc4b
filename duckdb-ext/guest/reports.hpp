#pragma once

// Has the hardware vouch for the guest, through the kernel's configfs-tsm.

#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::guest {

constexpr size_t kReportDataSize = 64;

/// "tdx" or "snp", or empty in an ordinary virtual machine.
std::string FindHardware();
/// TDX's quote, or SEV-SNP's report at VMPL 0.
std::string Report(Bytes report_data);

}  // namespace duckseal::guest
