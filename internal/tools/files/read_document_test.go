package files

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func (r *rig) putDocument(name string) {
	r.put(name, check.ReadFile(r, "../../core/document/testdata/"+name))
}

func TestADocumentIsReadBySheetOrRange(t *testing.T) {
	r := newRig(t)
	r.putDocument("openpyxl.xlsx")
	got := r.ok("read", args{"path": "openpyxl.xlsx", "range": "A3:C3"})
	check.Contains(t, got, "| 3 | 电费 | 2026年3月15日 | ¥1,234.50 |\n")
	check.Omits(t, got, "Refund")
	check.Contains(t, r.ok("read", args{"path": "openpyxl.xlsx", "sheet": "rates"}), "| 2 | 1428 |")
	r.fails("read", args{"path": "openpyxl.xlsx", "sheet": "April"}, `no sheet "April". Its sheets are "三月 costs", "Rates" (hidden)`)
}

func TestFollowingTheNotesReadsEachLineOnce(t *testing.T) {
	argument := regexp.MustCompile(`(\w+)=("[^"]*"|\d+)`)
	for name, last := range map[string]string{"libreoffice.docx": "Keep this copy", "python-pptx.pptx": "15%", "xlsxwriter.xlsx": "Approved"} {
		r := newRig(t)
		r.putDocument(name)
		var seen []string
		for next := (args{}); next != nil; {
			next["path"], next["limit"] = name, 3
			text, note, more := strings.Cut(r.ok("read", next), "[There is more.")
			if seen, next = append(seen, text), nil; more && len(seen) < 20 {
				next = args{}
			}
			for _, m := range argument.FindAllStringSubmatch(note, -1) {
				if next[m[1]] = strings.Trim(m[2], `"`); m[1] == "offset" {
					next[m[1]], _ = strconv.Atoi(m[2])
				}
			}
		}
		all := strings.Join(seen, "")
		check.Equal(t, len(seen) > 1 && strings.Count(all, last) == 1, true, all)
		for _, word := range regexp.MustCompile(`\p{Han}+|\d\d:\d\d|[A-Z][a-z]+ [a-z]+`).FindAllString(r.ok("read", args{"path": name}), -1) {
			check.Contains(t, all, word)
		}
	}
}
