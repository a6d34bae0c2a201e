#pragma once

#include <string_view>

namespace reperf {

/// A line for each signature: the calls that have it, their parameters, and "=KIND" for a result
/// that is no plain number. "CALL@ABI" or "CALL@32" is a variant for that ABI, or for all with
/// 32-bit registers; where those split a 64-bit argument, the line ends before it.
///
/// Parameters are "NAME:KIND", with the names of the kernel's `syscalls:*` formats. A kind is the
/// name of a ConstantSet, or one of:
///
///     x  hexadecimal (the default)   i  int    u  unsigned int   l  long   z  size_t
///     f  descriptor   d  directory's descriptor   p  path   r  count of ready descriptors
constexpr std::string_view kSyscallSignatures = R"(
read,write fd:f buf count:z
pread64,pwrite64 fd:f buf count:z pos:l
pread64@32,pwrite64@32 fd:f buf count:z
readv,writev fd:f vec vlen:z
preadv,pwritev fd:f vec vlen:z pos_l:z pos_h:z
preadv2,pwritev2 fd:f vec vlen:z pos_l:l pos_h:z flags:rwf
open filename:p flags:open mode:mode =f
openat dfd:d filename:p flags:open mode:mode =f
openat2 dfd:d filename:p how usize:z =f
creat pathname:p mode:mode =f
close,fsync,fdatasync,syncfs,fchdir fd:f
close_range fd:u max_fd:u flags:close_range
dup fildes:f =f
dup2 oldfd:f newfd:f =f
dup3 oldfd:f newfd:f flags:fd_flags =f
fcntl,fcntl64 fd:f cmd:fcntl arg
ioctl fd:f cmd:ioctl arg
flock fd:f cmd:flock
lseek fd:f offset:l whence:whence
_llseek,llseek fd:f offset_high:u offset_low:u result whence:whence
stat,lstat,stat64,lstat64 filename:p statbuf
fstat,fstat64 fd:f statbuf
newfstatat,fstatat64 dfd:d filename:p statbuf flag:at
statx dfd:d filename:p flags:at mask:statx buffer
statfs pathname:p buf
fstatfs fd:f buf
access filename:p mode:access
faccessat dfd:d filename:p mode:access
faccessat2 dfd:d filename:p mode:access flags:access_at
getdents,getdents64 fd:f dirent count:u
getcwd buf size:z
chdir,chroot filename:p
mkdir pathname:p mode:mode
mkdirat dfd:d pathname:p mode:mode
mknod filename:p mode:mode dev
mknodat dfd:d filename:p mode:mode dev
rmdir,unlink pathname:p
unlinkat dfd:d pathname:p flag:at
rename,link,symlink oldname:p newname:p
renameat olddfd:d oldname:p newdfd:d newname:p
renameat2 olddfd:d oldname:p newdfd:d newname:p flags:rename
linkat olddfd:d oldname:p newdfd:d newname:p flags:at
symlinkat oldname:p newdfd:d newname:p
readlink path:p buf bufsiz:i
readlinkat dfd:d pathname:p buf bufsiz:i
chmod filename:p mode:mode
fchmod fd:f mode:mode
fchmodat dfd:d filename:p mode:mode
fchmodat2 dfd:d filename:p mode:mode flags:at
chown,lchown filename:p user:i group:i
fchown fd:f user:i group:i
fchownat dfd:d filename:p user:i group:i flag:at
umask mask:mode
truncate path:p length:l
ftruncate fd:f length:l
utime filename:p times
utimes filename:p utimes
utimensat dfd:d filename:p utimes flags:at
fallocate fd:f mode:fallocate offset:l len:l
fallocate@32 fd:f mode:fallocate
fadvise64 fd:f offset:l len:z advice:fadvise
readahead fd:f offset:l count:z
sync_file_range fd:f offset:l nbytes:l flags:sync_range
fadvise64@32,fadvise64_64,readahead@32,sync_file_range@32,ftruncate64 fd:f
sendfile,sendfile64 out_fd:f in_fd:f offset count:z
splice fd_in:f off_in fd_out:f off_out len:z flags:splice
copy_file_range fd_in:f off_in fd_out:f off_out len:z flags
tee fdin:f fdout:f len:z flags:splice
getxattr,lgetxattr pathname:p name:p value size:z
setxattr,lsetxattr pathname:p name:p value size:z flags
listxattr,llistxattr pathname:p list size:z
removexattr,lremovexattr pathname:p name:p
fgetxattr fd:f name:p value size:z
fsetxattr fd:f name:p value size:z flags
flistxattr fd:f list size:z
mount dev_name:p dir_name:p type:p flags:mount data
umount2 name:p flags
pipe fildes
pipe2 fildes flags:fd_flags
eventfd count:u =f
eventfd2 count:u flags:eventfd =f
memfd_create uname:p flags:memfd =f
inotify_init1,epoll_create1 flags:fd_flags =f
inotify_add_watch fd:f pathname:p mask
inotify_rm_watch fd:f wd:i
poll ufds nfds:u timeout_msecs:i =r
ppoll ufds nfds:u tsp sigmask sigsetsize:z =r
select,_newselect n:i inp outp exp tvp =r
select@i386 arg =r
pselect6 n:i inp outp exp tsp sig =r
epoll_create size:i =f
epoll_ctl epfd:f op:epoll fd:f event
epoll_wait epfd:f events maxevents:i timeout:i
epoll_pwait epfd:f events maxevents:i timeout:i sigmask sigsetsize:z
epoll_pwait2 epfd:f events maxevents:i timeout sigmask sigsetsize:z
io_uring_setup entries:u params =f
io_uring_enter fd:i to_submit:u min_complete:u flags argp argsz:z
io_uring_register fd:i opcode:u arg nr_args:u
io_submit ctx_id nr:l iocbpp
io_getevents ctx_id min_nr:l nr:l events timeout
brk brk =x
mmap addr len:z prot:prot flags:map fd:f off =x
mmap2 addr len:z prot:prot flags:map fd:f pgoff =x
mmap@i386,mmap@s390x,mmap@s390,mmap2@s390 arg =x
munmap addr len:z
mprotect start len:z prot:prot
pkey_mprotect start len:z prot:prot pkey:i
mremap addr old_len:z new_len:z flags:mremap new_addr =x
madvise start len_in:z behavior:madvise
msync start len:z flags:msync
mlock,munlock start len:z
mlock2,mseal start len:z flags
mlockall flags:mlockall
mincore start len:z vec
membarrier cmd:i flags cpu_id:i
shmget key:i size:z shmflg
shmat shmid:i shmaddr shmflg =x
shmdt shmaddr
shmctl shmid:i cmd:i buf
semop semid:i tsops nsops:u
semtimedop semid:i tsops nsops:u timeout
socket family:family type:socket protocol:i =f
socketpair family:family type:socket protocol:i usockvec
socketcall call:i args
bind fd:f umyaddr addrlen:i
connect fd:f uservaddr addrlen:i
listen fd:f backlog:i
accept fd:f upeer_sockaddr upeer_addrlen =f
accept4 fd:f upeer_sockaddr upeer_addrlen flags:fd_flags =f
getsockname,getpeername fd:f usockaddr usockaddr_len
sendto fd:f buff len:z flags:message addr addr_len:i
recvfrom fd:f ubuf size:z flags:message addr addr_len
sendmsg,recvmsg fd:f msg flags:message
sendmmsg fd:f mmsg vlen:u flags:message
recvmmsg fd:f mmsg vlen:u flags:message timeout
setsockopt fd:f level:level optname:i optval optlen:i
getsockopt fd:f level:level optname:i optval optlen
shutdown fd:f how:shutdown
clone clone_flags:clone newsp parent_tidptr tls child_tidptr
clone@x86_64,clone@x32 clone_flags:clone newsp parent_tidptr child_tidptr tls
clone@s390x,clone@s390 newsp clone_flags:clone parent_tidptr child_tidptr tls
clone3 uargs size:z
unshare unshare_flags:clone
setns fd:f flags:clone
execve filename:p argv envp
execveat fd:d filename:p argv envp flags:at
exit,exit_group error_code:i
wait4 upid:i stat_addr options:wait ru
waitpid pid:i stat_addr options:wait
waitid which:wait_id upid:i infop options:wait ru
kill,tkill pid:i sig:signal
tgkill tgid:i pid:i sig:signal
pidfd_open pid:i flags =f
pidfd_send_signal pidfd:f sig:signal info flags
rt_sigaction sig:signal act oact sigsetsize:z
sigaction sig:signal act oact
signal sig:signal handler
rt_sigprocmask how:sigmask nset oset sigsetsize:z
rt_sigpending uset sigsetsize:z
rt_sigsuspend unewset sigsetsize:z
rt_sigtimedwait uthese uinfo uts sigsetsize:z
rt_sigqueueinfo pid:i sig:signal uinfo
rt_tgsigqueueinfo tgid:i pid:i sig:signal uinfo
sigaltstack uss uoss
signalfd4 ufd:f user_mask sizemask:z flags:fd_flags =f
futex uaddr op:futex val:u utime uaddr2 val3:bitset
futex_waitv waiters nr_futexes:u flags timeout clockid:clock
set_robust_list head len:z
set_tid_address tidptr
set_thread_area u_info
rseq rseq rseq_len:u flags sig:u
prctl option:prctl arg2 arg3 arg4 arg5
arch_prctl option:arch_prctl arg2
prlimit64 pid:i resource:rlimit new_rlim old_rlim
getrlimit,setrlimit,ugetrlimit resource:rlimit rlim
getrusage who:i ru
getpriority which:i who:i
setpriority which:i who:i niceval:i
sched_getaffinity,sched_setaffinity pid:i len:u user_mask_ptr
sched_setscheduler pid:i policy:policy param
sched_getparam,sched_setparam pid:i param
sched_get_priority_max,sched_get_priority_min policy:policy
getpgid,getsid,sched_getscheduler pid:i
setpgid pid:i pgid:i
setuid,setfsuid uid:i
setgid,setfsgid gid:i
setreuid ruid:i euid:i
setregid rgid:i egid:i
setresuid ruid:i euid:i suid:i
setresgid rgid:i egid:i sgid:i
getresuid ruidp euidp suidp
getresgid rgidp egidp sgidp
getgroups,setgroups gidsetsize:i grouplist
capget header dataptr
capset header data
ptrace request:l pid:l addr data
seccomp op:u flags uargs
bpf cmd:i uattr size:u
perf_event_open attr_uptr pid:i cpu:i group_fd:f flags =f
nanosleep rqtp rmtp
clock_nanosleep which_clock:clock flags:timer rqtp rmtp
clock_gettime,clock_gettime64,clock_getres,clock_settime which_clock:clock tp
gettimeofday tv tz
time tloc
times tbuf
alarm seconds:u
getitimer which:itimer value
setitimer which:itimer value ovalue
timer_create which_clock:clock timer_event_spec created_timer_id
timer_settime timer_id:i flags:timer new_setting old_setting
timer_delete timer_id:i
timerfd_create clockid:clock flags:fd_flags =f
timerfd_settime ufd:f flags:timer utmr otmr
getrandom ubuf len:z flags:random
getcpu cpup nodep
uname name
sysinfo info
acct name
add_key _type _description _payload plen:z ringid:i
adjtimex txc_p
cachestat fd:f cstat_range cstat flags
clock_adjtime which_clock:i utx
fanotify_init flags event_f_flags
fanotify_mark fanotify_fd:f flags mask dfd:d pathname
fanotify_mark@32 fanotify_fd:f flags
file_getattr,file_setattr dfd:d filename ufattr usize:z at_flags
fremovexattr fd:f name
fsconfig fd:f cmd:u _key _value aux:i
fsmount fs_fd:f flags attr_flags
fsopen _fs_name flags
fspick dfd:d path flags
futex_requeue waiters flags nr_wake:i nr_requeue:i
futex_wait uaddr val mask flags timeout clockid:i
futex_wake uaddr mask nr:i flags
futimesat dfd:d filename utimes
get_mempolicy policy nmask maxnode:z addr flags
get_robust_list pid:i head_ptr len_ptr
getxattrat,setxattrat dfd:d pathname at_flags name uargs usize:z
io_cancel ctx_id iocb result
io_destroy ctx
io_pgetevents ctx_id min_nr:l nr:l events timeout usig
io_setup nr_events:u ctxp
ioperm from num:z turn_on:i
iopl level:u
ioprio_get which:i who:i
ioprio_set which:i who:i ioprio:i
kcmp pid1:i pid2:i type:i idx1 idx2
keyctl option:i arg2 arg3 arg4 arg5
landlock_add_rule ruleset_fd:f rule_type:i rule_attr flags
landlock_create_ruleset attr size:z flags
landlock_restrict_self ruleset_fd:f flags
listmount req mnt_ids nr_mnt_ids:z flags
listxattrat dfd:d pathname at_flags list size:z
lsm_get_self_attr attr:u ctx size flags
lsm_list_modules ids size flags
lsm_set_self_attr attr:u ctx size:u flags
mbind start len:z mode nmask maxnode:z flags
memfd_secret,userfaultfd flags
migrate_pages pid:i maxnode:z old_nodes new_nodes
modify_ldt func:i ptr bytecount:z
mount_setattr dfd:d path flags uattr usize:z
move_mount from_dfd:d from_pathname to_dfd:d to_pathname flags
move_pages pid:i nr_pages:z pages nodes status flags
mq_getsetattr mqdes:f u_mqstat u_omqstat
mq_notify mqdes:f u_notification
mq_open u_name oflag mode u_attr
mq_timedreceive mqdes:f u_msg_ptr msg_len:z u_msg_prio u_abs_timeout
mq_timedsend mqdes:f u_msg_ptr msg_len:z msg_prio:u u_abs_timeout
mq_unlink u_name
msgctl msqid:i cmd:i buf
msgget key:i msgflg:i
msgrcv msqid:i msgp msgsz:z msgtyp:l msgflg:i
msgsnd msqid:i msgp msgsz:z msgflg:i
name_to_handle_at dfd:d name handle mnt_id flag
open_by_handle_at mountdirfd:d handle flags
open_tree dfd:d filename flags
open_tree_attr dfd:d filename flags uattr usize:z
personality personality
pidfd_getfd pidfd:f fd:i flags
pivot_root new_root put_old
pkey_alloc flags init_val
pkey_free pkey:i
process_madvise pidfd:f vec vlen:z behavior:i flags
process_mrelease pidfd:f flags
process_vm_readv,process_vm_writev pid:i lvec liovcnt:z rvec riovcnt:z flags
quotactl cmd:u special id:u addr
quotactl_fd fd:f cmd:u id:u addr
reboot magic1 magic2 cmd:u arg
remap_file_pages start size:z prot pgoff:z flags
removexattrat dfd:d pathname at_flags name
request_key _type _description _callout_info destringid:i
sched_getattr pid:i uattr usize:u flags
sched_rr_get_interval pid:i interval
sched_setattr pid:i uattr flags
semctl semid:i semnum:i cmd:i arg
semget key:i nsems:i semflg:i
set_mempolicy mode nmask maxnode:z
set_mempolicy_home_node start len:z home_node:z flags
setdomainname,sethostname name len:i
settimeofday tv tz
signalfd ufd:f user_mask sizemask
statmount req buf bufsize:z flags
swapoff specialfile
swapon specialfile swap_flags
sysfs option:i arg1 arg2
syslog type:i buf len:i
timer_getoverrun timer_id:i
timer_gettime timer_id:i setting
timerfd_gettime ufd:f otmr
ustat dev:u ubuf
vhangup
vmsplice fd:f uiov nr_segs:z flags
getpid,getppid,gettid,getpgrp,getuid,geteuid,getgid,getegid,setsid,sync,munlockall
fork,vfork,pause,sched_yield,restart_syscall,rt_sigreturn,sigreturn,inotify_init
)";

}  // namespace reperf
