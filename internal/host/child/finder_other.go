//go:build unix && !linux

package child

// processFinder finds a command's processes by their process group alone.
type processFinder struct{ leader int }

func newProcessFinder(leader int, _ string) *processFinder { return &processFinder{leader: leader} }

// targets returns the kill(2) targets for the processes that are still running.
func (m *processFinder) targets() []int { return groupTarget(m.leader) }
