package files

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func edits(pairs ...string) args {
	var list []args
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, args{"oldText": pair[0], "newText": pair[1]})
	}
	return args{"path": "f", "edits": list}
}

func TestEditChangesOnlyWhatWasAsked(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		before string
		edits  args
		after  string
	}{
		{"\ufeff[a]\r\nx=1\r\ny=2\r\n", edits("x=1\ny=2", "x=3\ny=4"), "\ufeff[a]\r\nx=3\r\ny=4\r\n"},
		{"a\r\nb\nc\r\nd", edits("a\nb\nc\nd", "A\nnew\nb\nc\nD"), "A\r\nnew\r\nb\nc\r\nD"},
		{"a\r\nb", edits("b", "b\nc"), "a\r\nb\r\nc"},
		{"a\nb\n", edits("a\r\nb", "c\r\nd"), "c\nd\n"},
		{"one two", edits("two", "one", "one", "two"), "two one"},
		{"汉字汉字 “x”  \n", edits("x", "$1"), "汉字汉字 “$1”  \n"},
		{"", edits("", "first"), "first"},
		{"a a a", args{"path": "f", "old_string": "a", "new_string": "aa", "replace_all": true}, "aa aa aa"},
	} {
		r.put("f", c.before)
		r.ok("edit", c.edits)
		check.Equal(r, r.get("f"), c.after)
	}
}

func TestEditMissChangesNothingAndHelps(t *testing.T) {
	r := newRig(t)
	const text = "func main() {\r\n\tprint(\"aaa\")\r\n\treturn total\r\n}\r\n"
	r.put("f", text)
	for want, a := range map[string]args{
		"only in spaces":   edits("    print(“aaa”)\n    return total", "x"),
		"starts at line 3": edits("return totals + 1", "x"),
		"edits[1].oldText": edits("main", "x", "zebra", "y"),
		"more than once":   edits("aa", "b"),
		"at lines 1, 2":    edits("(", "["),
		"overlap":          edits("func main", "x", "main()", "y"),
		"earlier edit":     edits("main", "zebra", "zebra", "y"),
		"is empty":         edits("", "x"),
		"the same":         edits("main", "main"),
		"already at":       edits("zebra", "return total"),
	} {
		r.fails("edit", a, want)
		check.Equal(r, r.get("f"), text)
	}
}

func TestCallsThatWouldTakeMinutesAreRefused(t *testing.T) {
	r := newRig(t)
	r.put("f", strings.Repeat("a", 2<<20))
	r.fails("edit", edits(slices.Repeat([]string{"a", "b"}, 2100)...), "at most 2047 edits")
	r.fails("glob", args{"pattern": strings.Repeat("{f,f}", 10)}, "1000 combinations")
	r.ok("glob", args{"pattern": strings.Repeat("{f,f}", 9)})
}

// The expected file is built from lines and their ends, with no use of the code under test.
func TestEditKeepsEveryOtherByte(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	words := []string{"alpha ", "\tbeta", "你好", "世界  ", "$1\\"}
	for round := range 3000 {
		e := encodings()[random.IntN(len(encodings()))]
		var before, after strings.Builder
		var list []edit
		for block := range 1 + random.IntN(6) {
			var old, text strings.Builder
			change := block == 0 || random.IntN(2) == 0
			for line := range 1 + random.IntN(3) {
				was := fmt.Sprintf("<line %d.%d>%s", block, line, words[random.IntN(len(words))])
				now, end := was, []string{"\n", "\r\n"}[random.IntN(2)]
				if change && (line == 0 || random.IntN(2) == 0) {
					now = words[random.IntN(len(words))] + was[random.IntN(8):] + "!"
				}
				fmt.Fprint(&before, was, end)
				fmt.Fprint(&after, now, end)
				fmt.Fprintln(&old, was)
				fmt.Fprintln(&text, now)
			}
			if change {
				list = slices.Insert(list, random.IntN(len(list)+1), edit{OldText: old.String(), NewText: text.String()})
			}
		}
		named, _ := namedFormat(e.label)
		got, _, err := rewrite(t.Context(), named, []byte(encoded(e, "你好世界 the title\n"+before.String())), list)
		if want := encoded(e, "你好世界 the title\n"+after.String()); err != nil || string(got) != want {
			t.Fatalf("round %d, %v: %v\n got %q\nwant %q", round, e, err, got, want)
		}
	}
}

func FuzzEdit(f *testing.F) {
	f.Add([]byte("a\r\nb\nc"), "a\nb", "x\ny\nz")
	f.Add([]byte("\xff\xfea\x00\r\x00\n\x00"), "a", "汉")
	f.Fuzz(func(t *testing.T, data []byte, old, text string) {
		old, text = strings.ToValidUTF8(old, "?"), strings.ToValidUTF8(text, "?")
		got, _, err := rewrite(t.Context(), format{}, data, []edit{{OldText: old, NewText: text}})
		form := format{}.detect(data)
		before := toLF(form.lossy(data))
		if err != nil || strings.Contains(before+toLF(text), "\r") {
			return
		}
		check.Equal(t, toLF(form.lossy(got)), strings.Replace(before, toLF(old), toLF(text), 1), before)
	})
}

func BenchmarkEdit1MB(b *testing.B) {
	r := newRig(b)
	r.put("f", strings.Repeat("some line of text\r\n", 55_000)+"mark")
	for old, text := "mark", "sign"; b.Loop(); old, text = text, old {
		r.ok("edit", edits(old, text))
	}
}
