// The first and only privileged program of a virtual machine. It prepares the machine, and then runs the server once
// for each launcher that attaches. If it ends, the kernel panics and the machine goes down.

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include <csignal>
#include <ctime>
#include <thread>

#include "guest/network.hpp"
#include "guest/reports.hpp"
#include "guest/scratch_disk.hpp"
#include "guest/scratch_mount.hpp"
#include "guest/server_process.hpp"

namespace duckseal::guest {
namespace {

void MountKernels(const char* type, const char* folder) {
  Require(mount(type, folder, type, MS_NOSUID | MS_NOEXEC, nullptr) == 0, std::string("mount ") + folder);
}

/// Whatever the kernel has opened as a console goes, and no later descriptor has a number that the server is given.
void OpenStandardDescriptors() {
  const int null = open("/dev/null", O_RDWR);
  for (int number = 0; number <= kAttesterDescriptor; number++) Require(dup2(null, number) >= 0, "open /dev/null");
  if (null > kAttesterDescriptor) close(null);
}

/// One that does not find its hardware fails to load, and is not needed. None can be loaded later.
void LoadModules(const GuestSettings& settings) {
  for (const std::string& path : settings.modules) {
    const Descriptor module(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path);
    syscall(SYS_finit_module, module.Number(), "", 0);
  }
  WriteFile("/proc/sys/kernel/modules_disabled", "1");
}

void RelayGateway(uint16_t port, LauncherLink& link) {
  std::thread([&link, listener = Listen(INADDR_LOOPBACK, port)] {
    for (;;) {
      std::thread([&link, server = Accept(listener)] {
        if (const std::optional<Descriptor> gateway = link.Dial("gateway")) Relay(server, *gateway);
      }).detach();
    }
  }).detach();
}

void RequireHardware(const std::string& wanted, const std::string& found) {
  if (found.empty() || found == wanted) return;
  if (found == "tdx") throw Error("this image is for SEV-SNP, and the machine has TDX. Build it with vm = \"tdx\"");
  throw Error(
      "this is an SEV-SNP machine that has booted from a disk, as those of the clouds do. Its report covers only the "
      "firmware, and not this image, so no owner could trust it. Use a TDX machine, or vm = \"snp\" on bare metal");
}

/// With less, the kernel would kill the server where a query should fail.
void RequireMemory(uint64_t wanted) {
  struct sysinfo machine{};
  Require(sysinfo(&machine) == 0, "learn the size of the memory");
  const uint64_t found = uint64_t{machine.totalram} * machine.mem_unit;
  if (found >= wanted) return;
  throw Error("the server needs " + std::to_string(wanted >> 20U) + " MiB, and this machine has " +
              std::to_string(found >> 20U) + ". Choose one with the memory that `duckseal plan` shows");
}

/// Only records and labels use it, as the host's time. Leases count on the monotonic clock.
void SetClock(int64_t seconds) {
  const timespec now{seconds, 0};
  clock_settime(CLOCK_REALTIME, &now);
}

[[noreturn]] void Run() {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  MountKernels("devtmpfs", "/dev");
  OpenStandardDescriptors();
  MountKernels("proc", "/proc");
  MountKernels("sysfs", "/sys");
  const GuestSettings settings = GuestSettings::Load();
  LoadModules(settings);
  MountKernels("configfs", "/sys/kernel/config");
  JoinNetwork();
  LauncherLink link;
  RelayGateway(settings.gateway_port, link);

  for (bool has_scratch = false;; link.Detach()) {
    const Greeting greeting = link.Attach();
    try {
      const std::string hardware = FindHardware();
      RequireHardware(settings.hardware, hardware);
      RequireMemory(settings.memory);
      SetClock(greeting.time);
      if (!has_scratch) MountScratch(ScratchDisk::Find(), settings.spill_folder);
      has_scratch = true;
      link.Tell("exit " + std::to_string(RunServer(settings, hardware, greeting, link)));
    } catch (const Error& error) {
      link.Tell(std::string("log duckseal: the virtual machine cannot start the server: ") + error.what() + ".");
      link.Tell("exit 1");
    }
  }
}

}  // namespace
}  // namespace duckseal::guest

int main() { duckseal::guest::Run(); }
