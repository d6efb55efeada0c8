package child

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// processFinder finds a command's processes, including those that left its process group. It recognises them by
// their session, by the marker in their environment, or by their parent.
type processFinder struct {
	leader int
	marker []byte
	since  uint64         // when the leader started; nothing older belongs to it
	known  map[int]uint64 // the processes found by the last scan, with their start times
}

type procInfo struct {
	pid, parent, group, session int
	started                     uint64
	dead                        bool
}

func newProcessFinder(leader int, marker string) *processFinder {
	info, _ := readProc(leader)
	return &processFinder{leader: leader, marker: []byte(marker), since: info.started}
}

// StatFields returns the fields of /proc/PID/stat, indexed by their numbers in proc(5).
func StatFields(pid string) []string {
	data, _ := os.ReadFile("/proc/" + pid + "/stat") // a process that has gone has no fields
	return append(make([]string, 3), strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))...)
}

func readProc(pid int) (procInfo, bool) {
	const state, parent, group, session, threads, started = 3, 4, 5, 6, 20, 22
	fields := StatFields(strconv.Itoa(pid))
	if len(fields) <= started {
		return procInfo{}, false
	}
	info := procInfo{pid: pid, dead: fields[state] == "Z" && fields[threads] == "1"}
	info.parent, _ = strconv.Atoi(fields[parent])
	info.group, _ = strconv.Atoi(fields[group])
	info.session, _ = strconv.Atoi(fields[session])
	info.started, _ = strconv.ParseUint(fields[started], 10, 64)
	return info, true
}

// targets returns the kill(2) targets for the processes that are still running.
func (m *processFinder) targets() []int {
	dir, err := os.Open("/proc")
	if err != nil || m.since == 0 {
		_ = dir.Close()
		return groupTarget(m.leader)
	}
	defer dir.Close()
	var found, others []procInfo
	seen := map[string]bool{}
	// A second listing shows the child of a process that forked and ended during the first.
	for range 2 {
		_, _ = dir.Seek(0, 0)
		names, _ := dir.Readdirnames(-1)
		for _, name := range names {
			if seen[name] || name[0] > '9' {
				continue
			}
			seen[name] = true
			pid, _ := strconv.Atoi(name)
			switch info, ok := readProc(pid); {
			case !ok || info.dead || info.started < m.since:
			case info.session == m.leader || m.known[pid] == info.started || m.hasMarker(name):
				found = append(found, info)
			default:
				others = append(others, info)
			}
		}
	}
	m.known = map[int]uint64{}
	var targets []int
	for i := 0; i < len(found); i++ {
		info := found[i]
		m.known[info.pid] = info.started
		if info.group != m.leader {
			targets = append(targets, info.pid)
		} else if !slices.Contains(targets, -m.leader) {
			targets = append(targets, -m.leader)
		}
		for _, other := range others {
			if other.parent == info.pid {
				found = append(found, other)
			}
		}
	}
	return targets
}

func (m *processFinder) hasMarker(pid string) bool {
	// The environment of a process reads as empty for a moment while it starts another program.
	for range 5 {
		if env, err := os.ReadFile("/proc/" + pid + "/environ"); err != nil || len(env) > 0 {
			return bytes.Contains(env, m.marker)
		}
		time.Sleep(2 * time.Millisecond)
	}
	return false
}
