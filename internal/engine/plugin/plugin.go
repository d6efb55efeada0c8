// Package plugin finds plugins, which are folders with a manifest, and runs their programs.
package plugin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/config"
	"chela/internal/engine/acp"
)

// Plugin is a folder that was found.
type Plugin struct {
	Manifest
	Source string `json:"source"` // config, installed, bundled or workspace
	Dir    string `json:"dir"`
	// Off says why it is not loaded, and Broken is set if the reason is an error and not a setting.
	Off    string `json:"off,omitempty"`
	Broken bool   `json:"broken,omitempty"`
}

// Find lists the plugins, loaded or not. workspace is the trusted copy of a workspace's, or "". If two plugins have
// the same name, the first wins, so a workspace cannot replace the user's hooks.
func Find(cfg *config.Config, workspace string) []Plugin {
	f := finder{cfg.Plugins, findOwn(cfg)}
	for _, dir := range bundled(cfg.Platforms) {
		f.add("bundled", dir)
	}
	if workspace != "" {
		f.addAll("workspace", workspace)
	}
	return f.found
}

// findOwn lists the plugins that the user has installed or named in the config.
func findOwn(cfg *config.Config) []Plugin {
	f := finder{settings: cfg.Plugins}
	for _, dir := range cfg.Plugins.Load.Paths {
		if has(dir, manifestName) || has(dir, "openclaw.plugin.json") || !f.addAll("config", dir) {
			f.add("config", dir)
		}
	}
	f.addAll("installed", installDir(cfg))
	return f.found
}

// finder collects plugins in the order of their precedence.
type finder struct {
	settings config.Plugins
	found    []Plugin
}

func (f *finder) add(source, dir string) {
	p := Plugin{Source: source, Dir: dir}
	var err error
	if p.Manifest, err = readManifest(dir); err != nil {
		p.Name = filepath.Base(dir)
	} else if p.Channel != nil && source == "workspace" {
		err = errors.New("a workspace's plugin cannot be a channel; install it with `chela plugins install`")
	}
	if p.Off = whyOff(f.settings, p.Name, f.found); p.Off == "" && err != nil {
		p.Off, p.Broken = err.Error(), true
	}
	f.found = append(f.found, p)
}

func (f *finder) addAll(source, parent string) (some bool) {
	entries, _ := os.ReadDir(parent) // most set-ups have no such folder
	for _, entry := range entries {
		dir := filepath.Join(parent, entry.Name())
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			f.add(source, dir)
			some = true
		}
	}
	return some
}

func has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

func whyOff(settings config.Plugins, name string, earlier []Plugin) string {
	named := func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), name) }
	switch entry, ok := settings.Entries[strings.ToLower(name)]; {
	case !settings.Enabled:
		return "plugins.enabled is false"
	case slices.ContainsFunc(settings.Deny, named):
		return "plugins.deny names it"
	case len(settings.Allow) > 0 && !slices.ContainsFunc(settings.Allow, named):
		return "plugins.allow does not name it"
	case ok && !entry.Enabled:
		return "plugins.entries." + name + ".enabled is false"
	}
	if i := slices.IndexFunc(earlier, func(p Plugin) bool { return p.Off == "" && p.Name == name }); i >= 0 {
		return earlier[i].Dir + " has the same name"
	}
	return ""
}

// Set is the plugins of one run.
type Set struct {
	host *Host
	cfg  *config.Config
	// Loaded lists the plugins in use, in order.
	Loaded   []Plugin
	problems []string
}

// Load reads the manifests as they are now, and starts nothing.
func (h *Host) Load(cfg *config.Config, workspace string) *Set {
	s := &Set{host: h, cfg: cfg}
	for _, p := range Find(cfg, workspace) {
		if p.Off == "" {
			s.Loaded = append(s.Loaded, p)
		} else if p.Broken {
			s.problems = append(s.problems, fmt.Sprintf("The plugin in %s was not loaded: %s", p.Dir, p.Off))
		}
	}
	return s
}

// WithSkills returns cfg with the plugins' skills among the extra folders.
func (s *Set) WithSkills(cfg *config.Config) *config.Config {
	var dirs []string
	for _, p := range s.Loaded {
		for _, dir := range p.Skills {
			dirs = append(dirs, filepath.Join(p.Dir, dir))
		}
	}
	if dirs == nil {
		return cfg
	}
	wider := *cfg
	wider.Skills.Load.ExtraDirs = slices.Concat(cfg.Skills.Load.ExtraDirs, dirs)
	return &wider
}

// Agents returns the plugins' harnesses. A harness whose list of models does not match model gets no priority.
func (s *Set) Agents(model string) (agents []acp.Agent) {
	for _, p := range s.Loaded {
		if p.Harness == nil {
			continue
		}
		// The harness runs in the workspace, so paths to the plugin's own files are made absolute.
		command := slices.Clone(p.Harness.Command)
		for i, word := range command {
			if _, err := os.Stat(filepath.Join(p.Dir, word)); strings.HasPrefix(word, "./") && !errors.Is(err, fs.ErrNotExist) {
				command[i] = filepath.Join(p.Dir, word)
			}
		}
		agent := acp.Agent{Name: p.Name, ACPAgent: config.ACPAgent{Command: command[0], Args: command[1:], Env: s.cfg.Plugins.Entries[p.Name].Env}}
		if len(p.Harness.Models) == 0 || matches(p.Harness.Models, model) {
			agent.Priority = p.Harness.Priority
		}
		agents = append(agents, agent)
	}
	return agents
}
