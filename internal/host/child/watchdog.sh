# Ends chela's commands when chela dies for any reason, which closes this script's input.
# A line "+ N" adds a process group and "- N" drops one. $1 is in the environment of every command.
trap '' HUP INT TERM
groups=' '
while read -r sign group; do
	case $sign$groups in
	+*) groups="$groups$group " ;;
	-*" $group "*) groups="${groups%% $group *} ${groups#* $group }" ;;
	esac
done
[ "$groups" = ' ' ] && exit
for signal in TERM KILL KILL; do
	for group in $groups; do
		kill -s $signal -- "-$group"
	done
	for file in $(grep -l -s -F "$1=" /proc/[0-9]*/environ); do
		file=${file#/proc/}
		kill -s $signal "${file%/environ}"
	done
	[ $signal = TERM ] && { sleep 0.5 || sleep 1; }
done
