#include "server/fresh_start.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "core/crypto/encoding.hpp"

namespace duckseal::server {
namespace {

using Json = nlohmann::json;

/// Holds the number of the pipe's descriptor. An enclave's first environment is measured, so the host cannot set it.
constexpr const char* kPipeVariable = "DUCKSEAL_INHERITANCE";
constexpr size_t kRoomForStack = size_t{16} << 20U;
constexpr int kPipeSize = 1 << 20;
constexpr size_t kKeySize = 32;
constexpr size_t kLargestKept = size_t{1} << 20U;

void Require(bool worked, const char* action) {
  if (!worked) throw Error(std::string("cannot ") + action + ": " + std::generic_category().message(errno));
}

std::string Unhex(const Json& text) { return std::string(FromHex(text.get<std::string>()).value().Reveal()); }

Json Encode(const custody::Revision& revision) { return {revision.number, Hex(revision.digest)}; }
custody::Revision DecodeRevision(const Json& json) { return {json.at(0), Unhex(json.at(1))}; }

Json Encode(const KeptParty& party) {
  return {{"dataset_id", party.seen.dataset_id},
          {"dataset", Encode(party.seen.dataset)},
          {"policy", Encode(party.seen.policy)},
          {"records", party.audit.records},
          {"last_hash", Hex(party.audit.last_hash)},
          {"file_size", party.audit.file_size},
          {"unwritten", Hex(party.audit.unwritten)},
          {"issued", party.issued_certificate},
          {"restrictions", party.notes.restrictions},
          {"lock", party.notes.lock},
          {"owners_record", party.notes.record},
          {"run", party.notes.run + 1},
          {"removed_staff", party.notes.removed_staff},
          {"carried", party.carried_release},
          {"unlogged_commands", party.notes.unlogged_commands}};
}

KeptParty DecodeParty(const Json& state) {
  return {{state.at("dataset_id"), DecodeRevision(state.at("dataset")), DecodeRevision(state.at("policy"))},
          {state.at("restrictions"), state.at("lock"), state.at("owners_record"), state.at("run"),
           state.at("removed_staff"), state.at("unlogged_commands")},
          {state.at("records"), Unhex(state.at("last_hash")), state.at("file_size"), Unhex(state.at("unwritten"))},
          state.at("issued"),
          state.at("carried")};
}

void WriteAll(int descriptor, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    Require(count > 0, "pass on the server's state");
    bytes.remove_prefix(count);
  }
}

}  // namespace

std::optional<KeptAcrossLock> KeptAcrossLock::Receive() {
  const char* number = std::getenv(kPipeVariable);
  if (number == nullptr) return std::nullopt;
  const int descriptor = std::stoi(number);
  Secret buffer(kLargestKept);
  size_t size = 0;
  for (ssize_t count = 0; (count = read(descriptor, buffer.Data() + size, buffer.Size() - size)) > 0;) size += count;
  close(descriptor);

  // A line of JSON, the key of the carried releases, and the instance's.
  const Bytes bytes = buffer.Reveal().substr(0, size);
  const Bytes line = bytes.substr(0, bytes.find('\n'));
  const Json state = Json::parse(line, nullptr, false);
  if (!state.is_object()) throw Error("the server's state did not outlast the lock. Start the server again");
  const Bytes keys = bytes.substr(line.size() + 1);
  KeptAcrossLock kept{state.at("listener"),
                      attestation::InstanceKey::Import(keys.substr(kKeySize)),
                      {},
                      Secret(keys.substr(0, kKeySize))};
  for (const Json& party : state.at("parties")) kept.parties.push_back(DecodeParty(party));
  return kept;
}

FreshStart::FreshStart() : program_(std::filesystem::read_symlink("/proc/self/exe")) {
  std::ifstream command_line("/proc/self/cmdline");
  for (std::string argument; std::getline(command_line, argument, '\0');) arguments_.push_back(argument);
  Require(!arguments_.empty(), "read the server's own arguments");
  // Nobody reads before the exec, so a write that does not fit has to fail and not wait.
  Require(pipe2(pipe_.data(), O_CLOEXEC) == 0 && fcntl(pipe_[1], F_SETFL, O_NONBLOCK) == 0, "make a pipe");
  fcntl(pipe_[1], F_SETPIPE_SZ, kPipeSize);  // Gramine lacks this call, and its pipes hold about 200 KiB.
  Require(setenv(kPipeVariable, std::to_string(pipe_[0]).c_str(), 1) == 0, "set a variable");
  room_for_stack_ = mmap(nullptr, kRoomForStack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Require(room_for_stack_ != MAP_FAILED, "set memory aside");
}

void FreshStart::Begin(int listener, const attestation::InstanceKey& instance, const std::vector<KeptParty>& parties,
                       const Secret& carrying_key) noexcept {
  try {
    Json state = {{"listener", listener}, {"parties", Json::array()}};
    for (const KeptParty& party : parties) state["parties"].push_back(Encode(party));
    WriteAll(pipe_[1], state.dump() + "\n");
    WriteAll(pipe_[1], carrying_key.Reveal());
    WriteAll(pipe_[1], instance.Export().Reveal());
    Require(fcntl(pipe_[0], F_SETFD, 0) == 0 && fcntl(listener, F_SETFD, 0) == 0, "keep a descriptor");
    std::vector<char*> arguments;
    arguments.reserve(arguments_.size() + 1);
    for (std::string& argument : arguments_) arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    munmap(room_for_stack_, kRoomForStack);
    execv(program_.c_str(), arguments.data());
    Require(false, "start DuckDB again");
  } catch (const std::exception& error) {
    std::cout << "duckseal: exiting to wipe the keys: " << error.what() << std::endl;
  }
  _exit(1);
}

}  // namespace duckseal::server
