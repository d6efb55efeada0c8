package excerpt

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"chela/internal/base/texts"
)

// Pages are page numbers from 1, in rising order.
type Pages []int

// SelectPages returns the selected pages of a document that has count of them. noun is "page" or "slide".
func (s Selection) SelectPages(count int, noun string) (Pages, error) {
	if s.Sheet != "" || s.Range != "" {
		return nil, errors.New("sheet and range are for workbooks; use pages")
	}
	chosen := make([]bool, count+1)
	spelling := strings.NewReplacer(" ", "", "–", "-", "，", ",")
	for part := range strings.SplitSeq(cmp.Or(strings.Trim(spelling.Replace(s.Pages), ","), "1-"), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.Atoi(cmp.Or(from, "1"))
		last, err2 := strconv.Atoi(cmp.Or(to, strconv.Itoa(max(count, first))))
		switch {
		case err1 != nil || err2 != nil || part == "" || first < 1 || last < first:
			return nil, fmt.Errorf("pages is %q; write it like 3, 2-5 or 1,7-, counting from 1", texts.Line(s.Pages, 40))
		case first > count && s.Pages != "":
			return nil, fmt.Errorf("there is no %s %d; it has %s", noun, first, texts.Count(count, noun))
		}
		for n := first; n <= min(last, count); n++ {
			chosen[n] = true
		}
	}
	var pages Pages
	for n, is := range chosen {
		if is {
			pages = append(pages, n)
		}
	}
	return pages, nil
}

// Resume returns the arguments that read these pages, starting at a line of the first, counted from 0.
func (p Pages) Resume(line int) string {
	var runs []string
	for i := 0; i < len(p); i++ {
		first := p[i]
		for i+1 < len(p) && p[i+1] == p[i]+1 {
			i++
		}
		if run := strconv.Itoa(first); p[i] == first {
			runs = append(runs, run)
		} else {
			runs = append(runs, run+"-"+strconv.Itoa(p[i]))
		}
	}
	next := fmt.Sprintf("pages=%q", strings.Join(runs, ","))
	if line > 0 {
		next += fmt.Sprintf(" offset=%d", line+1)
	}
	return next
}
