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
	"strings"
	"sync"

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
	place             tool.Place
	engine            string // "docker" or "podman"; empty for the system's own sandbox
	access            string // the access to the workspace: "rw", "ro" or "none"
	dir               string // where tools work
	zones             func() zones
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
	b := &Box{cfg: cfg, settings: s, place: place, dir: place.Workspace}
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
		sum := sha256.Sum256([]byte(place.SessionKey))
		name := map[string]string{"shared": "shared", "agent": "agent-" + agent.ID, "session": fmt.Sprintf("session-%x", sum[:8])}[s.Scope]
		b.dir = filepath.Join(cfg.Paths.State, "sandboxes", name)
	}
	b.zones, b.nearbyBackups = sync.OnceValue(b.buildZones), sync.OnceValue(b.findNearbyBackups)
	b.engineProgram, b.bubblewrapProgram = sync.OnceValue(b.findEngine), sync.OnceValues(b.findBubblewrap)
	return b
}

// Place returns place as confined tools see it. If they may not write to the workspace, it creates a scratch
// folder and uses that as the workspace.
func (b *Box) Place(place tool.Place) tool.Place {
	if b != nil && b.access != "rw" {
		_ = os.MkdirAll(b.dir, 0o700) // if this fails, the tool reports the missing folder
		place.Workspace = b.dir
	}
	return place
}

// makeFolders makes the folders that tools are to write to, since confined ones could not.
func (b *Box) makeFolders() {
	b.Place(b.place)
	for _, dir := range b.settings.Writable {
		if _, err := os.Lstat(dir); err != nil {
			_ = os.MkdirAll(dir, 0o700) // if this fails, the tool reports the missing folder
		}
	}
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
	Network  bool     `json:"network"`
	Writable []string `json:"writable,omitempty"`
	Hidden   []string `json:"hidden,omitempty"`
}

// Report looks at what this machine can enforce.
func (b *Box) Report() Report {
	if b == nil {
		return Report{Backend: "off", Network: true}
	}
	r := Report{Network: b.HasNetwork()}
	for _, z := range b.commandZones() {
		switch z.access {
		case Write:
			r.Writable = append(r.Writable, z.path)
		case none:
			r.Hidden = append(r.Hidden, z.path)
		case Read:
		}
	}
	launch, err := b.Prepare(Program{Args: []string{"true"}, Dir: b.dir})
	if err != nil {
		r.Backend, r.Problem = "none", err.Error()
		return r
	}
	r.Backend, r.Problem = launch.Backend, launch.Caveat
	return r
}
