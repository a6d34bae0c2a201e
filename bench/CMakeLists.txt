add_executable(kvm_events kvm_events.cpp)
reperf_use_layers(kvm_events base format kernel symbols history unwind reading analysis)
