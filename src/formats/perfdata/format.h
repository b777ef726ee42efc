#pragma once

#include "base/types.h"

// Numbers of the perf.data format. The kernel's part is in include/uapi/linux/perf_event.h, the
// tool's in tools/perf/Documentation/perf.data-file-format.txt. They are spelled out here because
// recordings can be newer than the system's headers.
namespace bt::perfdata {

inline constexpr u64 kMagic = 0x32454c4946524550;          // "PERFILE2"
inline constexpr u64 kVersion1Magic = 0x454c494646524550;  // "PERFFILE"
inline constexpr size_t kPipeHeaderSize = 16;
inline constexpr size_t kFileHeaderSize = 104;
inline constexpr size_t kRecordHeaderSize = 8;

enum class RecordType : u32 {
  kMmap = 1,
  kLost = 2,
  kComm = 3,
  kExit = 4,
  kThrottle = 5,
  kUnthrottle = 6,
  kFork = 7,
  kRead = 8,
  kSample = 9,
  kMmap2 = 10,
  kAux = 11,
  kItraceStart = 12,
  kLostSamples = 13,
  kSwitch = 14,
  kSwitchCpuWide = 15,
  kNamespaces = 16,
  kKsymbol = 17,
  kBpfEvent = 18,
  kCgroup = 19,
  kTextPoke = 20,
  kAuxOutputHwId = 21,
  kCallchainDeferred = 22,
  // From here on, records come from the recorder and carry no sample identity.
  kAttr = 64,
  kEventType = 65,
  kTracingData = 66,
  kBuildId = 67,
  kFinishedRound = 68,
  kIdIndex = 69,
  kAuxtraceInfo = 70,
  kAuxtrace = 71,
  kAuxtraceError = 72,
  kThreadMap = 73,
  kCpuMap = 74,
  kStatConfig = 75,
  kStat = 76,
  kStatRound = 77,
  kEventUpdate = 78,
  kTimeConv = 79,
  kFeature = 80,
  kCompressed = 81,
  kFinishedInit = 82,
  kCompressed2 = 83,
  kBpfMetadata = 84,
};

// The low three bits of a record's `misc`.
enum class CpuMode : u8 { kUnknown, kKernel, kUser, kHypervisor, kGuestKernel, kGuestUser };

// The other bits of `misc`, whose meaning depends on the record's type.
namespace misc {
inline constexpr u16 kCpuModeMask = 7;
inline constexpr u16 kMmapListCut = 1 << 12;
inline constexpr u16 kMmapData = 1 << 13;
inline constexpr u16 kCommExec = 1 << 13;
inline constexpr u16 kForkExec = 1 << 13;
inline constexpr u16 kSwitchOut = 1 << 13;
inline constexpr u16 kSwitchOutPreempt = 1 << 14;
inline constexpr u16 kMmapBuildId = 1 << 14;
inline constexpr u16 kBuildIdSize = 1 << 15;
inline constexpr u16 kDroppedByFilter = 1 << 15;
}  // namespace misc

// Bits of an event's `sample_type`.
namespace field {
inline constexpr u64 kIp = 1 << 0;
inline constexpr u64 kTid = 1 << 1;
inline constexpr u64 kTime = 1 << 2;
inline constexpr u64 kAddr = 1 << 3;
inline constexpr u64 kRead = 1 << 4;
inline constexpr u64 kCallchain = 1 << 5;
inline constexpr u64 kId = 1 << 6;
inline constexpr u64 kCpu = 1 << 7;
inline constexpr u64 kPeriod = 1 << 8;
inline constexpr u64 kStreamId = 1 << 9;
inline constexpr u64 kRaw = 1 << 10;
inline constexpr u64 kBranchStack = 1 << 11;
inline constexpr u64 kRegsUser = 1 << 12;
inline constexpr u64 kStackUser = 1 << 13;
inline constexpr u64 kWeight = 1 << 14;
inline constexpr u64 kDataSrc = 1 << 15;
inline constexpr u64 kIdentifier = 1 << 16;
inline constexpr u64 kTransaction = 1 << 17;
inline constexpr u64 kRegsIntr = 1 << 18;
inline constexpr u64 kPhysAddr = 1 << 19;
inline constexpr u64 kAux = 1 << 20;
inline constexpr u64 kCgroup = 1 << 21;
inline constexpr u64 kDataPageSize = 1 << 22;
inline constexpr u64 kCodePageSize = 1 << 23;
inline constexpr u64 kWeightStruct = 1 << 24;
}  // namespace field

// Bits of an event's `read_format`.
namespace read_format {
inline constexpr u64 kTimeEnabled = 1 << 0;
inline constexpr u64 kTimeRunning = 1 << 1;
inline constexpr u64 kId = 1 << 2;
inline constexpr u64 kGroup = 1 << 3;
inline constexpr u64 kLost = 1 << 4;
}  // namespace read_format

// Bits of an event's `branch_sample_type`.
namespace branch_filter {
inline constexpr u64 kUser = 1 << 0;
inline constexpr u64 kKernel = 1 << 1;
inline constexpr u64 kHypervisor = 1 << 2;
inline constexpr u64 kAny = 1 << 3;
inline constexpr u64 kCallStack = 1 << 11;
inline constexpr u64 kNoFlags = 1 << 14;
inline constexpr u64 kNoCycles = 1 << 15;
inline constexpr u64 kTypeSave = 1 << 16;
inline constexpr u64 kHwIndex = 1 << 17;
inline constexpr u64 kCounters = 1 << 19;
}  // namespace branch_filter

// Markers inside a call chain: the addresses after one belong to that privilege level.
namespace context {
inline constexpr u64 kHypervisor = -32;
inline constexpr u64 kKernel = -128;
inline constexpr u64 kUser = -512;
inline constexpr u64 kUserDeferred = -640;
inline constexpr u64 kGuestKernel = -2176;
inline constexpr u64 kGuestUser = -2560;
inline constexpr u64 kLowest = -4095;
}  // namespace context

enum class Feature : u32 {
  kTracingData = 1,
  kBuildId = 2,
  kHostname = 3,
  kOsRelease = 4,
  kVersion = 5,
  kArch = 6,
  kNrCpus = 7,
  kCpuDesc = 8,
  kCpuId = 9,
  kTotalMem = 10,
  kCmdline = 11,
  kEventDesc = 12,
  kCpuTopology = 13,
  kNumaTopology = 14,
  kBranchStack = 15,
  kPmuMappings = 16,
  kGroupDesc = 17,
  kAuxtrace = 18,
  kStat = 19,
  kCache = 20,
  kSampleTime = 21,
  kMemTopology = 22,
  kClockId = 23,
  kDirFormat = 24,
  kBpfProgInfo = 25,
  kBpfBtf = 26,
  kCompressed = 27,
  kCpuPmuCaps = 28,
  kClockData = 29,
  kHybridTopology = 30,
  kPmuCaps = 31,
  // Those up to this one describe the machine: its domains, ELF type, cache lines, memory and boot.
  kLastKnown = 36,
};

}  // namespace bt::perfdata
