reperf kvm stat record -a -- sleep 2
reperf kvm stat report
reperf kvm stat report --by vcpu --percentiles --no-halts
reperf kvm stat report --event=mmio --key time
reperf kvm export -o exits.html
reperf kvm stat live -a --by vcpu -d 1 -- sleep 2
reperf kvm stat live -a --by vm --prometheus kvm.prom --json -- sleep 2
reperf kvm --host --guest --guestkallsyms=guest.kallsyms --guestmodules=guest.modules record -a -- sleep 2
reperf kvm --host --guest --guestkallsyms=guest.kallsyms --guestmodules=guest.modules report --stdio --show-cpu-utilization
