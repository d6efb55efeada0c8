//go:build unix && !linux

package child

// members knows a command's processes only by their group.
type members struct{ leader int }

func newMembers(leader int, _ string) *members { return &members{leader: leader} }

// targets lists what is still running, as kill takes it.
func (m *members) targets() []int { return groupTarget(m.leader) }
