package keeper

import (
	"encoding/binary"
	"encoding/hex"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// listeners lists the TCP listeners of this network namespace. Reading the kernel's table takes milliseconds, so
// it is skipped if the namespace holds only the known sockets.
func listeners(proc *os.Root, known int) (found []Listener) {
	if socketCount(proc, "sockstat", "TCP: inuse ")+socketCount(proc, "sockstat6", "TCP6: inuse ") == known {
		return nil
	}
	for _, name := range []string{"tcp", "tcp6"} {
		table, _ := proc.ReadFile("self/net/" + name) // a kernel may lack IPv6
		found = append(found, parseListeners(string(table))...)
	}
	return found
}

func socketCount(proc *os.Root, file, label string) int {
	text, _ := proc.ReadFile("self/net/" + file)
	_, rest, _ := strings.Cut(string(text), label)
	count, _ := strconv.Atoi(rest[:max(0, strings.IndexAny(rest, " \n"))])
	return count
}

// parseListeners reads a table in the format of /proc/net/tcp.
func parseListeners(table string) (found []Listener) {
	const local, state, listening = 1, 3, "0A"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) <= state || fields[state] != listening {
			continue
		}
		host, port, _ := strings.Cut(fields[local], ":")
		words, hostErr := hex.DecodeString(host)
		number, portErr := strconv.ParseUint(port, 16, 16)
		if hostErr != nil || portErr != nil || len(words) != 4 && len(words) != 16 {
			continue
		}
		l := Listener{Port: uint16(number)}
		for word := range slices.Chunk(words, 4) { // each is printed as a number of the machine's byte order
			l.IP = binary.NativeEndian.AppendUint32(l.IP, binary.BigEndian.Uint32(word))
		}
		found = append(found, l)
	}
	return found
}

// othersRunning reports whether /proc shows a process other than those given. If it cannot tell, it says yes.
func othersRunning(except ...int) bool {
	entries, err := os.ReadDir("/proc")
	return err != nil || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		pid, err := strconv.Atoi(entry.Name())
		return err == nil && !slices.Contains(except, pid)
	})
}

// hasEnded reports whether the process of a pidfd ends within a number of milliseconds; -1 means no limit.
func hasEnded(pidfd, limit int) bool {
	fds := []unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}
	_ = retry(func() error {
		_, err := unix.Poll(fds, limit)
		return err
	})
	return fds[0].Revents != 0
}
