//go:build linux

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a line of /proc/PID/stat.
type process struct {
	pid, parent int
	ended       bool          // and not yet waited for
	cpu         time.Duration // its own, and that of the children it has waited for
}

func parseStat(line string) (p process, ok bool) {
	const tick = 10 * time.Millisecond // USER_HZ
	pid, _, _ := strings.Cut(line, " ")
	fields := strings.Fields(line[strings.LastIndexByte(line, ')')+1:]) // the name can hold anything
	if len(fields) < 15 {
		return p, false
	}
	p.pid, _ = strconv.Atoi(pid)
	p.ended = fields[0] == "Z"
	p.parent, _ = strconv.Atoi(fields[1])
	for _, field := range fields[11:15] {
		ticks, _ := strconv.Atoi(field)
		p.cpu += time.Duration(ticks) * tick
	}
	return p, true
}

// tree lists every process below this one. One program runs at a time, so they are all its own.
func tree() []process {
	files, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	children := map[int][]process{}
	for _, file := range files {
		line, _ := os.ReadFile(file) // it may have ended
		if p, ok := parseStat(string(line)); ok {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

func treeCPU() (total time.Duration) {
	for _, p := range tree() {
		total += p.cpu
	}
	return total
}

// treeMB sums a field, in kB, of a file that each process has in /proc.
func treeMB(file, field string) (total float64) {
	for _, p := range tree() {
		text, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(p.pid), file)) // it may have ended
		total += numberAfter(string(text), field+":") * 1024 / 1e6
	}
	return total
}

// numberAfter reads the number on the line that begins with name, or 0.
func numberAfter(text, name string) float64 {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == name {
			number, _ := strconv.ParseFloat(fields[1], 64)
			return number
		}
	}
	return 0
}

// awaitTree reports whether every process has ended by the deadline.
func awaitTree(deadline time.Time) bool {
	for slices.ContainsFunc(tree(), func(p process) bool { return !p.ended }) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(10 * time.Millisecond)
	}
	return true
}

// killTree ends what a program has left behind.
func killTree() {
	left := tree()
	for _, p := range left {
		_ = syscall.Kill(p.pid, syscall.SIGKILL) // it may have ended
	}
	for _, p := range left { // parents come first, so each process is our child by the time we wait for it
		_, _ = syscall.Wait4(p.pid, nil, 0, nil)
	}
}
