package skill

import "chela/internal/config"

// Report is an agent's skills, usable or not, and the files that did not load.
type Report struct {
	Agent     string        `json:"agent"`
	Workspace string        `json:"workspace"`
	Skills    []ReportEntry `json:"skills"`
	Problems  []Problem     `json:"problems"`
}

// ReportEntry is a skill together with the ways in which the agent can use it.
type ReportEntry struct {
	Skill
	InPrompt bool   `json:"inPrompt"`
	Command  string `json:"command,omitempty"`
	Status   string `json:"status"` // in a few words
}

// Report describes an agent's skills. It loads them in the same way as a run does.
func (l *Library) Report(cfg *config.Config, agent config.Agent, workspace string) Report {
	set := l.Load(cfg, agent, workspace)
	listed, commands := map[string]bool{}, map[string]string{}
	entries, _ := set.Listing()
	for _, entry := range entries {
		listed[entry.Name] = true
	}
	for _, command := range set.Commands() {
		commands[command.Skill] = "/" + command.Name
	}
	report := Report{agent.ID, workspace, []ReportEntry{}, append([]Problem{}, set.Problems()...)}
	for _, skill := range set.All() {
		s := ReportEntry{Skill: skill}
		if s.Eligible {
			s.InPrompt, s.Command = listed[s.Name], commands[s.Name]
		}
		s.Status = s.status()
		report.Skills = append(report.Skills, s)
	}
	return report
}

func (s ReportEntry) status() string {
	switch {
	case s.Eligible && len(s.Warnings) > 0:
		return "offered, may fail"
	case s.InPrompt:
		return "ready"
	case s.Eligible && s.ModelInvocable:
		return "ready, by search"
	case s.Command != "":
		return "ready, by command"
	case s.Eligible:
		return "hidden"
	case s.ShadowedBy != "":
		return "shadowed"
	}
	return "not eligible"
}

// Problems returns what is wrong with an agent's skills. Unlike Load it writes nothing, because it skips the bundled
// skills.
func Problems(cfg *config.Config, agent config.Agent) []Problem {
	l := NewLibrary()
	l.bundle = func() (bundle, error) { return bundle{}, nil }
	return l.Load(cfg, agent, agent.Workspace).Problems()
}
