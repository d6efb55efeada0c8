// Package sandbox confines what tools do. It divides the file system into zones that are hidden,
// readable or writable. File tools check the zones themselves; for commands, the operating system or a
// container enforces them.
package sandbox

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // what the model is told
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"chela/internal/base/fspath"
	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/core/work"
)

var (
	//go:embed native.md
	nativeText string
	//go:embed container.md
	containerText string
)

// Box is the sandbox of one run. The nil Box confines nothing.
type Box struct {
	cfg               *config.Config
	settings          config.Sandbox
	exec              config.Exec
	programs          []string // further programs that commands must be able to run
	agentID           string
	place             tool.Place
	engine            string // "docker" or "podman"; empty for the system's own sandbox
	access            string // the access to the workspace: "rw", "ro" or "none"
	dir               string // where tools work
	ownDir            func() string
	policy            func() *policy
	carried           func() *carried
	makeFolders       func()
	nearbyBackups     func() []string
	engineProgram     func() containerEngine
	bubblewrapProgram func() (string, error)
}

// For returns the sandbox of a run, or nil if that is off. It touches nothing until it is used.
func For(cfg *config.Config, agent config.Agent, place tool.Place) *Box {
	s := agent.Sandbox
	if s.Mode == "off" {
		return nil
	}
	b := &Box{cfg: cfg, settings: s, exec: agent.Tools.Exec, agentID: agent.ID, place: place, dir: place.Workspace}
	isMain := place.SessionKey == work.SessionKey(agent.ID, cfg.Session.MainKey)
	switch {
	case s.Mode == "non-main" && isMain, agent.Tools.Exec.Host == "gateway":
	case s.Backend == "docker" || s.Backend == "podman":
		b.engine = s.Backend
	case s.Backend == "auto" && s.Mode != "native":
		b.engine = "docker"
	}
	switch {
	case s.Mode == "non-main" && isMain:
		b.access = "rw"
	case b.engine != "":
		b.access = cmp.Or(s.WorkspaceAccess, "none")
	default:
		b.access = cmp.Or(s.WorkspaceAccess, "rw")
	}
	if b.access != "rw" {
		b.dir = filepath.Join(cfg.Paths.State, "sandboxes", b.scopeName())
	}
	b.remember()
	b.engineProgram, b.bubblewrapProgram = sync.OnceValue(b.findEngine), sync.OnceValues(b.findBubblewrap)
	return b
}

// Showing returns a sandbox in which a program that the owner configured is visible too, as if it were on the PATH.
func (b *Box) Showing(program string) *Box {
	if b == nil {
		return nil
	}
	wider := *b
	wider.programs = append(slices.Clip(b.programs), program)
	wider.remember()
	return &wider
}

// remember sets up the parts of the policy that are worked out once, on first use.
func (b *Box) remember() {
	b.ownDir, b.policy, b.carried = sync.OnceValue(b.findOwnDir), sync.OnceValue(b.buildPolicy), sync.OnceValue(b.carrySettings)
	b.nearbyBackups, b.makeFolders = sync.OnceValue(b.findNearbyBackups), sync.OnceFunc(b.makeOwnFolders)
}

// scopeName names those who share a scratch folder. Guests never share the owner's.
func (b *Box) scopeName() string {
	sum := sha256.Sum256([]byte(b.place.SessionKey))
	if !b.place.Owner {
		return fmt.Sprintf("%s%x", guestPrefix, sum[:8])
	}
	return map[string]string{"shared": "shared", "agent": "agent-" + b.agentID, "session": fmt.Sprintf("session-%x", sum[:8])}[b.settings.Scope]
}

// Place returns place as confined tools see it: "~" is the sandbox's own home. If they may not write to the workspace,
// it creates a scratch folder and uses that as the workspace.
func (b *Box) Place(place tool.Place) tool.Place {
	if b == nil {
		return place
	}
	if b.access != "rw" {
		_ = os.MkdirAll(b.dir, 0o700) // if this fails, the tool reports the missing folder
		place.Workspace = b.dir
	}
	if runtime.GOOS != "windows" || b.engine != "" { // on Windows every command runs outside, with the owner's home
		place.Home = b.homeDir()
	}
	return place
}

// Zone is a folder or a file, with what tools may do there and why.
type Zone struct {
	Path   string `json:"path"`
	Access string `json:"access"` // "hidden", "read" or "write"
	Reason string `json:"reason"`
}

// Zones lists the rules for files, by path. The deepest one that holds a path applies. A path in none is part of the
// system, and can be read.
func (b *Box) Zones() (list []Zone) {
	if b == nil {
		return nil
	}
	zs := b.commandZones()
	for _, z := range b.zones() {
		if z.access == Write || z.final && fspath.Exists(z.path) || z.path == b.policy().home {
			zs.put(z)
		}
	}
	for _, z := range zs {
		list = append(list, Zone{z.path, z.access.String(), strings.Replace(z.why, whyGranted+z.path, "granted", 1)})
	}
	slices.SortFunc(list, func(a, b Zone) int { return strings.Compare(a.Path, b.Path) })
	return list
}

// HasNetwork reports whether programs reach the network.
func (b *Box) HasNetwork() bool {
	if b == nil {
		return true
	}
	if b.settings.Network != nil {
		return *b.settings.Network
	}
	return b.engine == "" || cmp.Or(b.settings.Docker.Network, "none") != "none"
}

// Describe tells a model what confines it. It depends on the config alone, so the prompt is stable.
func (b *Box) Describe() string {
	if b == nil {
		return ""
	}
	text := strings.TrimSpace(nativeText)
	if b.engine != "" {
		text = strings.TrimSpace(containerText)
	}
	if !b.HasNetwork() {
		text += " Commands have no network."
	}
	switch b.access {
	case "none":
		text += " Tools start in a scratch folder; the workspace is closed."
	case "ro":
		text += " Tools start in a scratch folder; the workspace is read-only."
	}
	return text
}

// Report describes the sandbox in force, for display to the user.
type Report struct {
	// Backend names what confines commands. It is "off" if the sandbox is disabled, and "none" if nothing on this
	// machine can confine them.
	Backend  string   `json:"backend"`
	Problem  string   `json:"problem,omitempty"`
	Level    Level    `json:"level"`
	Raise    string   `json:"raise,omitempty"`
	Network  bool     `json:"network"`
	Writable []string `json:"writable,omitempty"`
	Hidden   []string `json:"hidden,omitempty"`
}

// Report looks at what this machine can enforce.
func (b *Box) Report() Report {
	if b == nil {
		return Report{Backend: "off", Level: LevelOff, Network: true}
	}
	e := b.Enforcement()
	r := Report{Backend: e.Backend, Problem: e.Caveat, Level: e.Level, Raise: e.Raise, Network: b.HasNetwork()}
	for _, z := range b.Zones() {
		switch z.Access {
		case Write.String():
			r.Writable = append(r.Writable, z.Path)
		case none.String():
			r.Hidden = append(r.Hidden, z.Path)
		}
	}
	return r
}
