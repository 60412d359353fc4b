#include "server/attestation/attester.hpp"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iterator>

namespace duckseal::attestation {
namespace {

constexpr size_t kReportDataSize = 64;

std::string Padded(Bytes report_data) {
  std::string padded(report_data);
  padded.resize(kReportDataSize, '\0');
  return padded;
}

std::string ReadAll(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// SGX's DCAP quotes, through Gramine's attestation files.
class GramineAttester final : public Attester {
 public:
  explicit GramineAttester(std::string folder) : folder_(std::move(folder)) {}

  Hardware ItsHardware() const override { return Hardware::kSgx; }

  std::string Quote(Bytes report_data) const override {
    std::ofstream request(folder_ + "/user_report_data", std::ios::binary | std::ios::in | std::ios::out);
    request << Padded(report_data);
    request.close();
    std::string quote = request ? ReadAll(folder_ + "/quote") : "";
    if (quote.empty() || quote.size() > UINT16_MAX) {
      throw Error("no quote could be made. `duckseal doctor` checks aesmd");
    }
    return quote;
  }

 private:
  std::string folder_;
};

/// In a virtual machine, init has the hardware make one report: see guest/server_process.hpp.
class GuestAttester final : public Attester {
 public:
  explicit GuestAttester(Hardware hardware) : hardware_(hardware) {}

  Hardware ItsHardware() const override { return hardware_; }

  std::string Quote(Bytes report_data) const override {
    constexpr int kInit = 3;
    std::string quote(UINT16_MAX + 1, '\0');
    size_t size = 0;
    ssize_t count = write(kInit, Padded(report_data).data(), kReportDataSize);
    while (count > 0 && (count = read(kInit, quote.data() + size, quote.size() - size)) > 0) size += count;
    close(kInit);
    if (size == 0 || size > UINT16_MAX) {
      throw Error("no report could be made. On a TDX host, `duckseal doctor` checks the quote generation service");
    }
    quote.resize(size);
    return quote;
  }

 private:
  Hardware hardware_;
};

}  // namespace

std::unique_ptr<Attester> FindAttester() {
  if (const char* hardware = std::getenv("DUCKSEAL_VM_ATTESTER")) {
    using Hardware = Attester::Hardware;
    return std::make_unique<GuestAttester>(Bytes(hardware) == "snp" ? Hardware::kSnp : Hardware::kTdx);
  }
  // Outside Gramine, a stand-in with a test root can be named. An enclave's environment is measured, so no host can do
  // that to one, and clients trust no root but Intel's unless they are told to.
  const char* stand_in = std::getenv("DUCKSEAL_ATTESTATION_DIR");
  const std::string folder = stand_in != nullptr ? stand_in : "/dev/attestation";
  if (ReadAll(folder + "/attestation_type") != "dcap") return nullptr;
  return std::make_unique<GramineAttester>(folder);
}

}  // namespace duckseal::attestation
