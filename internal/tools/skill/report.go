package skill

import "chela/internal/config"

// Report is an agent's skills, usable or not, and the files that did not load.
type Report struct {
	Agent     string        `json:"agent"`
	Workspace string        `json:"workspace"`
	Skills    []ReportEntry `json:"skills"`
	Problems  []Problem     `json:"problems"`
}

// ReportEntry is a skill and how the agent comes by it.
type ReportEntry struct {
	Skill
	InPrompt bool   `json:"inPrompt"`
	Command  string `json:"command,omitempty"`
	Status   string `json:"status"` // in a few words
}

// Report loads the skills by the same call as a run does.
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
