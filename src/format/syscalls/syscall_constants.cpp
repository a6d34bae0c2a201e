#include "format/syscalls/syscall_constants.h"

#include <stdexcept>
#include "base/strings/text.h"
#include "base/strings/word_table.h"

namespace reperf {
namespace {

// The values are those of the kernel's UAPI headers, in hexadecimal:
//
//   NAME=V     the whole argument is V          NAME+V   the bits of V are set
//   NAME=V/M   its bits under M are V           NAME     the next value, or the next bit
//
// A set whose name ends in "@ABI" stands in for the plain one there.
constexpr auto kConstantSets = word_table<std::string_view>(
    "set",
    {{"open",
      "RDONLY=0/3 APPEND+400 ASYNC+2000 CLOEXEC+80000 CREAT+40 TMPFILE+410000 DIRECT+4000 "
      "DIRECTORY+10000 EXCL+80 LARGEFILE+8000 NOFOLLOW+20000 NOATIME+40000 NOCTTY+100 "
      "NONBLOCK+800 PATH+200000 RDWR=2/3 SYNC+101000 DSYNC+1000 TRUNC+200 WRONLY=1/3"},
     {"open@arm",
      "RDONLY=0/3 APPEND+400 ASYNC+2000 CLOEXEC+80000 CREAT+40 TMPFILE+404000 DIRECT+10000 "
      "DIRECTORY+4000 EXCL+80 LARGEFILE+20000 NOFOLLOW+8000 NOATIME+40000 NOCTTY+100 "
      "NONBLOCK+800 PATH+200000 RDWR=2/3 SYNC+101000 DSYNC+1000 TRUNC+200 WRONLY=1/3"},
     {"fd_flags", "CLOEXEC+80000 NONBLOCK+800"},
     {"cloexec", "CLOEXEC+1"},
     {"eventfd", "SEMAPHORE+1 CLOEXEC+80000 NONBLOCK+800"},
     {"mode",
      "IALLUGO+fff IRWXUGO+1ff IRUGO+124 IWUGO+92 IXUGO+49 IFSOCK=c000/f000 IFLNK=a000/f000 "
      "IFREG=8000/f000 IFBLK=6000/f000 IFDIR=4000/f000 IFCHR=2000/f000 IFIFO=1000/f000 "
      "ISUID+800 ISGID+400 ISVTX+200 IRWXU+1c0 IRUSR+100 IWUSR+80 IXUSR+40 IRWXG+38 IRGRP+20 "
      "IWGRP+10 IXGRP+8 IRWXO+7 IROTH+4 IWOTH+2 IXOTH+1"},
     {"access", "F=0 X W WX R RX RW RWX"},
     {"at",
      "SYMLINK_NOFOLLOW+100 REMOVEDIR+200 SYMLINK_FOLLOW+400 NO_AUTOMOUNT+800 EMPTY_PATH+1000 "
      "STATX_FORCE_SYNC+2000 STATX_DONT_SYNC+4000 RECURSIVE+8000"},
     {"access_at", "SYMLINK_NOFOLLOW+100 EACCESS+200 EMPTY_PATH+1000"},
     {"statx", "TYPE+1 MODE NLINK UID GID ATIME MTIME CTIME INO SIZE BLOCKS BTIME MNT_ID DIOALIGN"},
     {"rename", "NOREPLACE+1 EXCHANGE WHITEOUT"},
     {"whence", "SET=0 CUR END DATA HOLE"},
     {"flock", "SH+1 EX NB UN"},
     {"fcntl",
      "DUPFD=0 GETFD SETFD GETFL SETFL GETLK SETLK SETLKW SETOWN GETOWN SETSIG GETSIG GETLK64 "
      "SETLK64 SETLKW64 SETOWN_EX GETOWN_EX OFD_GETLK=24 OFD_SETLK OFD_SETLKW SETLEASE=400 "
      "GETLEASE NOTIFY DUPFD_CLOEXEC=406 SETPIPE_SZ GETPIPE_SZ ADD_SEALS GET_SEALS"},
     {"ioctl",
      "TCGETS=5401 TCSETS TCSETSW TCSETSF TCSBRK=5409 TCXONC TCFLSH TIOCSCTTY=540e TIOCGPGRP "
      "TIOCSPGRP TIOCOUTQ TIOCSTI TIOCGWINSZ TIOCSWINSZ FIONREAD=541b FIONBIO=5421 TIOCNOTTY "
      "FIONCLEX=5450 FIOCLEX FIOASYNC TCGETS2=802c542a TIOCGPTN=80045430 TIOCSPTLCK=40045431 "
      "FICLONE=40049409 KVM_RUN=ae80"},
     {"close_range", "UNSHARE+2 CLOEXEC"},
     {"fadvise", "NORMAL=0 RANDOM SEQUENTIAL WILLNEED DONTNEED NOREUSE"},
     {"fadvise@s390x", "NORMAL=0 RANDOM SEQUENTIAL WILLNEED DONTNEED=6 NOREUSE"},
     {"fallocate",
      "KEEP_SIZE+1 PUNCH_HOLE NO_HIDE_STALE COLLAPSE_RANGE ZERO_RANGE INSERT_RANGE "
      "UNSHARE_RANGE"},
     {"sync_range", "WAIT_BEFORE+1 WRITE WAIT_AFTER"},
     {"splice", "MOVE+1 NONBLOCK MORE GIFT"},
     {"rwf", "HIPRI+1 DSYNC SYNC NOWAIT APPEND"},
     {"memfd", "CLOEXEC+1 ALLOW_SEALING HUGETLB NOEXEC_SEAL EXEC"},
     {"mount",
      "RDONLY+1 NOSUID NODEV NOEXEC SYNCHRONOUS REMOUNT MANDLOCK DIRSYNC NOSYMFOLLOW "
      "NOATIME+400 NODIRATIME BIND MOVE REC SILENT POSIXACL UNBINDABLE PRIVATE SLAVE SHARED "
      "RELATIME"},
     {"prot", "NONE=0 READ+1 WRITE EXEC GROWSDOWN+1000000 GROWSUP"},
     {"map",
      "SHARED=1/f PRIVATE=2/f SHARED_VALIDATE=3/f DROPPABLE=8/f FIXED+10 ANONYMOUS 32BIT "
      "GROWSDOWN+100 DENYWRITE+800 EXECUTABLE LOCKED NORESERVE POPULATE NONBLOCK STACK "
      "HUGETLB SYNC FIXED_NOREPLACE"},
     {"mremap", "MAYMOVE+1 FIXED DONTUNMAP"},
     {"msync", "ASYNC+1 INVALIDATE SYNC"},
     {"mlockall", "CURRENT+1 FUTURE ONFAULT"},
     {"madvise",
      "MADV_NORMAL=0 MADV_RANDOM MADV_SEQUENTIAL MADV_WILLNEED MADV_DONTNEED MADV_FREE=8 "
      "MADV_REMOVE MADV_DONTFORK MADV_DOFORK MADV_MERGEABLE MADV_UNMERGEABLE MADV_HUGEPAGE "
      "MADV_NOHUGEPAGE MADV_DONTDUMP MADV_DODUMP MADV_WIPEONFORK MADV_KEEPONFORK MADV_COLD "
      "MADV_PAGEOUT MADV_POPULATE_READ MADV_POPULATE_WRITE MADV_DONTNEED_LOCKED MADV_COLLAPSE "
      "MADV_GUARD_INSTALL=66 MADV_GUARD_REMOVE"},
     {"family",
      "UNSPEC=0 LOCAL INET INET6=a KEY=f NETLINK PACKET RDS=15 CAN=1d TIPC BLUETOOTH IUCV "
      "ALG=26 NFC VSOCK SMC=2b XDP"},
     {"socket",
      "STREAM=1/f DGRAM=2/f RAW=3/f RDM=4/f SEQPACKET=5/f DCCP=6/f PACKET=a/f CLOEXEC+80000 "
      "NONBLOCK+800"},
     {"ip_protocol",
      "IP=0 ICMP IGMP TCP=6 UDP=11 IPV6=29 ICMPV6=3a SCTP=84 UDPLITE=88 RAW=ff MPTCP=106"},
     {"level", "IP=0 SOCKET TCP=6 UDP=11 IPV6=29 PACKET=107 NETLINK=10e TLS=11a"},
     {"socket_option",
      "DEBUG=1 REUSEADDR TYPE ERROR DONTROUTE BROADCAST SNDBUF RCVBUF KEEPALIVE OOBINLINE "
      "NO_CHECK PRIORITY LINGER BSDCOMPAT REUSEPORT PASSCRED PEERCRED RCVLOWAT SNDLOWAT "
      "RCVTIMEO SNDTIMEO BINDTODEVICE=19 ATTACH_FILTER DETACH_FILTER PEERNAME TIMESTAMP "
      "ACCEPTCONN PEERSEC SNDBUFFORCE RCVBUFFORCE"},
     {"tcp_option",
      "NODELAY=1 MAXSEG CORK KEEPIDLE KEEPINTVL KEEPCNT SYNCNT LINGER2 DEFER_ACCEPT "
      "WINDOW_CLAMP INFO QUICKACK CONGESTION USER_TIMEOUT=12 FASTOPEN=17"},
     {"message",
      "OOB+1 PEEK DONTROUTE CTRUNC PROBE TRUNC DONTWAIT EOR WAITALL FIN SYN CONFIRM RST "
      "ERRQUEUE NOSIGNAL MORE WAITFORONE ZEROCOPY+4000000 FASTOPEN+20000000 CMSG_CLOEXEC"},
     {"shutdown", "RD=0 WR RDWR"},
     {"epoll", "ADD=1 DEL MOD"},
     {"signal",
      "HUP=1 INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD "
      "CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS RTMIN RT_1 RT_2 "
      "RT_3 RT_4 RT_5 RT_6 RT_7 RT_8 RT_9 RT_10 RT_11 RT_12 RT_13 RT_14 RT_15 RT_16 RT_17 "
      "RT_18 RT_19 RT_20 RT_21 RT_22 RT_23 RT_24 RT_25 RT_26 RT_27 RT_28 RT_29 RT_30 RT_31 "
      "RTMAX"},
     {"sigmask", "BLOCK=0 UNBLOCK SETMASK"},
     {"clone",
      "VM+100 FS FILES SIGHAND PIDFD PTRACE VFORK PARENT THREAD NEWNS SYSVSEM SETTLS "
      "PARENT_SETTID CHILD_CLEARTID DETACHED UNTRACED CHILD_SETTID NEWCGROUP NEWUTS NEWIPC "
      "NEWUSER NEWPID NEWNET IO SIGCHLD=11/ff NEWTIME=80/ff"},
     {"wait", "NOHANG+1 UNTRACED EXITED CONTINUED NOWAIT+1000000 NOTHREAD+20000000 ALL CLONE"},
     {"wait_id", "ALL=0 PID PGID PIDFD"},
     {"futex",
      "WAIT=0/7f WAKE=1/7f FD=2/7f REQUEUE=3/7f CMP_REQUEUE=4/7f WAKE_OP=5/7f LOCK_PI=6/7f "
      "UNLOCK_PI=7/7f TRYLOCK_PI=8/7f WAIT_BITSET=9/7f WAKE_BITSET=a/7f WAIT_REQUEUE_PI=b/7f "
      "CMP_REQUEUE_PI=c/7f LOCK_PI2=d/7f PRIVATE_FLAG+80 CLOCK_REALTIME"},
     {"bitset", "MATCH_ANY=ffffffff"},
     {"clock",
      "REALTIME=0 MONOTONIC PROCESS_CPUTIME_ID THREAD_CPUTIME_ID MONOTONIC_RAW "
      "REALTIME_COARSE MONOTONIC_COARSE BOOTTIME REALTIME_ALARM BOOTTIME_ALARM TAI=b"},
     {"timer", "ABSTIME+1 CANCEL_ON_SET"},
     {"itimer", "REAL=0 VIRTUAL PROF"},
     {"rlimit",
      "CPU=0 FSIZE DATA STACK CORE RSS NPROC NOFILE MEMLOCK AS LOCKS SIGPENDING MSGQUEUE NICE "
      "RTPRIO RTTIME"},
     {"policy",
      "NORMAL=0/ff FIFO=1/ff RR=2/ff BATCH=3/ff IDLE=5/ff DEADLINE=6/ff EXT=7/ff "
      "RESET_ON_FORK+40000000"},
     {"random", "NONBLOCK+1 RANDOM INSECURE"},
     {"prctl",
      "SET_PDEATHSIG=1 GET_PDEATHSIG GET_DUMPABLE SET_DUMPABLE GET_KEEPCAPS=7 SET_KEEPCAPS "
      "SET_NAME=f GET_NAME GET_SECCOMP=15 SET_SECCOMP CAPBSET_READ CAPBSET_DROP "
      "GET_SECUREBITS=1b SET_SECUREBITS SET_TIMERSLACK GET_TIMERSLACK SET_MM=23 "
      "SET_CHILD_SUBREAPER GET_CHILD_SUBREAPER SET_NO_NEW_PRIVS GET_NO_NEW_PRIVS "
      "GET_TID_ADDRESS SET_THP_DISABLE GET_THP_DISABLE CAP_AMBIENT=2f SET_VMA=53564d41 "
      "SET_PTRACER=59616d61"},
     {"arch_prctl", "SET_GS=1001 SET_FS GET_FS GET_GS GET_CPUID=1011 SET_CPUID"}});

std::string_view constants_of(std::string_view name, SyscallAbi abi) {
  // arm64 has kept the flags of arm.
  const std::string_view variant = abi_name(abi == SyscallAbi::arm64 ? SyscallAbi::arm : abi);
  if (const auto own = kConstantSets.find(std::string(name) + '@' + std::string(variant)))
    return *own;
  if (const auto common = kConstantSets.find(name)) return *common;
  throw std::logic_error("there is no such set of constants");
}

}  // namespace

ConstantSet::ConstantSet(std::string_view name, SyscallAbi abi) {
  constexpr u32 kWhole = ~u32{0};
  Constant last{};
  for (const std::string_view word : split(constants_of(name, abi), " ")) {
    const size_t end = word.find_first_of("=+");
    if (end == std::string_view::npos) {
      last = last.mask == kWhole ? Constant{word, last.bits + 1, kWhole}
                                 : Constant{word, last.bits << 1, last.bits << 1};
    } else {
      std::string_view rest = word.substr(end + 1);
      const u32 bits = parse_integer<u32>(take_until(rest, '/'), 16).value_or(0);
      last = {word.substr(0, end), bits,
              word[end] == '+' ? bits : parse_integer<u32>(rest, 16).value_or(kWhole)};
    }
    constants_.push_back(last);
    has_flags_ = has_flags_ || last.mask != kWhole;
    names_zero_ = names_zero_ || last.bits == 0;
  }
}

void ConstantSet::write(TextBuffer& out, u32 value) const {
  const size_t start = out.size();
  u32 unnamed = value;
  for (const Constant& constant : constants_) {
    if (((constant.bits == 0 ? value : unnamed) & constant.mask) != constant.bits) continue;
    if (out.size() > start) out.put('|');
    out.put(constant.name);
    unnamed &= ~constant.mask;
    if (unnamed == 0) return;
  }
  if (out.size() > start) out.put('|');
  if (unnamed == 0 || (!has_flags_ && unnamed < 0x100)) return out.decimal(unnamed);
  out.put("0x");
  out.hex(unnamed);
}

}  // namespace reperf
