reperf record -a -g -z --switch-output=1s --switch-max-files=2 -o fleet.data -- sleep 2.5
reperf record -a --overwrite --switch-output=signal -o flight.data -- sh -c 'sleep 0.3; kill -USR2 $PPID; sleep 0.3'
reperf record -o - -- sh -c 'seq 1000000 | sort | md5sum' | reperf report -i - --sort comm
