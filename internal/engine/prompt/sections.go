package prompt

import (
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/core/tool"
	"chela/internal/tools/toolcatalog"
)

//go:embed sections/*.md
var files embed.FS

// section is one of the base sections. Its text is empty where it does not apply.
type section struct {
	name string
	text func(Facts) string
}

func sections() []section {
	when := func(name string, applies func(Facts) bool) section {
		return section{name, func(f Facts) string { return proseIf(applies(f), name) }}
	}
	return []section{
		when("identity", func(Facts) bool { return true }),
		when("tooling", func(f Facts) bool { return len(f.Tools) > 0 }),
		when("tool-call-style", func(f Facts) bool { return len(f.Tools) > 0 && !f.brief }),
		{"safety", func(Facts) string { return headed("Safety", prose("safety")) }},
		when("cli", func(f Facts) bool { return f.Owner && !f.brief && !f.Routine }),
		{"memory", memory},
		when("self-update", func(f Facts) bool { return f.Private && f.lists("gateway") }),
		{"workspace", func(f Facts) string { return headed("Workspace", workingFolder(f), manual(f)) }},
		{"sandbox", func(f Facts) string { return headed("Sandbox", sandbox(f)) }},
		{"user", user},
		when("reply-tags", func(f Facts) bool { return len(f.Channels) > 0 }),
		when("reasoning-tags", func(f Facts) bool { return f.ReasoningTags }),
		when("messaging", func(f Facts) bool { return f.lists("message") }),
		when("silent-replies", func(f Facts) bool { return (f.Group || len(f.Channels) > 0) && !f.Routine }),
		when("heartbeats", func(f Facts) bool { return f.Heartbeats }),
		{"runtime", func(f Facts) string { return headed("Runtime", runtime(f)) }},
	}
}

// minimal is a sub-agent's prompt. It has three sections, which also carry the rules that hold for
// every run: safety in the first, the workspace's own in the second, and the sandbox's in the third.
func minimal(f Facts) (p Prompt) {
	tooling := headed("Safety", prose("safety"), audience(f))
	if len(f.Tools) > 0 {
		tooling = sentences(prose("tooling"), prose("safety"), audience(f))
	}
	p = p.with(SectionPart, "identity", prose("identity")).with(SectionPart, "tooling", tooling)
	p = p.with(SectionPart, "workspace", headed("Workspace", workingFolder(f), proseIf(len(f.Files) > 0, "working-rules")))
	return p.withFileTexts(f, "### ").with(SectionPart, "runtime", headed("Runtime", sandbox(f), runtime(f)))
}

func (f Facts) has(name string) bool { return slices.Contains(f.Tools, name) }

func (f Facts) lists(name string) bool { return f.has(name) && !slices.Contains(f.OnDemand, name) }

// worksOnFiles reports whether the run has a file tool or can run commands.
func (f Facts) worksOnFiles() bool {
	return f.has("exec") || slices.ContainsFunc(f.Tools, func(name string) bool { return toolcatalog.All().Find(name).Group == tool.GroupFS })
}

// memory returns the section on notes. Only a private run gets it, because a search finds no notes in any other run.
func memory(f Facts) string {
	if !f.Private || !f.has("memory_search") {
		return ""
	}
	return sentences(prose("memory"), withHome(f, proseIf(f.has("write") && !f.Scratch, "memory-notes")))
}

// withHome replaces {home} with what goes before the name of one of the agent's own files.
func withHome(f Facts, text string) string {
	if f.HomeWorkspace == "" {
		return strings.ReplaceAll(text, "{home}", "")
	}
	return strings.ReplaceAll(text, "{home}", f.HomeWorkspace+string(filepath.Separator))
}

func workingFolder(f Facts) string {
	switch {
	case !f.worksOnFiles():
		return ""
	case !f.Private:
		return "Relative paths start in your working folder."
	}
	return sentences("Your working folder is "+f.Workspace+". Relative paths start there.",
		withHome(f, proseIf(f.HomeWorkspace != "" && !f.Scratch, "home-workspace")))
}

func manual(f Facts) string {
	return proseIf(f.has("read") && slices.ContainsFunc(f.Skills, func(s Skill) bool { return s.Name == "chela-manual" }), "manual")
}

func sandbox(f Facts) string {
	if f.Sandbox == "" || !f.worksOnFiles() {
		return ""
	}
	text := sentences(f.Sandbox, prose("blocked"))
	if f.MayElevate && f.has("exec") {
		text = sentences(f.Sandbox, prose("elevate"))
	}
	if f.Secrets != "" && f.has("exec") {
		text = sentences(text, prose("secrets"), f.Secrets+".")
	}
	return text
}

func user(f Facts) string {
	whose := "The owner's"
	if f.Private {
		whose = "The user's"
	}
	return headed("User", whose+" time zone is "+f.TimeZone+". Each message begins with the time at which it was sent.", audience(f))
}

// audience says who else will read the replies.
func audience(f Facts) string {
	switch {
	case f.Private:
		return ""
	case f.Group:
		return prose("group")
	case f.Owner:
		return prose("public")
	}
	return prose("guest")
}

func runtime(f Facts) string {
	text := "Model: " + f.Model + "."
	if f.worksOnFiles() && f.Private {
		text += " Host: " + f.Host + "."
	}
	if f.worksOnFiles() {
		text += fmt.Sprintf(" OS: %s. Shell: %s.", f.OS, f.Shell)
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
	if len(f.Skills) == 0 {
		note := fmt.Sprintf("None of the %d skills is listed, for lack of room.", f.MoreSkills)
		if f.has("skill_search") {
			p = p.with(SectionPart, "skills", prose("skills-unlisted"))
		}
		return append(p, Part{Kind: SectionPart, Name: "skills", LeftOut: note})
	}
	p = p.with(SectionPart, "skills", prose("skills")+"\n\n<available_skills>")
	for _, s := range f.Skills {
		p = append(p, Part{Kind: SkillPart, Name: s.Name, Text: "\n" + s.XML})
	}
	end := Part{Kind: SectionPart, Name: "skills", Text: "\n</available_skills>"}
	if f.MoreSkills > 0 {
		end.Cut = fmt.Sprintf("%d skills are past the prompt's budget (skills.limits, or the model's window), and are found by search instead.", f.MoreSkills)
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

// headed puts a heading over the sentences, if there are any.
func headed(title string, parts ...string) string {
	text := sentences(parts...)
	if text == "" {
		return ""
	}
	return "## " + title + "\n\n" + text
}
