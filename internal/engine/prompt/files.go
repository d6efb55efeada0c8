package prompt

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"chela/internal/host/workspace"
)

func (p Prompt) withFiles(f Facts) Prompt {
	if len(f.Files) == 0 {
		return p
	}
	return p.with(SectionPart, "project-context", prose("project-context")).withFileTexts(f, "## ")
}

func (p Prompt) withFileTexts(f Facts, heading string) Prompt {
	for i, budget := range budgets(f) {
		file := f.Files[i]
		text, cut := fit(f, file, budget)
		p = p.with(FilePart, file.Name, heading+file.Name+"\n\n"+text)
		p[len(p)-1].Cut = cut
	}
	return p
}

// budgets shares the total out so that one large file cannot starve the others: the small ones
// get all that they need, and the large ones equal parts of the rest.
func budgets(f Facts) []int {
	wants, order := make([]int, len(f.Files)), make([]int, len(f.Files))
	for i, file := range f.Files {
		wants[i], order[i] = min(utf8.RuneCountInString(file.Text), f.FileChars), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return wants[a] - wants[b] })
	left := f.TotalChars
	for done, i := range order {
		wants[i] = min(wants[i], left/(len(order)-done))
		left -= wants[i]
	}
	return wants
}

// fit keeps a file's start, where the rules usually are, and its end, where the newest notes are.
func fit(f Facts, file workspace.File, budget int) (text, cut string) {
	size := utf8.RuneCountInString(file.Text)
	if size <= budget {
		return file.Text, ""
	}
	runes, head := []rune(file.Text), budget*3/4
	amount := fmt.Sprintf("%d of its %d characters", size-budget, size)
	if file.Unread > 0 {
		head, amount = budget, fmt.Sprintf("all but the first %d characters", budget)
	}
	note := file.Name + " was cut here: " + amount + " are left out."
	if f.has("read") {
		note += " Read the file if you need them."
	}
	text = fmt.Sprintf("%s\n\n[%s]\n\n%s", string(runes[:head]), note, string(runes[size-(budget-head):]))
	remedy := "raise agents.defaults.bootstrapMaxChars and bootstrapTotalMaxChars"
	if f.tight {
		remedy = fmt.Sprintf("give the model a larger window than %d tokens", f.Window)
	}
	return text, fmt.Sprintf("%s was cut to fit the prompt: %s are left out. Shorten it, or %s.", file.Name, amount, remedy)
}
