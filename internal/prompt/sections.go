package prompt

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"chela/internal/work"
)

//go:embed sections/*.md
var files embed.FS

// section is one of the base sections. Its text is empty where it does not apply.
type section struct {
	name   string
	alsoIn []work.PromptMode // beside the full prompt
	text   func(Facts) string
}

func sections() []section {
	minimal := []work.PromptMode{work.MinimalPrompt}
	when := func(name string, applies func(Facts) bool) section {
		return section{name: name, text: func(f Facts) string { return proseIf(applies(f), name) }}
	}
	return []section{
		{"identity", []work.PromptMode{work.MinimalPrompt, work.NoPrompt}, func(Facts) string { return prose("identity") }},
		{"tooling", minimal, func(f Facts) string { return proseIf(len(f.Tools) > 0, "tooling") }},
		when("tool-call-style", func(f Facts) bool { return len(f.Tools) > 0 }),
		when("safety", func(Facts) bool { return true }),
		when("cli", func(f Facts) bool { return f.Owner }),
		{"memory", nil, memory},
		when("self-update", func(f Facts) bool { return f.Owner && f.has("gateway") }),
		{"workspace", minimal, workspaceAndDocs},
		{"sandbox", nil, sandbox},
		{"user", nil, user},
		when("reply-tags", func(f Facts) bool { return len(f.Channels) > 0 }),
		when("reasoning-tags", func(f Facts) bool { return f.ReasoningTags }),
		when("messaging", func(f Facts) bool { return f.has("message") }),
		when("silent-replies", func(f Facts) bool { return f.Group || len(f.Channels) > 0 || f.Heartbeats }),
		when("heartbeats", func(f Facts) bool { return f.Heartbeats }),
		{"runtime", minimal, runtime},
	}
}

func (f Facts) has(tools ...string) bool {
	return slices.ContainsFunc(tools, func(name string) bool { return slices.Contains(f.Tools, name) })
}

func (f Facts) worksOnFiles() bool { return f.has("read", "write", "edit", "exec", "glob", "grep") }

func memory(f Facts) string {
	if !f.has("memory_search") {
		return ""
	}
	return sentences(prose("memory"), proseIf(f.Owner && !f.Group && f.has("write"), "memory-notes"))
}

func workspaceAndDocs(f Facts) string {
	if !f.worksOnFiles() {
		return ""
	}
	text := "## Workspace\n\nYour working folder is " + f.Workspace + ". Relative paths start there."
	if f.Mode == work.FullPrompt && f.has("read") && slices.ContainsFunc(f.Skills, func(s Skill) bool { return strings.HasPrefix(s.Name, "chela") }) {
		text += " For questions about chela itself, read its manual, which is among the skills."
	}
	return text
}

func sandbox(f Facts) string {
	if f.Sandbox == "" || !f.worksOnFiles() {
		return ""
	}
	return "## Sandbox\n\n" + f.Sandbox
}

func user(f Facts) string {
	return sentences("## User\n\nThe user's time zone is "+f.TimeZone+". Each of their messages begins with the time at which it was sent.",
		proseIf(f.Group, "group"), proseIf(!f.Owner && !f.Group, "guest"))
}

func runtime(f Facts) string {
	text := "## Runtime\n\nModel: " + f.Model + "."
	if f.worksOnFiles() {
		text += fmt.Sprintf(" Host: %s. OS: %s. Shell: %s.", f.Host, f.OS, f.Shell)
	}
	for _, c := range f.Channels {
		text += fmt.Sprintf("\nChannel %s: %s.", c.Name, strings.Join(c.Capabilities, ", "))
	}
	return text
}

func (p Prompt) withSkills(f Facts) Prompt {
	if len(f.Skills)+f.MoreSkills == 0 || !f.has("read") {
		return p
	}
	p = p.with(SectionPart, "skills", prose("skills")+"\n\n<available_skills>")
	for _, s := range f.Skills {
		p = append(p, Part{Kind: SkillPart, Name: s.Name, Text: "\n" + s.XML})
	}
	end := Part{Kind: SectionPart, Name: "skills", Text: "\n</available_skills>"}
	if f.MoreSkills > 0 {
		end.Cut = fmt.Sprintf("%d skills are past the prompt's budget (skills.limits), and are found by search instead.", f.MoreSkills)
		if f.has("skill_search") {
			end.Text += fmt.Sprintf("\n%d more are not listed. If none above fits, try skill_search.", f.MoreSkills)
		}
	}
	return append(p, end)
}

func prose(name string) string {
	data, _ := files.ReadFile("sections/" + name + ".md") // embedded
	return strings.TrimSpace(string(data))
}

func proseIf(applies bool, name string) string {
	if !applies {
		return ""
	}
	return prose(name)
}

func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}
