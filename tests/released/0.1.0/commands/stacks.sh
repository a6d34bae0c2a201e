reperf record --call-graph dwarf -z -- sh -c 'seq 2000000 | sort | md5sum'
reperf report --stdio --no-children --sort srcline -g none --percent-limit 2
reperf script -F +srcline --max-stack 8 --time 0%-1%
reperf buildid-cache --list
reperf archive -o packed.data
reperf report -i packed.data --stdio --sort dso -g none
