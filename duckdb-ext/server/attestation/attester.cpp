#include "server/attestation/attester.hpp"

#include <cstdlib>
#include <fstream>
#include <iterator>

namespace duckseal::attestation {
namespace {

std::string ReadAll(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// SGX's DCAP quotes, through Gramine's attestation files.
class GramineAttester final : public Attester {
 public:
  explicit GramineAttester(std::string folder) : folder_(std::move(folder)) {}

  std::string Quote(Bytes report_data) const override {
    std::string padded(report_data);
    padded.resize(64, '\0');
    std::ofstream request(folder_ + "/user_report_data", std::ios::binary | std::ios::in | std::ios::out);
    request << padded;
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

}  // namespace

std::unique_ptr<Attester> FindAttester() {
  // Outside Gramine, a stand-in with a test root can be named. An enclave's environment is measured, so no host can do
  // that to one, and clients trust no root but Intel's unless they are told to.
  const char* stand_in = std::getenv("DUCKSEAL_ATTESTATION_DIR");
  const std::string folder = stand_in != nullptr ? stand_in : "/dev/attestation";
  if (ReadAll(folder + "/attestation_type") != "dcap") return nullptr;
  return std::make_unique<GramineAttester>(folder);
}

}  // namespace duckseal::attestation
