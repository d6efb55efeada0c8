// Package skill finds SKILL.md folders, decides which an agent can use, and offers them to the
// prompt, to commands and to the user.
package skill

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"chela/internal/base/rank"
	"chela/internal/config"
)

// Source says where a skill was found.
type Source string

// The sources, from the highest precedence to the lowest.
const (
	SourceWorkspace Source = "workspace"
	SourceProject   Source = "project"
	SourcePersonal  Source = "personal"
	SourceManaged   Source = "managed"
	SourceBundled   Source = "bundled"
	SourceExtra     Source = "extra"
)

// inWorkspace reports whether the agent itself, or a repository that it works in, may have written
// the skill. Such a skill must not be able to widen what the agent can reach.
func (s Source) inWorkspace() bool { return s == SourceWorkspace || s == SourceProject }

// Manifest is what a skill's front matter says.
type Manifest struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Homepage    string `json:"homepage,omitempty"`
	Emoji       string `json:"emoji,omitempty"`
	// Key names the skill in skills.entries.
	Key        string `json:"skillKey"`
	PrimaryEnv string `json:"primaryEnv,omitempty"`

	UserInvocable  bool `json:"userInvocable"`
	ModelInvocable bool `json:"modelInvocable"`
	// Tool is what the skill's command calls in place of the model.
	Tool string `json:"commandTool,omitempty"`

	Requires Requirements `json:"requires"`
	// Installers are ways to get the programs that it needs. They are shown, never run.
	Installers []string `json:"install,omitempty"`
}

// Requirements are the conditions that must hold for a skill to be used.
type Requirements struct {
	OS      []string `json:"os,omitempty"`
	Bins    []string `json:"bins,omitempty"`
	AnyBins []string `json:"anyBins,omitempty"`
	Env     []string `json:"env,omitempty"`
	Config  []string `json:"config,omitempty"`
	Tools   []string `json:"tools,omitempty"`
	// Always makes the skill eligible even if a requirement other than OS is not met.
	Always bool `json:"always,omitempty"`
}

// Skill is a skill as one agent sees it.
type Skill struct {
	*Manifest
	Source   Source `json:"source"`
	Path     string `json:"path"` // of its SKILL.md
	Eligible bool   `json:"eligible"`
	// Reasons say why it is not eligible.
	Reasons []Reason `json:"reasons,omitempty"`
	// Warnings say why it may fail although it is eligible.
	Warnings []Reason `json:"doubts,omitempty"`
	// ShadowedBy is the path of the skill that took its name.
	ShadowedBy string `json:"shadowedBy,omitempty"`

	atHome bool // it is in the agent's home workspace, and not in someone else's repository

	file     string // the real path of the SKILL.md, which differs from Path if that is a link
	readable bool   // confined tools may read its folder
}

// Reason is one thing that keeps a skill from use.
type Reason struct {
	// Kind is shadowed, disabled, allowBundled, agent, os, bins, anyBins, env, config or tools.
	Kind string `json:"kind"`
	Text string `json:"text"`
	Fix  string `json:"fix,omitempty"`
}

// Problem is a file or folder that did not load, or not all of it.
type Problem struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Set is the skills of one run. It never changes, and may be shared.
type Set struct {
	cfg      *config.Config
	limits   config.SkillLimits
	entries  map[string]string // the keys of skills.entries, by their lower case
	skills   []Skill           // by precedence, then by path
	problems []Problem

	passed       []string          // by tools.exec.passEnv
	ownWorkspace string            // the agent's home workspace
	accepted     func() []string   // the variables that skills in the workspace may ask for
	commandEnv   func() config.Env // the variables that commands get without any skill

	listing  func() listing
	commands func() []Command
	index    func() *rank.Index
}

func newSet(cfg *config.Config, agent config.Agent) *Set {
	s := &Set{cfg: cfg, limits: cfg.SkillLimits(agent), entries: map[string]string{}}
	for key := range cfg.Skills.Entries {
		lower := strings.ToLower(key)
		s.entries[lower] = max(s.entries[lower], key)
	}
	s.listing, s.commands, s.index = sync.OnceValue(s.list), sync.OnceValue(s.nameCommands), sync.OnceValue(s.newIndex)
	s.passed = cfg.PassedEnv(agent)
	s.accepted = sync.OnceValue(s.readAccepted)
	s.commandEnv = sync.OnceValue(func() config.Env {
		env := config.EnvFrom(cfg.CommandEnv(nil))
		maps.DeleteFunc(env, s.isOwnKey)
		maps.Copy(env, config.EnvFrom(s.passed))
		return env
	})
	return s
}

// All returns every skill that was found, sorted by name. A shadowed skill comes after the skill that shadows it.
func (s *Set) All() []Skill {
	all := slices.Clone(s.skills)
	slices.SortStableFunc(all, func(a, b Skill) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return all
}

// Problems returns what could not be loaded or used.
func (s *Set) Problems() []Problem { return slices.Clone(s.problems) }

// eligible yields the skills that can be used, by precedence.
func (s *Set) eligible(yield func(*Skill) bool) {
	for i := range s.skills {
		if s.skills[i].Eligible && !yield(&s.skills[i]) {
			return
		}
	}
}

// entry returns a skill's settings.
func (s *Set) entry(skill *Skill) config.SkillEntry {
	if entry, ok := s.cfg.Skills.Entries[skill.Key]; ok {
		return entry
	}
	if key, ok := s.entries[strings.ToLower(skill.Key)]; ok {
		return s.cfg.Skills.Entries[key]
	}
	return config.SkillEntry{Enabled: true}
}

func containsFold(list []string, word string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(strings.TrimSpace(item), word) })
}
