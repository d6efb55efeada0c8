package files

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"chela/internal/base/texts"
)

const (
	beginPatch = "*** Begin Patch"
	endPatch   = "*** End Patch"
	addFile    = "*** Add File:"
	deleteFile = "*** Delete File:"
	updateFile = "*** Update File:"
	moveTo     = "*** Move to:"
	endOfFile  = "*** End of File"

	maxPatchFiles = 500
)

// filePatch is one section of a patch.
type filePatch struct {
	action       string // addFile, deleteFile or updateFile
	path, moveTo string
	content      []string // the lines of an added file
	hunks        []hunk
}

// hunk is a change to one place in a file.
type hunk struct {
	anchors []string // lines that come before the place, such as a function's first
	lines   []string // each starts with a space, - or +
	atEnd   bool
}

// parsePatch reads a patch in the format that OpenAI's models write. It allows the code fence or the shell's here-document
// that they sometimes put around it.
func parsePatch(input string) (sections []filePatch, err error) {
	lines := strings.Split(strings.TrimSpace(toLF(strings.TrimPrefix(input, "\uFEFF"))), "\n")
	first, last := 0, len(lines)-1
	if last > 1 && (strings.HasPrefix(lines[0], "```") || strings.Contains(lines[0], "<<")) {
		first, last = 1, last-1
	}
	if strings.TrimSpace(lines[first]) != beginPatch {
		return nil, errors.New("the first line must be " + beginPatch)
	} else if strings.TrimSpace(lines[last]) != endPatch {
		return nil, errors.New("the last line must be " + endPatch + "; the patch may have been cut off")
	}
	for last > first+1 && lines[last-1] == "" {
		last--
	}
	for i := first + 1; i < last; i++ {
		if sections, err = parseLine(sections, lines[i]); err != nil {
			return nil, fmt.Errorf("line %d of the patch, %q: %w", i+1, texts.Line(lines[i], 60), err)
		}
	}
	for i := range sections {
		if err := sections[i].finish(); err != nil {
			return nil, fmt.Errorf("%s: %w", sections[i].path, err)
		}
	}
	if len(sections) == 0 || len(sections) > maxPatchFiles {
		return nil, fmt.Errorf("a patch must have between 1 and %d files", maxPatchFiles)
	}
	return sections, nil
}

func parseLine(sections []filePatch, line string) ([]filePatch, error) {
	for _, action := range []string{addFile, deleteFile, updateFile} {
		if path, ok := strings.CutPrefix(line, action); ok {
			if path = strings.TrimSpace(path); path == "" {
				return nil, errors.New("the path is missing")
			}
			return append(sections, filePatch{action: action, path: path}), nil
		}
	}
	var s *filePatch
	if len(sections) > 0 {
		s = &sections[len(sections)-1]
	}
	switch {
	case s != nil && s.action == updateFile:
		return sections, s.addToUpdate(line)
	case s != nil && s.action == addFile && (line == "" || line[0] == '+'):
		s.content = append(s.content, line)
	case s != nil && s.action == addFile && line != endOfFile:
		return nil, errors.New("each line of a new file must start with +")
	case strings.TrimSpace(line) != "" && line != endOfFile:
		return nil, fmt.Errorf("expected %s, %s or %s and a path", addFile, updateFile, deleteFile)
	}
	return sections, nil
}

// lineNumbers matches the start of a unified diff's hunk, which models sometimes write. The numbers are not used.
var lineNumbers = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*-\d+(,\d+)? \+\d+(,\d+)? @@.*`) })

func (s *filePatch) addToUpdate(line string) error {
	if target, ok := strings.CutPrefix(line, moveTo); ok {
		if target = strings.TrimSpace(target); target == "" || s.moveTo != "" || len(s.hunks) > 0 {
			return errors.New("it needs a path, and must come right after " + updateFile + " PATH")
		}
		s.moveTo = target
		return nil
	}
	anchor, starts := strings.CutPrefix(line, "@@")
	if n := len(s.hunks); n == 0 || starts && len(s.hunks[n-1].lines) > 0 {
		if line == "" {
			return nil
		}
		s.hunks = append(s.hunks, hunk{})
	}
	switch h := &s.hunks[len(s.hunks)-1]; {
	case starts:
		if anchor = strings.TrimSpace(strings.TrimSuffix(lineNumbers().ReplaceAllString(anchor, ""), "@@")); anchor != "" {
			h.anchors = append(h.anchors, anchor)
		}
	case strings.TrimRight(line, " \t") == endOfFile:
		h.atEnd = true
	case line == `\ No newline at end of file`, line == "" && h.atEnd:
	case h.atEnd:
		return errors.New("a hunk ends with " + endOfFile + "; start another with @@")
	case line == "" || strings.ContainsRune(" -+", rune(line[0])):
		h.lines = append(h.lines, line)
	default:
		return errors.New("each line of a hunk must start with a space, - or +")
	}
	return nil
}

// finish gives empty lines their meaning. Inside a hunk or a new file they are blank lines that lack their first
// character, and at the end they only separate it from what follows.
func (s *filePatch) finish() error {
	complete := func(lines []string, start string) []string {
		for len(lines) > 0 && lines[len(lines)-1] == "" {
			lines = lines[:len(lines)-1]
		}
		for i, line := range lines {
			if line == "" {
				lines[i] = start
			}
		}
		return lines
	}
	s.content = complete(s.content, "+")
	if n := len(s.hunks); n > 0 && len(s.hunks[n-1].lines)+len(s.hunks[n-1].anchors) == 0 { // a closing @@
		s.hunks = s.hunks[:n-1]
	}
	for i := range s.hunks {
		if s.hunks[i].lines = complete(s.hunks[i].lines, " "); len(s.hunks[i].lines) == 0 {
			return fmt.Errorf("hunk %d has no lines", i+1)
		}
	}
	if s.action == updateFile && len(s.hunks) == 0 && s.moveTo == "" {
		return errors.New("the update has no hunk")
	}
	return nil
}
