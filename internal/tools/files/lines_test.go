package files

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

// What grep shows of a long line must be what read gives at the column that it names.
func TestReadFindsAMatchAtTheColumnThatGrepGives(t *testing.T) {
	r := newRig(t)
	hit := regexp.MustCompile(`^f:2:(.*[Nn]ÉÉDLE.*) \[from column (\d+) of (\d+)\]$`)
	check := func(e saving, before string) {
		t.Helper()
		line := before + "NÉÉDLE" + strings.Repeat("z", 500)
		r.put("f", encoded(e, "first\r\n"+line+"\r\nlast\r\n"))
		found := r.ok("grep", args{"pattern": "néédle", "ignoreCase": true, "encoding": e.label})
		m := hit.FindStringSubmatch(found)
		if m == nil {
			t.Errorf("after %d bytes: %.600s", len(before), found)
			return
		}
		check.Equal(r, r.ok("read", args{"path": "f", "offset": 2, "column": m[2], "encoding": e.label})[:len(m[1])], m[1])
		if want := len(strings.ReplaceAll(line, testKey, "[secret hidden]")); m[3] != strconv.Itoa(want) {
			t.Errorf("the line has %d bytes, not %s", want, m[3])
		}
	}
	for _, e := range encodings() {
		if e.label != "GB2312" { // it has no É
			check(e, "")
			check(e, strings.Repeat("汉İ\u212a"+testKey, 3000))
		}
	}
	plain := encodings()[0]
	check(plain, strings.Repeat("汉🙂"+testKey, maxLineBytes/len(testKey)))
	for _, edge := range []int{maxLineBytes, maxLineBytes - overlapBytes} {
		check(plain, strings.Repeat("x", edge-3))
	}
}

func TestAVeryLongLineHasOneStartAndOneEnd(t *testing.T) {
	r := newRig(t)
	r.put("f", "<"+strings.Repeat("x", maxLineBytes+overlapBytes)+">\nnext\n")
	check.Equal(r, r.ok("grep", args{"pattern": "^x"}), "No matches.")
	check.Equal(r, r.ok("grep", args{"pattern": "x$"}), "No matches.")
	check.Equal(r, r.ok("grep", args{"pattern": ">$"}), "f:1:"+strings.Repeat("x", 101)+"> [from column 8454045 of 8454146]")
	check.Equal(r, r.ok("grep", args{"pattern": "next"}), "f:2:next")
}

func TestAColumnInsideACharacterStartsAtTheNext(t *testing.T) {
	r := newRig(t)
	r.put("f", "汉字\n")
	check.Equal(r, r.ok("read", args{"path": "f", "column": 2}), "字\n")
}
