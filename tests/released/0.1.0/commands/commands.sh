reperf stat -r 3 -e task-clock,page-faults -- sh -c 'seq 100000 | sort | md5sum'
reperf stat -a -A -I 100 --interval-count 2 -x, -e context-switches
reperf stat record -o counts.data true
reperf stat report -i counts.data
reperf list sw
reperf test
reperf record -g -- sh -c 'seq 2000000 | sort | md5sum'
reperf report --stdio --no-children -g none --sort comm,dso --percent-limit 1
reperf report --stats
reperf script -F comm,tid,time,ip,sym --time 0%-1%
reperf evlist -v
reperf buildid-list
reperf export -o profile.html
reperf export -o profile.folded
reperf export -o profile.pb.gz
reperf export --format firefox -o profile.json
reperf annotate --percent-limit 5 --dsos libc.so.6
reperf top --stdio -d 0.5 -E 5 -- sh -c 'seq 2000000 | sort | md5sum'
reperf record -g -- sh -c 'seq 2000000 | sort -n | md5sum'
reperf diff --sort comm,dso
reperf diff perf.data.old perf.data --html diff.html
reperf latency --begin raw_syscalls:sys_enter --end raw_syscalls:sys_exit --field id --percentiles -- ls /
