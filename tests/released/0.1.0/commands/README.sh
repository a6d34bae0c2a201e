reperf record --call-graph dwarf -z --html profile.html -- sh -c 'seq 3000000 | sort | md5sum'
reperf report                # a browser on a terminal, text in a pipe
